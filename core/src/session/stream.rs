//! Streams: runs that feed some outputs back to inputs.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::sync::{Mutex, MutexGuard};

use super::call::Target;
use super::{BoundCall, Request, Session};
use crate::error::{Result, bail, error};
use crate::model::{Buffers, CheckedRun, Model};
use crate::serving::{Limits, Shared};
use crate::spec::check;
use crate::{Blob, Dim, Key, Outputs, Spec, Type};

/// State that is carried from one run to the next. It is for one thread at a time; a second gets the busy
/// status. It keeps its model, across reloads, until it is reset.
pub struct Stream {
    shared: Arc<Shared>,
    state: Arc<Mutex<StreamState>>,
    output_count: usize,
}

pub(super) struct StreamState {
    model: Arc<Model>,
    /// For each piece of state, the positions of its output and of its input.
    links: Vec<(usize, usize)>,
    initial: Vec<Blob>,
    current: Vec<Blob>,
    constants: Vec<(usize, Blob)>,
    bound: Option<Box<BoundSteps>>,
}

/// A bound stream has two sets of state buffers, and each step writes the one that it does not read.
struct BoundSteps {
    spare: Vec<Blob>,
    /// From the current set to the spare one, then back.
    directions: [Buffers; 2],
    /// The caller's buffers for outputs that are also state, each with its link.
    mirrors: Vec<(usize, Blob)>,
}

impl Session {
    /// A stream that feeds each `(output, input)` pair back. An input of `values` is the initial state if it
    /// names a state input, and otherwise a constant of every step. Other state starts as zeros.
    pub fn stream(&self, feedback: &[(&str, &str)], values: &Request<'_>) -> Result<Stream> {
        let model = Arc::clone(&*self.0.shared.current()?);
        let (inputs, outputs) = (&model.info.inputs, &model.info.outputs);
        let link = |(output, input): &(&str, &str)| {
            Ok((outputs.position(output.as_bytes(), 0)?, inputs.position(input.as_bytes(), 0)?))
        };
        let links: Vec<(usize, usize)> = feedback.iter().map(link).collect::<Result<_>>()?;
        check::positions(inputs, links.iter().map(|link| link.1), false)?;
        check::positions(outputs, links.iter().map(|link| link.0), false)?;

        let mut constants = Vec::new();
        for (key, blob) in &values.inputs {
            let position = key.position_in(inputs, 0)?;
            check::value("input", &inputs.list[position], blob)?;
            constants.push((position, blob.deep_copy()?));
        }
        check::positions(inputs, constants.iter().map(|(position, _)| *position), false)?;
        let others = inputs
            .list
            .iter()
            .enumerate()
            .filter(|(position, _)| links.iter().all(|link| link.1 != *position));
        let shared_dims: Vec<&Dim> = others.flat_map(|(_, spec)| spec.ty.dims()).flatten().collect();
        let mut initial = Vec::new();
        for &(output, input) in &links {
            let (from, to) = (&outputs.list[output], &inputs.list[input]);
            let outline = |ty: &Type| match ty {
                Type::Optional(inner) => (inner.kind(), inner.dtype()),
                _ => (ty.kind(), ty.dtype()),
            };
            let clashes = |pair: (&Dim, &Dim)| matches!(pair, (Dim::Size(a), Dim::Size(b)) if a != b);
            let dims =
                from.ty.dims().zip(to.ty.dims()).filter(|(from, to)| !from.is_empty() && !to.is_empty());
            let dims_clash =
                dims.is_some_and(|(from, to)| from.len() != to.len() || from.iter().zip(to).any(clashes));
            if outline(&from.ty) != outline(&to.ty) || dims_clash {
                bail!(
                    SpecMismatch,
                    "output \"{}\" is {}, so it cannot feed input \"{}\", which is {}",
                    from.name,
                    from.ty,
                    to.name,
                    to.ty
                );
            }
            initial.push(match constants.iter().position(|(position, _)| *position == input) {
                Some(given) => constants.remove(given).1,
                None => zero_state(from, to, &shared_dims)?,
            });
        }
        let state = StreamState { model, links, current: initial.clone(), initial, constants, bound: None };
        Ok(Stream {
            shared: self.0.shared.clone(),
            state: Arc::new(state.into()),
            output_count: self.output_count(),
        })
    }
}

