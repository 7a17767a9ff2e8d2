//! Stopping a run from another thread.

use std::time::Instant;

use crate::Status;
use crate::error::{Error, Result};
use crate::sync::{Mutex, OnceLock};

/// The stop signal of one run. It fires at most once, and the first reason wins.
#[derive(Default)]
pub(crate) struct Interrupt {
    deadline: Option<Instant>,
    reason: OnceLock<Status>,
    /// Tells the engine to stop. It is set only during [`Self::guard`].
    on_fire: Mutex<Option<&'static (dyn Fn() + Sync)>>,
}

impl Interrupt {
    /// A signal that only records `deadline`: the caller has the timer fire it then.
    pub fn new(deadline: Option<Instant>) -> Self {
        Self { deadline, ..Self::default() }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Stops the run with the deadline or the cancelled status.
    pub fn fire(&self, reason: Status) {
        if self.reason.set(reason).is_ok()
            && let Some(stop) = *self.on_fire.lock()
        {
            stop();
        }
    }

    pub fn reason(&self) -> Option<Status> {
        self.reason.get().copied()
    }

    /// Fails once the signal has fired or its deadline has passed.
    pub fn check(&self) -> Result<()> {
        let is_late =
            || self.deadline.is_some_and(|deadline| deadline <= Instant::now()).then_some(Status::Deadline);
        let Some(reason) = self.reason().or_else(is_late) else { return Ok(()) };
        let message = match reason {
            Status::Deadline => "the run did not finish within its timeout",
            _ => "the run was cancelled",
        };
        Err(Error::new(reason, message))
    }

    /// Does `work` unless the signal has fired. If it fires meanwhile, `stop` is called on the firing
    /// thread, so it must be quick. A failure after that is reported with the signal's reason.
    pub fn guard<T>(&self, stop: &(dyn Fn() + Sync), work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct ClearOnDrop<'a>(&'a Interrupt);
        impl Drop for ClearOnDrop<'_> {
            fn drop(&mut self) {
                *self.0.on_fire.lock() = None;
            }
        }
        let _clear = ClearOnDrop(self);
        // SAFETY: `on_fire` is called only under its lock, and `_clear` empties it before this function returns
        // or unwinds, so the reference is never used beyond its real lifetime.
        let stop = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(stop) };
        *self.on_fire.lock() = Some(stop);
        self.check()?;
        work().or_else(|error| self.check().and(Err(error)))
    }
}
