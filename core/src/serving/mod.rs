//! Serving inside the host: deadlines, the queue, batching and statistics.
//!
//! Nothing here starts a thread before it is used, and no thread keeps the host from exiting.

mod batch;
mod batchable;
mod callbacks;
mod future;
mod histogram;
mod inbox;
mod job;
mod limits;
mod outputs;
mod policy;
mod queue;
mod run_options;
mod signal;
mod stats;
mod terminate;
mod timer;
mod tiny_runs;
mod waiting;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::{ArcSwapOption, Guard};
pub(crate) use batchable::check_batchable;
pub use future::Future;
pub use inbox::Inbox;
pub(crate) use limits::Limits;
pub use outputs::Outputs;
pub(crate) use policy::BatchPolicy;
pub(crate) use queue::{Queue, QueueConfig};
pub use run_options::RunOptions;
pub(crate) use stats::{Stats, Stopwatch};
pub(crate) use tiny_runs::TinyRuns;

use crate::engine::{Feed, Results};
use crate::error::{Result, bail};
use crate::model::{CheckedRun, Model};

/// What a session shares with its bound calls, streams and queue: the model that serves new runs, and statistics.
pub(crate) struct Shared {
    /// `None` once the session is closed.
    pub model: ArcSwapOption<Model>,
    /// Streams read this rather than `model`, because each holds on to the model that it was made from.
    pub is_closed: std::sync::atomic::AtomicBool,
    pub stats: Stats,
    pub policy: BatchPolicy,
    pub tiny_runs: TinyRuns,
}

/// A reference to the current model. It keeps that model loaded even if the session is closed or reloaded.
pub(crate) struct Current(Guard<Option<Arc<Model>>>);

impl std::ops::Deref for Current {
    type Target = Arc<Model>;
    #[inline]
    fn deref(&self) -> &Arc<Model> {
        self.0.as_ref().expect("`Shared::current` saw a model")
    }
}

impl Shared {
    /// The model for a run that starts now. Fails if the session is closed, or cannot work after a fork.
    #[inline]
    pub fn current(&self) -> Result<Current> {
        let guard = self.model.load();
        let Some(model) = &*guard else { bail!(Closed, "the session is closed") };
        model.check_process()?;
        Ok(Current(guard))
    }

    /// Does a blocking run of a session with `max_batch`: at once or through `queue`, as the policy says.
    #[inline]
    pub fn run_with_batching<'a>(
        &self,
        queue: impl FnOnce() -> &'a Arc<Queue>,
        model: Current,
        work: &mut CheckedRun,
        limits: &Limits,
        stopwatch: Stopwatch,
    ) -> Result<Results> {
        match self.should_queue(&model, work, stopwatch) {
            true => queue().run(model, std::mem::take(work), limits),
            false => self.run_unbatched(&model, work, limits, stopwatch),
        }
    }

    /// Asks the policy whether a blocking run of a session with `max_batch` goes through the queue.
    #[inline]
    pub fn should_queue(&self, model: &Model, work: &CheckedRun, stopwatch: Stopwatch) -> bool {
        if model.info.config.queue.concurrency.is_none() && batch::is_fast_alone(model, &work.feeds) {
            return false;
        }
        if let Stopwatch::Sampled { start, .. } = stopwatch {
            self.policy.note_progress(start, self.stats.runs());
        }
        !self.policy.runs_at_once()
    }

    /// Does a run of a session with `max_batch` on this thread, and counts it as a batch.
    #[inline]
    pub fn run_unbatched(
        &self,
        model: &Model,
        work: &mut CheckedRun,
        limits: &Limits,
        stopwatch: Stopwatch,
    ) -> Result<Results> {
        let results = limits.apply(|control| model.run(&mut work.feeds, &work.outputs, control));
        // Only the runs that the statistics sample are counted, so that the others write no shared memory here.
        if let Stopwatch::Sampled { start, weight } = stopwatch {
            self.policy.note_run_time(start.elapsed());
            self.stats.note_batches(batch::rows_of(&work.feeds), weight);
        }
        results
    }

    /// Notes the engine's time for a queued run that was joined with no other.
    fn note_lone_run(&self, feeds: &[Feed], outputs: &[usize], time: Duration) {
        self.tiny_runs.note(TinyRuns::size_of(feeds), outputs, time);
    }
}
