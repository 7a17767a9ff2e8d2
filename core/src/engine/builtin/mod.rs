//! The built-in engine, for trees, linear models and small dense nets.
//!
//! `compile` turns an ONNX graph into a `plan`: a flat list of steps over a `block` of rows. Whatever it cannot
//! compile fails with the unsupported status, and [`super::choice`] then takes ONNX Runtime.

mod block;
mod compile;
mod describe;
mod dictionary;
mod forest;
mod kernels;
mod plan;
mod rows;

use std::sync::Arc;

pub(super) use compile::{Profile, has_operator};
use smallvec::SmallVec;

use self::plan::{Buffers, Data, Plan, Source, Target};
use self::rows::{Helpers, Memory};
use super::{Binding, Control, Description, Engine, Feed, Results};
use crate::error::{Result, bail, error};
use crate::format::onnx::proto::{Model, Node};
use crate::options::{SessionConfig, process};
use crate::{Blob, DType, Strings, sys};

pub(super) struct Builtin {
    plan: Plan,
    description: Description,
    helpers: Helpers,
    /// Whether an input's rows may have more columns than the plan reads.
    takes_wider_rows: bool,
}

type Sources<'a> = SmallVec<[Source<'a>; 8]>;

/// The buffers of a bound call.
struct Bound {
    sources: Vec<Source<'static>>,
    targets: Vec<Target>,
    rows: usize,
    memory: Memory,
    /// What the pointers lead into.
    _blobs: Vec<Blob>,
}

// SAFETY: the pointers lead into blobs that this owns.
unsafe impl Send for Bound {}

fn threads(config: &SessionConfig) -> usize {
    config.threads.or_else(|| process::current().shared_pool_threads).unwrap_or_else(sys::usable_cpus)
}

impl Builtin {
    /// Compiles a model that has its tensors' data.
    pub fn compile(model: &Model, config: &SessionConfig) -> Result<(Self, Profile)> {
        let compiled = compile::model(model, &config.dims, kernels::Kernels::select()?)?;
        let description = describe::model(model, &compiled, threads(config));
        let helpers = Helpers::new(description.threads);
        Ok((Self { plan: compiled.plan, description, helpers, takes_wider_rows: false }, compiled.profile))
    }

    /// Compiles one tree ensemble node, whose input has this dtype, for another engine to call.
    pub fn compile_forest(node: &Node, dtype: DType, config: &SessionConfig) -> Result<Self> {
        let compiled = compile::lone_forest(node, dtype, kernels::Kernels::select()?)?;
        let description = describe::model(&Model::default(), &compiled, threads(config));
        let helpers = Helpers::new(description.threads);
        Ok(Self { plan: compiled.plan, description, helpers, takes_wider_rows: true })
    }

    /// Checks inputs against the plan, which a package's own specs need not match, and counts their rows.
    #[inline]
    fn count_rows<'a>(&self, inputs: impl Iterator<Item = (usize, &'a Blob)> + Clone) -> Result<usize> {
        let mut rows = None;
        for (port, blob) in inputs.clone() {
            let (input, spec) = (&self.plan.inputs[port], &self.description.inputs[port]);
            let fits = match blob.shape() {
                [_, width] if self.takes_wider_rows => *width >= input.dims[1],
                [_, dims @ ..] => dims.iter().eq(&input.dims[1..]),
                [] => false,
            };
            if !fits || blob.dtype() != Some(input.dtype) || blob.kind() != crate::Kind::Tensor {
                return Err(
                    error!(Engine, "it is {blob}, but the model takes {}", spec.ty).in_input(&spec.name)
                );
            }
            if input.slot.is_some() && *rows.get_or_insert(blob.shape()[0]) != blob.shape()[0] {
                bail!(Engine, "the inputs have different numbers of rows");
            }
        }
        if inputs.clone().count() < self.plan.inputs.len() {
            let is_absent = |port: &usize| inputs.clone().all(|(given, _)| given != *port);
            let needed = (0..self.plan.inputs.len()).filter(|&port| self.plan.inputs[port].slot.is_some());
            if let Some(port) = needed.into_iter().find(is_absent) {
                return Err(error!(SpecMismatch, "it is missing").in_input(&self.plan.inputs[port].name));
            }
        }
        Ok(rows.unwrap_or(0) as usize)
    }

    /// The strings whose numbers a run has written.
    fn to_strings(&self, numbers: &Blob, sources: &[Source<'_>], rows: usize) -> Result<Blob> {
        let (elements, width) = (numbers.elements::<i64>()?, numbers.count() / rows.max(1));
        let texts =
            elements.iter().enumerate().map(|(at, &number)| self.plan.text(number, sources, at / width).0);
        Blob::from_strings(numbers.shape(), texts.collect())
    }
}

