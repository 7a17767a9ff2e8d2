//! Streams: runs that feed some outputs back to inputs.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::sync::{Mutex, MutexGuard};

use super::call::Target;
use super::{BoundCall, Request, Session};
use crate::error::{Result, bail, error, suggest};
use crate::model::{Buffers, CheckedRun, Model};
use crate::serving::{Limits, Shared};
use crate::spec::check;
use crate::{Blob, Dim, Key, Outputs, Spec, Type};

/// A series of runs that carries state from each to the next. Only one thread may use it at a time; another
/// gets the busy status. If the session is reloaded, the stream stays on the old model until it is reset.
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

/// A bound stream double-buffers its state: each step reads one set of buffers and writes the other.
struct BoundSteps {
    spare: Vec<Blob>,
    /// The buffers for the next step, which writes `spare`, and for the step after it, which writes them
    /// back.
    directions: [Buffers; 2],
    /// The caller's buffers for outputs that are also state, each with its position in `links`. Each step
    /// copies the new state into them.
    state_copies: Vec<(usize, Blob)>,
}

impl Session {
    /// Makes a stream that feeds each `output` of the `(output, input)` pairs to that `input` in the next
    /// step. In `values`, a value for a state input is its initial state, and any other is passed to every
    /// step. State without an initial value starts as zeros.
    pub fn stream(&self, feedback: &[(&str, &str)], values: &Request<'_>) -> Result<Stream> {
        values.refuse_table()?;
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
            if !to.accepts(from) {
                let error = error!(
                    SpecMismatch,
                    "output \"{}\" is {}, so it cannot feed input \"{}\", which is {}",
                    from.name,
                    from.ty,
                    to.name,
                    to.ty
                );
                return Err(error.with_name("output", &from.name).with_name("input", &to.name));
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

/// The default initial state. A free dim is 0 if it grows with each step, and otherwise 1. `shared_dims` are
/// those of the inputs that are not state.
fn zero_state(output: &Spec, input: &Spec, shared_dims: &[&Dim]) -> Result<Blob> {
    match &input.ty {
        Type::Tensor(dtype, Some(dims)) => {
            let size =
                |(axis, dim): (usize, &Dim)| match (dim, output.ty.dims().and_then(|dims| dims.get(axis))) {
                    (Dim::Size(size), _) | (_, Some(Dim::Size(size))) => *size,
                    _ if input.grows_into(output, axis, shared_dims) => 0,
                    _ => 1,
                };
            Blob::zeros(*dtype, &dims.iter().enumerate().map(size).collect::<Vec<_>>())
        }
        Type::Sequence(_) => Blob::sequence(Vec::new()),
        Type::Optional(_) => Ok(Blob::absent()),
        other => Err(error!(
            BadArgument,
            "state \"{}\" is {other}, which has no zeros; give its initial value", input.name
        )
        .with_name("input", &input.name)),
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

    /// A copy of what the next step will feed to a state input. `name` is that input's name, or the name of
    /// the output that feeds it.
    pub fn state(&self, name: &str) -> Result<Blob> {
        let state = StreamState::enter(&self.state, &self.shared)?;
        state.current[state.find_link(name)?].deep_copy()
    }

    /// Goes back to the initial state, and moves to the session's current model.
    pub fn reset(&self) -> Result<()> {
        let state = &mut *StreamState::enter(&self.state, &self.shared)?;
        let model = self.shared.current()?;
        for buffers in state.bound.iter_mut().flat_map(|bound| &mut bound.directions) {
            buffers.move_to(&model)?;
        }
        state.set_state(state.initial.clone())?;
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

    /// The position in `links` of the state with this input name or, failing that, this output name.
    fn find_link(&self, name: &str) -> Result<usize> {
        let (inputs, outputs) = (&self.model.info.inputs.list, &self.model.info.outputs.list);
        let state_names = || self.links.iter().map(|link| inputs[link.1].name.as_str());
        let by_output = || self.links.iter().position(|link| outputs[link.0].name == name);
        state_names().position(|input| input == name).or_else(by_output).ok_or_else(|| {
            let hint = suggest(name, state_names());
            if inputs.iter().any(|spec| spec.name == name) {
                error!(NotFound, "input \"{name}\" is not state of this stream; {hint}")
                    .with_name("input", name)
            } else if outputs.iter().any(|spec| spec.name == name) {
                error!(SpecMismatch, "output \"{name}\" is not state of this stream; {hint}")
                    .with_name("output", name)
            } else {
                error!(SpecMismatch, "unknown input \"{name}\"; {hint}").with_name("input", name)
            }
        })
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
        request.refuse_table()?;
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
        self.set_state(next)?;
        results.truncate(asked);
        Ok(Outputs(results))
    }

    /// Makes `next` the state. A bound stream copies it, because its buffers must stay where they are.
    fn set_state(&mut self, next: Vec<Blob>) -> Result<()> {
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
        request.refuse_table()?;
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
        let (mut direct, mut state_copies) = (Vec::new(), Vec::new());
        for (position, buffer) in positions.into_iter().zip(buffers.iter().cloned()) {
            match self.links.iter().position(|link| link.0 == position) {
                Some(link) if buffer.shape() == current[link].shape() => state_copies.push((link, buffer)),
                Some(link) => {
                    let (name, state) = (&specs.list[position].name, &current[link]);
                    let error = error!(
                        SpecMismatch,
                        "output \"{name}\" is state of {state}, but its buffer is {buffer}"
                    );
                    return Err(error.with_name("output", name));
                }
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
        self.bound = Some(Box::new(BoundSteps { spare, directions, state_copies }));
        Ok(())
    }

    /// Runs one step of a bound stream, and returns the generation of the model that ran it.
    #[inline]
    pub fn bound_step(&mut self, limits: &Limits) -> Result<u64> {
        let Some(bound) = &mut self.bound else { bail!(Internal, "the stream is not bound") };
        limits.apply(|control| bound.directions[0].run(&self.model, control))?;
        for (link, copy) in &bound.state_copies {
            copy.copy_from(&bound.spare[*link])?;
        }
        std::mem::swap(&mut self.current, &mut bound.spare);
        bound.directions.swap(0, 1);
        Ok(self.model.info.generation)
    }
}
