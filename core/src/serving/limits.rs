//! What can end a run early: its timeout, and the terminate switch of its options.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::run_options::RunOptions;
use super::terminate::Subscription;
use super::timer::{self, Alarm};
use crate::Status;
use crate::engine::{Control, RunSettings};
use crate::error::Result;
use crate::interrupt::Interrupt;

/// A run that any thread can tell to stop. `stop` must return quickly, because the timer thread calls it.
pub(super) trait Stop: Send + Sync {
    fn stop(&self, reason: Status);
}

impl Stop for Interrupt {
    fn stop(&self, reason: Status) {
        self.fire(reason);
    }
}

#[derive(Clone, Default)]
pub(crate) struct Limits {
    pub options: Option<RunOptions>,
    pub timeout: Option<Duration>,
}

/// While this lives, the timer and the terminate switch can stop a run.
pub(super) struct LimitGuard {
    _alarm: Option<Alarm>,
    _subscriptions: [Option<Subscription>; 2],
}

impl Limits {
    /// Whether anything can end a run that this thread starts.
    #[inline]
    pub(super) fn can_stop(&self) -> bool {
        self.options.is_some() || self.timeout.is_some() || RunOptions::attached().is_some()
    }

    /// Does `run` on this thread, within these limits.
    #[inline]
    pub fn apply<T>(&self, run: impl FnOnce(Control<'_>) -> Result<T>) -> Result<T> {
        if !self.can_stop() {
            return run(Control::default());
        }
        let (interrupt, settings) = (Arc::new(self.interrupt()), self.settings());
        let _guard = self.enforce(interrupt.deadline(), Arc::downgrade(&interrupt) as Weak<dyn Stop>)?;
        run(Control { settings: settings.as_deref(), interrupt: Some(&interrupt) })
    }

    /// The stop signal of a run that starts now.
    pub(super) fn interrupt(&self) -> Interrupt {
        Interrupt::new(self.timeout.and_then(|timeout| Instant::now().checked_add(timeout)))
    }

    pub(super) fn settings(&self) -> Option<Arc<RunSettings>> {
        self.options.as_ref()?.settings()
    }

    /// Has `run` stopped at `deadline`, or when its options or those attached to this thread are terminated. Fails
    /// if they already are.
    pub(super) fn enforce(&self, deadline: Option<Instant>, run: Weak<dyn Stop>) -> Result<LimitGuard> {
        let subscribe = |options: Option<&RunOptions>| {
            options.map(|options| options.terminate_switch().subscribe(run.clone())).transpose()
        };
        Ok(LimitGuard {
            _subscriptions: [subscribe(self.options.as_ref())?, subscribe(RunOptions::attached().as_ref())?],
            _alarm: deadline.map(|deadline| timer::set(deadline, run)).transpose()?,
        })
    }
}
