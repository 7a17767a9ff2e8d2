//! The queue, jobs, limits and batches, compiled from their real source over `loom`'s locks and atomics.
//!
//! The modules here have the names that the source imports from `ferrule-core`. Those with a `path` are the real
//! ones. The others are stand-ins, with only what the real ones use.

#![allow(dead_code, reason = "the source is linted in its own crate")]

mod blob;
#[path = "../../core/src/interrupt.rs"]
mod interrupt;
mod model;
mod serving;
mod sync;
mod tests;

use blob::Blob;
use error::{Error, Status};
use model::RowIndependence;

mod error {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum Status {
        Cancelled,
        Closed,
        Deadline,
        Engine,
        Overloaded,
    }

    #[derive(Clone, Debug)]
    pub struct Error(Status);

    pub type Result<T> = std::result::Result<T, Error>;

    impl Error {
        pub fn new(status: Status, _message: impl Into<String>) -> Self {
            Self(status)
        }

        pub fn status(&self) -> Status {
            self.0
        }

        /// A panic is a failed check, which must not become a job's result.
        pub fn from_panic(_panic: &(dyn std::any::Any + Send)) -> Self {
            panic!("a worker thread panicked")
        }
    }

    macro_rules! error {
        ($status:ident, $($message:tt)*) => { $crate::Error::new($crate::Status::$status, format!($($message)*)) };
    }
    macro_rules! bail {
        ($($error:tt)*) => { return Err($crate::error::error!($($error)*)) };
    }
    pub(crate) use {bail, error};
}

mod engine {
    pub const BUILTIN: &str = "builtin";

    pub type Results = Vec<crate::Blob>;

    #[derive(Default)]
    pub struct Control<'a> {
        pub settings: Option<&'a RunSettings>,
        pub interrupt: Option<&'a crate::interrupt::Interrupt>,
    }

    pub struct RunSettings {
        pub config: u8,
        pub adapters: u8,
    }

    pub struct Feed {
        pub position: usize,
        pub port: usize,
        pub blob: crate::blob::ReadGuard,
    }
}

mod log {
    pub fn warn(_threshold: u8, _message: String) {}
}

mod options {
    #[derive(Clone, Copy, Default)]
    pub struct QueueOptions {
        pub max_batch: Option<usize>,
        pub max_queue: usize,
        pub concurrency: Option<usize>,
    }
}

mod sys {
    use std::cell::RefCell;

    use loom::thread::JoinHandle;

    // All the threads of one model run on one thread of the system, and so share this.
    thread_local!(static WORKERS: RefCell<Vec<JoinHandle<()>>> = const { RefCell::new(Vec::new()) });

    pub fn spawn(_name: &str, work: impl FnOnce() + Send + 'static) -> crate::error::Result<()> {
        let worker = loom::thread::spawn(work);
        WORKERS.with_borrow_mut(|workers| workers.push(worker));
        Ok(())
    }

    pub fn join_workers() {
        while let Some(worker) = WORKERS.with_borrow_mut(Vec::pop) {
            worker.join().unwrap();
        }
    }

    pub fn usable_cpus() -> usize {
        1
    }

    pub struct ForkEpoch;

    impl ForkEpoch {
        pub fn current() -> Self {
            Self
        }
    }
}