/// A free dim is 1, unless it grows, and so starts empty. It is taken to grow if the output calls it by another
/// symbol. Exporters often make those up, so what looks like a batch is exempt: axis 0, and `shared_dims`.
fn zero_state(output: &Spec, input: &Spec, shared_dims: &[&Dim]) -> Result<Blob> {
    match &input.ty {
        Type::Tensor(dtype, Some(dims)) => {
            let size =
                |(axis, dim): (usize, &Dim)| match (dim, output.ty.dims().and_then(|dims| dims.get(axis))) {
                    (Dim::Size(size), _) | (_, Some(Dim::Size(size))) => *size,
                    (Dim::Symbol(before), Some(Dim::Symbol(after)))
                        if before != after && axis > 0 && !shared_dims.contains(&dim) =>
                    {
                        0
                    }
                    _ => 1,
                };
            Blob::zeros(*dtype, &dims.iter().enumerate().map(size).collect::<Vec<_>>())
        }
        Type::Sequence(_) => Blob::sequence(Vec::new()),
        Type::Optional(_) => Ok(Blob::absent()),
        other => bail!(
            BadArgument,
            "state \"{}\" is {other}, which has no zeros; give its initial value",
            input.name
        ),
    }
}

impl Stream {
    /// How many outputs a step gives when it asks for all.
    pub fn output_count(&self) -> usize {
        self.output_count
    }

    /// Runs one step, with the state and the constants added to the inputs. Outputs that are state are
    /// read-only. A failed step leaves the state as it was.
    pub fn step(&self, request: &Request<'_>) -> Result<Outputs> {
        self.shared.stats.record(|| StreamState::enter(&self.state, &self.shared)?.step(request))
    }

    /// Binds buffers as [`Session::bind`] does, so that each run of the call is one step.
    pub fn bind(&self, request: &Request<'_>, outputs: &[Blob]) -> Result<BoundCall> {
        StreamState::enter(&self.state, &self.shared)?.bind(request, outputs)?;
        Ok(BoundCall::new(&self.shared, Target::Step(self.state.clone()), request))
    }

    /// A copy of what the next step will feed to this state input.
    pub fn state(&self, input: &str) -> Result<Blob> {
        let state = StreamState::enter(&self.state, &self.shared)?;
        let position = state.model.info.inputs.position(input.as_bytes(), 0)?;
        let link = state.links.iter().position(|link| link.1 == position);
        state.current
            [link.ok_or_else(|| error!(NotFound, "input \"{input}\" is not state of this stream"))?]
        .deep_copy()
    }

    /// Goes back to the initial state, and moves to the session's current model.
    pub fn reset(&self) -> Result<()> {
        let state = &mut *StreamState::enter(&self.state, &self.shared)?;
        let model = self.shared.current()?;
        for buffers in state.bound.iter_mut().flat_map(|bound| &mut bound.directions) {
            buffers.move_to(&model)?;
        }
        state.adopt(state.initial.clone())?;
        state.model = Arc::clone(&model);
        Ok(())
    }
}

