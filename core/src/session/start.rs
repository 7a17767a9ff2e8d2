//! Runs for callers that wait by their own means, such as virtual threads and coroutines.

use std::sync::Arc;

use super::{Request, Session};
use crate::error::Result;
use crate::model::CheckedRun;
use crate::serving::{Queue, QueueConfig, Stopwatch, TinyRuns};
use crate::{Future, Outputs, sys};

/// Each run in the pool stands for a caller who waits, so only a caller who does not wait could reach this.
const MAX_POOLED_RUNS: usize = 1_000_000;

/// What became of a run that [`Session::start`] began.
pub enum Started {
    /// It was tiny, and ran on the caller's thread.
    Done(Outputs),
    /// It runs on another thread.
    Queued(Future),
}

impl Session {
    /// Does a blocking run's work without holding this thread up. A run that earlier ones show to be tiny, and that
    /// is not to be batched, is done at once. Any other is queued, as by [`Self::submit`]. The inputs are moved out
    /// of the request.
    #[inline]
    pub fn start(&self, request: &mut Request<'_>) -> Result<Started> {
        let stats = &self.0.shared.stats;
        let stopwatch = stats.start();
        let started = self.start_timed(request, stopwatch);
        if !matches!(started, Ok(Started::Queued(_))) {
            stats.finish(&stopwatch, started.as_ref().err().map(crate::Error::status));
        }
        started
    }

    #[inline]
    fn start_timed(&self, request: &mut Request<'_>, stopwatch: Stopwatch) -> Result<Started> {
        let shared = &*self.0.shared;
        let (model, mut run) = (shared.current()?, CheckedRun::default());
        request.convert_table(&model, &mut run)?;
        model.check(request.inputs.drain(..), request.outputs.as_deref(), &mut run)?;
        let (is_batching, limits) = (self.0.config.max_batch > 0, &request.limits);
        if is_batching && shared.should_queue(&model, &run, stopwatch) {
            shared.policy.note_wait();
            return Self::enqueue(self.queue(), &model, run, limits, stopwatch).map(Started::Queued);
        }
        let size = TinyRuns::size_of(&run.feeds);
        if !(shared.tiny_runs.includes(size, &run.outputs) && model.info.is_predictable()) {
            return Self::enqueue(self.pool(), &model, run, limits, stopwatch).map(Started::Queued);
        }
        let results = match is_batching {
            true => shared.run_unbatched(&model, &mut run, limits, stopwatch),
            false => limits.apply(|control| model.run(&mut run.feeds, &run.outputs, control)),
        }?;
        if let Stopwatch::Sampled { start, .. } = stopwatch {
            shared.tiny_runs.note(size, &run.outputs, start.elapsed());
        }
        Ok(Started::Done(Outputs(results)))
    }

    /// The threads that stand in for callers who would otherwise run on their own. There are more of them than
    /// CPUs, so that a few long runs do not hold up the short ones.
    fn pool(&self) -> &Arc<Queue> {
        self.0.pool.get_or_init(|| {
            let config = QueueConfig {
                // A batch of one row joins nothing, but is counted among the batches.
                max_batch: self.0.config.max_batch.min(1),
                max_queue: MAX_POOLED_RUNS,
                concurrency: self.0.config.concurrency.max(2 * sys::usable_cpus()),
            };
            Queue::new(self.0.shared.clone(), config)
        })
    }
}
