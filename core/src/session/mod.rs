//! Sessions: the Rust API over a loaded model.

mod call;
mod check;
mod outputs;
mod reload;
mod request;
mod stream;
mod tune;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arc_swap::{ArcSwap, ArcSwapOption};
pub use call::BoundCall;
pub use outputs::Outputs;
pub use request::{Key, Request};
pub use stream::Stream;
pub use tune::{Candidate, Tuning, tune};

use crate::blob::Reading;
use crate::error::Result;
use crate::model::{Face, Model, Work};
use crate::serving::{Queue, QueueConfig, Served, Stats, batch};
use crate::sys::PerProcess;
use crate::{Blob, Future, ImageTransform, Options, Scope, Source, Spec};

/// A loaded model. Any number of threads may run it at once, on one copy of the weights.
///
/// Dropping it is [`Self::close`].
pub struct Session(Box<Inner>);

struct Inner {
    served: Arc<Served>,
    /// That of the latest model. It outlives a close, so that describing a session never fails.
    face: ArcSwap<Face>,
    input_count: usize,
    output_count: usize,
    config: QueueConfig,
    queue: PerProcess<Arc<Queue>>,
    /// The caller's own options, which a reload starts from. The lock makes reloads take turns.
    options: Mutex<Options>,
}

impl Session {
    /// Loads a model of any format. The session does not depend on its files afterwards.
    pub fn open(source: Source<'_>, options: &Options) -> Result<Self> {
        options.expect_scope(Scope::Session)?;
        let model = Model::load(source, options, None)?;
        let config = QueueConfig::new(&model);
        if config.max_batch > 0 {
            batch::check_model(&model.face)?;
        }
        Ok(Self(Box::new(Inner {
            face: ArcSwap::new(model.face.clone()),
            input_count: model.face.inputs.list.len(),
            output_count: model.face.outputs.list.len(),
            served: Arc::new(Served {
                model: ArcSwapOption::from_pointee(model),
                stats: Stats::default(),
                is_closed: false.into(),
            }),
            config,
            queue: PerProcess::new(),
            options: Mutex::new(options.clone().without_side_files()),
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

    /// Like [`Self::execute`], but takes the inputs out of the request, which saves retaining each.
    #[doc(hidden)]
    #[inline]
    pub fn execute_once(&self, request: &mut Request<'_>) -> Result<Outputs> {
        let served = &*self.0.served;
        let results = served.stats.record(|| {
            let (model, mut work) = (served.current()?, Work::default());
            model.check(request.inputs.drain(..), request.outputs.as_deref(), &mut work)?;
            if self.0.config.max_batch > 0 {
                return self.queue().run(model, work, &request.limits);
            }
            request.limits.apply(|control| model.run(&mut work.feeds, &work.outputs, control))
        });
        results.map(Outputs)
    }

    /// Queues a request and returns at once. Borrowed inputs are copied, and the others retained.
    pub fn submit(&self, request: &Request<'_>) -> Result<Future> {
        let served = &*self.0.served;
        let stopwatch = served.stats.start();
        let submit = || {
            let (model, mut work) = (served.current()?, Work::default());
            model.check(request.inputs.iter().cloned(), request.outputs.as_deref(), &mut work)?;
            // An overloaded session refuses before it copies anything.
            self.queue().check_room()?;
            for feed in &mut work.feeds {
                feed.blob = Reading::new(feed.blob.detached()?)?;
            }
            self.queue().submit(&model, work, &request.limits, stopwatch)
        };
        submit().inspect_err(|error| served.stats.finish(&stopwatch, Some(error.status())))
    }

    fn queue(&self) -> &Arc<Queue> {
        self.0.queue.get_or_init(|| Queue::new(self.0.served.clone(), self.0.config))
    }

    /// Waits until every run that was submitted before now is done, for at most `patience`.
    pub fn drain(&self, patience: Option<Duration>) -> Result<()> {
        self.0.queue.get().map_or(Ok(()), |queue| queue.drain(patience))
    }

    /// Fails queued runs and later ones with the closed status. Running calls finish, and the model is freed
    /// after the last of them, or with the last stream that is on it.
    pub fn close(&self) {
        let model = self.0.served.model.swap(None);
        self.0.served.is_closed.store(true, std::sync::atomic::Ordering::Relaxed);
        if let Some(queue) = self.0.queue.get() {
            queue.close();
        }
        drop(model);
    }

    /// The specs of the inputs.
    pub fn inputs(&self) -> Vec<Spec> {
        self.0.face.load().inputs.list.clone()
    }

    /// The specs of the outputs.
    pub fn outputs(&self) -> Vec<Spec> {
        self.0.face.load().outputs.list.clone()
    }

    /// How many inputs there are. No reload changes it.
    #[inline]
    pub fn input_count(&self) -> usize {
        self.0.input_count
    }

    /// How many outputs there are. No reload changes it.
    #[inline]
    pub fn output_count(&self) -> usize {
        self.0.output_count
    }

    /// The spec of one input.
    pub fn input(&self, position: usize) -> Result<Spec> {
        self.0.face.load().inputs.at(position).cloned()
    }

    /// The spec of one output.
    pub fn output(&self, position: usize) -> Result<Spec> {
        self.0.face.load().outputs.at(position).cloned()
    }

    /// The position of a named input.
    pub fn input_position(&self, name: &str) -> Result<usize> {
        self.0.face.load().inputs.position(name.as_bytes(), 0)
    }

    /// The position of a named output.
    pub fn output_position(&self, name: &str) -> Result<usize> {
        self.0.face.load().outputs.position(name.as_bytes(), 0)
    }

    /// The generation of the model that serves new runs: 1 at open, plus 1 a reload.
    pub fn generation(&self) -> u64 {
        self.0.face.load().generation
    }

    /// The model's metadata. The entries that its author added are under `custom.<key>`.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        self.0.face.load().metadata.clone()
    }

    /// The providers that execute the model's operators.
    pub fn providers(&self) -> Vec<String> {
        self.0.face.load().providers.clone()
    }

    /// The names of the inner blobs that the `expose` option takes.
    pub fn inner_names(&self) -> Vec<String> {
        self.0.face.load().facts.inner_names.clone()
    }

    /// The transform that came with the model, from a package or a Caffe data layer.
    pub fn transform(&self) -> Result<Option<ImageTransform>> {
        // The not-found status would read as "the model has no transform" when its mean file is missing.
        let transform = self.0.face.load().facts.image.as_ref().map(ImageTransform::new).transpose();
        transform.map_err(|cause| crate::error::error!(BadModel, "the model's image transform: {cause}"))
    }

    /// Cumulative statistics by name: `runs`, `errors.<status>`, `queue_depth`, `latency.p99` and so on.
    pub fn stats(&self) -> BTreeMap<String, f64> {
        let (face, mut stats) = (self.0.face.load(), self.0.served.stats.report());
        stats.push(("generation".into(), face.generation as f64));
        stats.push(("threads".into(), face.threads as f64));
        stats.push(("queue_depth".into(), self.0.queue.get().map_or(0, |queue| queue.depth()) as f64));
        stats.into_iter().collect()
    }

    /// Ends the recording that the `profile` option began, and writes the trace.
    pub fn end_profiling(&self) -> Result<()> {
        self.0.served.current()?.end_profiling()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}
