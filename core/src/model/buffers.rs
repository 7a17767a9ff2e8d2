//! Input and output buffers that are checked once, and then run on again and again.

use super::{CheckedRun, Feeds, Model, Positions};
use crate::blob::ReadGuard;
use crate::engine::{Binding, Control, Feed};
use crate::error::{Result, bail};
use crate::spec::check;
use crate::{Blob, Key};

/// The buffers hold no model, so an idle bound call keeps none loaded.
pub(crate) struct Buffers {
    /// Each blob with its position.
    inputs: Vec<(usize, Blob)>,
    outputs: Vec<(usize, Blob)>,
    /// `None` if the engine cannot write these outputs in place, so that each run copies them.
    binding: Option<Binding>,
    /// The generation that `binding` was made for.
    generation: u64,
}

/// Releases the first `reads` inputs and `writes` outputs, which one run has claimed, when it is dropped.
struct Claims<'a> {
    inputs: &'a [(usize, Blob)],
    outputs: &'a [(usize, Blob)],
    reads: usize,
    writes: usize,
}

impl Drop for Claims<'_> {
    #[inline]
    fn drop(&mut self) {
        self.inputs[..self.reads].iter().for_each(|(_, blob)| blob.end_read());
        self.outputs[..self.writes].iter().for_each(|(_, blob)| blob.end_write());
    }
}

impl Buffers {
    /// Checks the inputs, and a buffer for each of the outputs that `names` lists, or for all.
    pub fn new<'a>(
        model: &Model,
        inputs: impl Iterator<Item = (Key<'a>, Blob)>,
        names: Option<&[Key<'_>]>,
        buffers: &[Blob],
    ) -> Result<Self> {
        let mut work = CheckedRun::default();
        model.check(inputs, names, &mut work)?;
        if buffers.len() != work.outputs.len() {
            bail!(
                BadArgument,
                "{} outputs need a buffer each, but {} were given",
                work.outputs.len(),
                buffers.len()
            );
        }
        let inputs: Vec<_> = work.feeds.iter().map(|feed| (feed.position, feed.blob.clone())).collect();
        let outputs: Vec<_> = work.outputs.iter().copied().zip(buffers.iter().cloned()).collect();

        let info = &*model.info;
        let named_inputs =
            inputs.iter().map(|(position, blob)| ("input", &info.inputs.list[*position], blob));
        let named_outputs =
            outputs.iter().map(|(position, blob)| ("output", &info.outputs.list[*position], blob));
        let named: Vec<_> = named_inputs.chain(named_outputs).collect();
        for (at, &(noun, spec, blob)) in named.iter().enumerate() {
            let name = &spec.name;
            if !blob.is_plain() {
                bail!(BadArgument, "{noun} \"{name}\" is {blob}; only dense tensors of numbers can be bound");
            }
            if at < inputs.len() {
                continue;
            }
            check::value(noun, spec, blob)?;
            if blob.is_read_only() {
                bail!(BadArgument, "the buffer for output \"{name}\" is read-only");
            }
            if let Some((noun, other, _)) = named[..at].iter().find(|(_, _, other)| other.overlaps(blob)) {
                bail!(
                    BadArgument,
                    "the buffer for output \"{name}\" overlaps that of {noun} \"{}\"",
                    other.name
                );
            }
        }
        if info.is_declared {
            check::symbols(&info.outputs, outputs.iter().map(|(position, blob)| (*position, blob)))?;
        }
        let mut buffers = Self { inputs, outputs, binding: None, generation: 0 };
        buffers.move_to(model)?;
        Ok(buffers)
    }

    /// Binds the buffers to this model's engine, unless they are bound to it already.
    #[inline]
    pub fn move_to(&mut self, model: &Model) -> Result<()> {
        if self.generation != model.info.generation {
            let ported = |buffers: &[(usize, Blob)], ports: &[usize]| -> Vec<_> {
                buffers.iter().map(|(position, blob)| (ports[*position], blob.clone())).collect()
            };
            let info = &*model.info;
            let can_bind =
                !self.outputs.iter().any(|(position, _)| info.misdeclared_outputs.contains(position));
            self.binding = if can_bind {
                model.engine.bind(
                    &ported(&self.inputs, &info.input_ports),
                    &ported(&self.outputs, &info.output_ports),
                )?
            } else {
                None
            };
            self.generation = info.generation;
        }
        Ok(())
    }

    #[inline]
    pub fn run(&mut self, model: &Model, control: Control<'_>) -> Result<()> {
        self.move_to(model)?;
        let Some(binding) = &mut self.binding else { return self.run_and_copy(model, control) };
        let mut claims = Claims { inputs: &self.inputs, outputs: &self.outputs, reads: 0, writes: 0 };
        for (_, blob) in &self.inputs {
            blob.begin_read()?;
            claims.reads += 1;
        }
        for (_, blob) in &self.outputs {
            blob.begin_write()?;
            claims.writes += 1;
        }
        let inputs = self.inputs.iter().map(|(position, blob)| (*position, blob));
        let outcome = model.account.charge(|| model.engine.run_bound(binding, control));
        outcome.map_err(|error| model.explain(error, inputs))
    }

    fn run_and_copy(&self, model: &Model, control: Control<'_>) -> Result<()> {
        let feed = |(position, blob): &(usize, Blob)| {
            Ok(Feed { position: *position, port: 0, blob: ReadGuard::new(blob.clone())? })
        };
        let mut feeds: Feeds = self.inputs.iter().map(feed).collect::<Result<_>>()?;
        let positions: Positions = self.outputs.iter().map(|(position, _)| *position).collect();
        for (result, (position, buffer)) in
            model.run(&mut feeds, &positions, control)?.iter().zip(&self.outputs)
        {
            if !result.is_plain() || result.shape() != buffer.shape() {
                bail!(
                    SpecMismatch,
                    "output \"{}\" is {result}, but its buffer is {buffer}",
                    model.info.outputs.list[*position].name
                );
            }
            buffer.copy_from(result)?;
        }
        Ok(())
    }
}