impl StreamState {
    #[inline]
    pub fn enter<'a>(state: &'a Mutex<Self>, shared: &Shared) -> Result<MutexGuard<'a, Self>> {
        if shared.is_closed.load(Ordering::Relaxed) {
            bail!(Closed, "the session is closed");
        }
        let state = state.try_lock().ok_or_else(|| error!(Busy, "another thread is using this stream"))?;
        state.model.check_process()?;
        Ok(state)
    }

    /// The request's inputs, the constants, and `state`.
    fn inputs<'a, 'k>(
        &'a self,
        request: &'a Request<'k>,
        state: &'a [Blob],
    ) -> impl Iterator<Item = (Key<'k>, Blob)> {
        let constants = self.constants.iter().map(|(position, blob)| (*position, blob));
        let own = constants.chain(self.links.iter().map(|link| link.1).zip(state));
        request
            .inputs
            .iter()
            .cloned()
            .chain(own.map(|(position, blob)| (Key::Position(position), blob.clone())))
    }

    fn step(&mut self, request: &Request<'_>) -> Result<Outputs> {
        let mut run = CheckedRun::default();
        self.model.check(self.inputs(request, &self.current), request.outputs.as_deref(), &mut run)?;
        let asked = run.outputs.len();
        let mut place_of = |output| {
            run.outputs.iter().position(|&position| position == output).unwrap_or_else(|| {
                run.outputs.push(output);
                run.outputs.len() - 1
            })
        };
        let places: Vec<usize> = self.links.iter().map(|link| place_of(link.0)).collect();
        let mut results =
            request.limits.apply(|control| self.model.run(&mut run.feeds, &run.outputs, control))?;
        drop(run);
        let next: Vec<Blob> = places.iter().map(|&place| results[place].clone()).collect();
        for (blob, link) in next.iter().zip(&self.links) {
            check::value("state", &self.model.info.inputs.list[link.1], blob)?;
            // The caller shares this memory with the next step.
            blob.freeze();
        }
        self.adopt(next)?;
        results.truncate(asked);
        Ok(Outputs(results))
    }

    /// Makes `next` the state. A bound stream copies it, because its buffers must stay where they are.
    fn adopt(&mut self, next: Vec<Blob>) -> Result<()> {
        if self.bound.is_none() {
            self.current = next;
            return Ok(());
        }
        let pairs = || self.current.iter().zip(&next);
        if let Some((buffer, blob)) = pairs().find(|(buffer, blob)| buffer.shape() != blob.shape()) {
            bail!(
                SpecMismatch,
                "the state of a bound stream keeps its shape, so {buffer} cannot become {blob}"
            );
        }
        pairs().try_for_each(|(buffer, blob)| buffer.copy_from(blob))
    }

    fn bind(&mut self, request: &Request<'_>, buffers: &[Blob]) -> Result<()> {
        if self.bound.is_some() {
            bail!(BadArgument, "the stream is already bound");
        }
        let specs = &self.model.info.outputs;
        let positions: Vec<usize> = match &request.outputs {
            Some(keys) => keys.iter().map(|key| key.position_in(specs, 0)).collect::<Result<_>>()?,
            None => (0..specs.list.len()).collect(),
        };
        if positions.len() != buffers.len() {
            bail!(
                BadArgument,
                "{} outputs need a buffer each, but {} were given",
                positions.len(),
                buffers.len()
            );
        }
        let copy = |state: &[Blob]| state.iter().map(Blob::deep_copy).collect::<Result<Vec<_>>>();
        let (current, spare) = (copy(&self.current)?, copy(&self.current)?);
        if !request.outputs.as_ref().is_some_and(|keys| keys.is_empty()) {
            // The caller's own buffers get every check, whether or not the engine will write them.
            Buffers::new(&self.model, self.inputs(request, &current), request.outputs.as_deref(), buffers)?;
        }
        let (mut direct, mut mirrors) = (Vec::new(), Vec::new());
        for (position, buffer) in positions.into_iter().zip(buffers.iter().cloned()) {
            match self.links.iter().position(|link| link.0 == position) {
                Some(link) if buffer.shape() == current[link].shape() => mirrors.push((link, buffer)),
                Some(link) => bail!(
                    SpecMismatch,
                    "output \"{}\" is state of {}, but its buffer is {buffer}",
                    specs.list[position].name,
                    current[link]
                ),
                None => direct.push((position, buffer)),
            }
        }
        let direction = |from: &[Blob], to: &[Blob]| {
            let state = self.links.iter().map(|link| link.0).zip(to.iter().cloned());
            let (keys, blobs): (Vec<_>, Vec<_>) =
                direct.iter().cloned().chain(state).map(|(at, blob)| (Key::Position(at), blob)).unzip();
            Buffers::new(&self.model, self.inputs(request, from), Some(&keys), &blobs)
        };
        let directions = [direction(&current, &spare)?, direction(&spare, &current)?];
        self.current = current;
        self.bound = Some(Box::new(BoundSteps { spare, directions, mirrors }));
        Ok(())
    }

    /// Gives the generation of the model that made the step.
    #[inline]
    pub fn bound_step(&mut self, limits: &Limits) -> Result<u64> {
        let Some(bound) = &mut self.bound else { bail!(Internal, "the stream is not bound") };
        limits.apply(|control| bound.directions[0].run(&self.model, control))?;
        for (link, mirror) in &bound.mirrors {
            mirror.copy_from(&bound.spare[*link])?;
        }
        std::mem::swap(&mut self.current, &mut bound.spare);
        bound.directions.swap(0, 1);
        Ok(self.model.info.generation)
    }
}