#[inline]
fn source<'a>(port: usize, blob: &Blob, data: Data<'a>) -> Source<'a> {
    Source { port, data, stride: blob.shape()[1..].iter().product::<i64>() as usize }
}

impl Engine for Builtin {
    fn description(&self) -> &Description {
        &self.description
    }

    fn run(
        &self,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<()> {
        check_settings(control)?;
        let rows = self.count_rows(inputs.iter().map(|feed| (feed.port, &*feed.blob)))?;
        let with_texts = inputs.iter().filter(|feed| !feed.blob.is_plain());
        let texts: SmallVec<[Arc<Strings>; 8]> =
            with_texts.map(|feed| feed.blob.strings()).collect::<Result<_>>()?;
        let (mut sources, mut texts) = (Sources::new(), texts.iter());
        for Feed { port, blob, .. } in inputs {
            let own_texts = if blob.is_plain() { None } else { texts.next() };
            sources.push(source(
                *port,
                blob,
                own_texts.map_or(Data::Numbers(blob.data()), |own| Data::Texts(own)),
            ));
        }
        let (first, mut targets) = (results.len(), SmallVec::<[Target; 4]>::new());
        for &port in outputs {
            let output = &self.plan.outputs[port];
            let dtype = if output.dtype == DType::String { DType::Int64 } else { output.dtype };
            let blob = Blob::zeros(dtype, &output.shape(rows))?;
            targets.push(Target { port, start: blob.data() });
            results.push(blob);
        }
        let buffers = Buffers { sources: &sources, targets: &targets };
        // SAFETY: the inputs were checked and are locked for reading, and the outputs are new.
        unsafe { self.helpers.run(&self.plan, buffers, rows, control.interrupt) }?;
        for (blob, &port) in results[first..].iter_mut().zip(outputs) {
            if self.plan.outputs[port].dtype == DType::String {
                *blob = self.to_strings(blob, &sources, rows)?;
            }
        }
        Ok(())
    }

    fn bind(&self, inputs: &[(usize, Blob)], outputs: &[(usize, Blob)]) -> Result<Option<Binding>> {
        // An ordinary run reports what does not fit.
        let Ok(rows) = self.count_rows(inputs.iter().map(|(port, blob)| (*port, blob))) else {
            return Ok(None);
        };
        let fits = |(port, blob): &(usize, Blob)| {
            let output = &self.plan.outputs[*port];
            blob.is_plain() && blob.dtype() == Some(output.dtype) && blob.shape() == &output.shape(rows)[..]
        };
        if !outputs.iter().all(fits) || !inputs.iter().all(|(_, blob)| blob.is_plain()) {
            return Ok(None);
        }
        let mut memory = Memory::new(&self.plan, rows)?;
        // Touch every page now, so that no call waits for the system to provide one.
        std::hint::black_box(memory.words()).fill(0);
        Ok(Some(Box::new(Bound {
            sources: inputs
                .iter()
                .map(|(port, blob)| source(*port, blob, Data::Numbers(blob.data())))
                .collect(),
            targets: outputs.iter().map(|(port, blob)| Target { port: *port, start: blob.data() }).collect(),
            rows,
            memory,
            _blobs: inputs.iter().chain(outputs).map(|(_, blob)| blob.clone()).collect(),
        })))
    }

    fn run_bound(&self, binding: &mut Binding, control: Control<'_>) -> Result<()> {
        let Some(Bound { sources, targets, rows, memory, .. }) = binding.downcast_mut() else {
            bail!(Internal, "the binding is another engine's")
        };
        check_settings(control)?;
        // SAFETY: `bind` checked the buffers, and the caller has claimed them.
        unsafe { rows::run_here(&self.plan, Buffers { sources, targets }, *rows, control.interrupt, memory) }
    }

    fn end_profiling(&self) -> Result<()> {
        bail!(BadArgument, "no trace is being recorded; open the session with the profile option")
    }
}

#[inline]
fn check_settings(control: Control<'_>) -> Result<()> {
    if control.settings.is_some_and(|settings| !settings.adapters.is_empty()) {
        bail!(Engine, "option \"adapters\": the model has no input that an adapter could replace");
    }
    Ok(())
}
