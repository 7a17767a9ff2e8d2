//! Sessions: the Rust API over a loaded model.

mod call;
mod check;
mod describe;
mod reload;
mod request;
mod start;
mod stream;
mod table;
mod tune;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::{ArcSwap, ArcSwapOption};
pub use call::BoundCall;

pub use request::Request;
pub use start::Started;
pub use stream::Stream;
pub use tune::{Candidate, Tuning, tune};

use crate::blob::ReadGuard;
use crate::error::Result;
use crate::model::{CheckedRun, Model, ModelInfo};
use crate::serving::{
    BatchPolicy, Limits, Queue, QueueConfig, Shared, Stats, Stopwatch, TinyRuns, check_batchable,
};
use crate::sync::Mutex;
use crate::sys::PerProcess;
use crate::{Blob, Future, Options, Outputs, Scope, Source};

/// A loaded model. Any number of threads may run it at once, on one copy of the weights.
///
/// Dropping it is [`Self::close`].
pub struct Session(Box<Inner>);

struct Inner {
    shared: Arc<Shared>,
    /// The description of the latest model. It outlives a close, so that describing a session never fails.
    info: ArcSwap<ModelInfo>,
    input_count: usize,
    output_count: usize,
    config: QueueConfig,
    queue: PerProcess<Arc<Queue>>,
    /// Takes the runs of [`Session::start`] that are neither tiny nor to be batched.
    pool: PerProcess<Arc<Queue>>,
    /// The caller's own options, without a package's defaults. A reload starts from these.
    options: ArcSwap<Options>,
    /// Makes reloads take turns. A child that was forked during a reload must not inherit it locked.
    reloading: PerProcess<Mutex<()>>,
}

impl Session {
    /// Loads a model of any format. The session does not depend on its files afterwards.
    pub fn open(source: Source<'_>, options: &Options) -> Result<Self> {
        options.expect_scope(Scope::Session)?;
        let options = options.clone().with_absolute_paths();
        let model = Model::load(source, &options, None)?;
        let config = QueueConfig::new(&model);
        if config.max_batch > 0 {
            check_batchable(&model.info)?;
        }
        let policy = BatchPolicy::new(model.info.config.queue.concurrency.is_none());
        let tiny_runs = TinyRuns::new(model.info.outputs.list.len());
        Ok(Self(Box::new(Inner {
            info: ArcSwap::new(model.info.clone()),
            input_count: model.info.inputs.list.len(),
            output_count: model.info.outputs.list.len(),
            shared: Arc::new(Shared {
                model: ArcSwapOption::from_pointee(model),
                stats: Stats::default(),
                policy,
                tiny_runs,
                is_closed: false.into(),
            }),
            config,
            queue: PerProcess::new(),
            pool: PerProcess::new(),
            options: ArcSwap::from_pointee(options.without_side_files()),
            reloading: PerProcess::new(),
        })))
    }

    /// Runs the model on named inputs, and gives all its outputs in order.
    pub fn run(&self, inputs: &[(&str, &Blob)]) -> Result<Outputs> {
        let mut request = Request::new();
        inputs.iter().for_each(|&(name, blob)| _ = request.input(name, blob.clone()));
        self.execute_once(&mut request)
    }

    /// Runs a request. When this returns, nothing reads its inputs any more.
    pub fn execute(&self, request: &Request<'_>) -> Result<Outputs> {
        self.execute_once(&mut request.clone())
    }

    /// Like [`Self::execute`], but moves the inputs out of the request, which saves cloning each.
    #[doc(hidden)]
    #[inline]
    pub fn execute_once(&self, request: &mut Request<'_>) -> Result<Outputs> {
        let shared = &*self.0.shared;
        let stopwatch = shared.stats.start();
        let mut execute = || {
            let (model, mut run) = (shared.current()?, CheckedRun::default());
            request.convert_table(&model, &mut run)?;
            model.check(request.inputs.drain(..), request.outputs.as_deref(), &mut run)?;
            if self.0.config.max_batch > 0 {
                return shared.run_with_batching(
                    || self.queue(),
                    model,
                    &mut run,
                    &request.limits,
                    stopwatch,
                );
            }
            request.limits.apply(|control| model.run(&mut run.feeds, &run.outputs, control))
        };
        let results = execute();
        shared.stats.finish(&stopwatch, results.as_ref().err().map(crate::Error::status));
        results.map(Outputs)
    }

    /// Queues a request and returns at once. Borrowed inputs are copied, and the others retained.
    pub fn submit(&self, request: &Request<'_>) -> Result<Future> {
        let shared = &*self.0.shared;
        let stopwatch = shared.stats.start();
        let submit = || {
            let (model, mut run) = (shared.current()?, CheckedRun::default());
            let limits = request.check(&model, &mut run)?;
            Self::enqueue(self.queue(), &model, run, &limits, stopwatch)
        };
        submit().inspect_err(|error| shared.stats.finish(&stopwatch, Some(error.status())))
    }

    fn enqueue(
        queue: &Arc<Queue>,
        model: &Model,
        mut run: CheckedRun,
        limits: &Limits,
        stopwatch: Stopwatch,
    ) -> Result<Future> {
        // Check for room first, so that an overloaded session does not copy inputs in vain.
        queue.check_room()?;
        for feed in &mut run.feeds {
            feed.blob = ReadGuard::new(feed.blob.detached()?)?;
        }
        queue.submit(model, run, limits, stopwatch)
    }

    /// The queues that this process has made so far.
    fn queues(&self) -> impl Iterator<Item = &Arc<Queue>> {
        self.0.queue.get().into_iter().chain(self.0.pool.get())
    }

    fn queue(&self) -> &Arc<Queue> {
        self.0.queue.get_or_init(|| Queue::new(self.0.shared.clone(), self.0.config))
    }

    /// Waits until every run that was submitted before now is done, for at most `timeout`.
    pub fn drain(&self, timeout: Option<Duration>) -> Result<()> {
        self.0.queue.get().map_or(Ok(()), |queue| queue.drain(timeout))
    }

    /// Fails queued runs and later ones with the closed status. Running calls finish, and the model is freed
    /// after the last of them, or with the last stream that is on it.
    pub fn close(&self) {
        let model = self.0.shared.model.swap(None);
        self.0.shared.is_closed.store(true, std::sync::atomic::Ordering::Relaxed);
        self.queues().for_each(|queue| queue.close());
        drop(model);
    }

    /// Statistics by name: `runs`, `errors.<status>`, `queue_depth`, `latency.recent.p99` and so on.
    pub fn stats(&self) -> BTreeMap<String, f64> {
        let (info, mut stats) = (self.0.info.load(), self.0.shared.stats.report());
        stats.push(("generation".into(), info.generation as f64));
        stats.push(("threads".into(), info.threads as f64));
        stats.push(("queue_depth".into(), self.queues().map(|queue| queue.depth()).sum::<usize>() as f64));
        stats.into_iter().collect()
    }

    /// Ends the recording that the `profile` option began, and writes the trace.
    pub fn end_profiling(&self) -> Result<()> {
        self.0.shared.current()?.end_profiling()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}
