//! The real serving code, and stand-ins for the parts of it that need a clock or a thread of the whole process.

#[path = "../../core/src/serving/batch.rs"]
mod batch;
#[path = "../../core/src/serving/job.rs"]
mod job;
#[path = "../../core/src/serving/limits.rs"]
mod limits;
#[path = "../../core/src/serving/queue.rs"]
mod queue;
#[path = "../../core/src/serving/signal.rs"]
mod signal;
#[path = "../../core/src/serving/terminate.rs"]
mod terminate;
#[path = "../../core/src/serving/waiting.rs"]
mod waiting;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use limits::Limits;
use limits::Stop;
pub(crate) use queue::{Queue, QueueConfig};
pub use run_options::RunOptions;
pub use stats::{Stats, Stopwatch};

use crate::Status;
use crate::engine::Results;
use crate::error::{Result, error};
use crate::model::Model;
use crate::sync::atomic::{AtomicBool, Ordering};

pub type Current = Arc<Model>;

pub struct Shared {
    pub model: ModelSlot,
    pub stats: Stats,
    pub policy: BatchPolicy,
}

/// The real one only decides whether a run reaches the queue at all.
pub struct BatchPolicy;

impl BatchPolicy {
    pub fn is_cheap(&self) -> bool {
        false
    }

    pub fn note_run_time(&self, _time: Duration) {}

    pub fn note_wait(&self) {}
}

pub struct ModelSlot {
    pub model: Current,
    pub is_closed: AtomicBool,
}

impl ModelSlot {
    fn load(&self) -> Option<Current> {
        (!self.is_closed.load(Ordering::Acquire)).then(|| self.model.clone())
    }
}

impl Shared {
    pub fn current(&self) -> Result<Current> {
        self.model.load().ok_or_else(|| error!(Closed, "the session is closed"))
    }

    fn note_lone_run(&self, _feeds: &[crate::engine::Feed], _outputs: &[usize], _time: Duration) {}
}

#[derive(Clone)]
pub struct Future(Arc<job::Job>);

impl Future {
    pub fn cancel(&self) {
        self.0.stop(Status::Cancelled);
    }

    pub fn is_done(&self) -> bool {
        self.0.wait(Some(Duration::ZERO))
    }

    pub fn results(&self) -> Result<Results> {
        self.0.result(false)
    }

    pub fn on_done(&self, listener: impl FnOnce() + Send + 'static) {
        self.0.listen(Box::new(listener));
    }
}

mod callbacks {
    pub fn drop_on_callback_thread<T>(_value: T) {}
}

mod run_options {
    use std::sync::Arc;

    use super::terminate::TerminateSwitch;

    #[derive(Clone, Default)]
    pub struct RunOptions(Arc<TerminateSwitch>);

    impl RunOptions {
        pub fn terminate(&self) {
            self.0.set(true);
        }

        pub fn attached() -> Option<Self> {
            None
        }

        pub fn settings(&self) -> Option<Arc<crate::engine::RunSettings>> {
            None
        }

        pub(super) fn terminate_switch(&self) -> &Arc<TerminateSwitch> {
            &self.0
        }
    }
}

mod stats {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    pub struct Stopwatch;

    #[derive(Default)]
    pub struct Stats {
        /// How many times a submitted job was finished.
        pub finished: AtomicUsize,
    }

    impl Stats {
        pub fn finish(&self, _stopwatch: &Stopwatch, _failure: Option<crate::Status>) {
            self.finished.fetch_add(1, Relaxed);
        }

        pub fn note_batch(&self, _rows: usize) {}
    }
}

/// A timer without a clock: a test says when the deadlines pass.
pub mod timer {
    use std::sync::Weak;

    use super::Stop;
    use crate::sync::Mutex;

    loom::lazy_static! {
        static ref TARGETS: Mutex<Vec<Weak<dyn Stop>>> = Mutex::default();
    }

    /// Dropping it cancels nothing, because the real timer too may stop a run that has just ended.
    pub struct Alarm;

    pub(super) fn set(_deadline: std::time::Instant, target: Weak<dyn Stop>) -> crate::error::Result<Alarm> {
        TARGETS.lock().push(target);
        Ok(Alarm)
    }

    /// Fires the deadlines that are set by now.
    pub fn expire() {
        let targets = std::mem::take(&mut *TARGETS.lock());
        targets.iter().filter_map(Weak::upgrade).for_each(|target| target.stop(crate::Status::Deadline));
    }
}
