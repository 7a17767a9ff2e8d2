//! Bound calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::sync::Mutex;

use super::stream::StreamState;
use super::{Request, Session};
use crate::Blob;
use crate::error::{Result, error};
use crate::model::Buffers;
use crate::serving::{Limits, Shared};

/// A run whose buffers were checked once. It keeps them alive, and follows its session through reloads.
pub struct BoundCall {
    shared: Arc<Shared>,
    target: Target,
    limits: Limits,
    generation: AtomicU64,
}

pub(super) enum Target {
    Plain(Mutex<Buffers>),
    Step(Arc<Mutex<StreamState>>),
}

impl Session {
    /// Binds the request's inputs, and a buffer for each of its outputs. All are dense tensors of numbers with
    /// the specs' own dtypes, and no output overlaps another buffer.
    pub fn bind(&self, request: &Request<'_>, outputs: &[Blob]) -> Result<BoundCall> {
        request.refuse_table()?;
        let shared = &self.0.shared;
        let buffers = Buffers::new(
            shared.current()?.as_ref(),
            request.inputs.iter().cloned(),
            request.outputs.as_deref(),
            outputs,
        )?;
        Ok(BoundCall::new(shared, Target::Plain(buffers.into()), request))
    }
}

impl BoundCall {
    pub(super) fn new(shared: &Arc<Shared>, target: Target, request: &Request<'_>) -> Self {
        Self { shared: shared.clone(), target, limits: request.limits.clone(), generation: 0.into() }
    }

    /// Runs on what the buffers hold now, and writes the outputs in place. While one thread runs it,
    /// another gets the busy status.
    #[inline]
    pub fn run(&self) -> Result<()> {
        let generation = self.shared.stats.record(|| match &self.target {
            Target::Plain(buffers) => {
                let mut buffers = buffers
                    .try_lock()
                    .ok_or_else(|| error!(Busy, "another thread is running this bound call"))?;
                let model = self.shared.current()?;
                self.limits.apply(|control| buffers.run(&model, control)).map(|()| model.info.generation)
            }
            Target::Step(stream) => StreamState::enter(stream, &self.shared)?.bound_step(&self.limits),
        })?;
        self.generation.store(generation, Ordering::Relaxed);
        Ok(())
    }

    /// The generation of the model that made the latest results; 0 before the first.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }
}
