//! What can end a run early: its timeout, and the terminate switch of its options.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::run_options::{Membership, RunOptions};
use super::timer::{self, Alarm};
use crate::Status;
use crate::engine::{Control, RunSettings};
use crate::error::Result;
use crate::interrupt::Interrupt;

/// Something that can be told to stop, from any thread. It must do so quickly.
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

/// Keeps the timer and the run options pointed at a run.
pub(super) struct Armed {
    _alarm: Option<Alarm>,
    _membership: Option<Membership>,
}

impl Limits {
    /// Does `run` on this thread, within these limits.
    #[inline]
    pub fn apply<T>(&self, run: impl FnOnce(Control<'_>) -> Result<T>) -> Result<T> {
        if self.options.is_none() && self.timeout.is_none() {
            return run(Control::default());
        }
        let (interrupt, settings) = (Arc::new(self.interrupt()), self.settings());
        let _armed = self.arm(interrupt.deadline(), Arc::downgrade(&interrupt) as Weak<dyn Stop>)?;
        run(Control { settings: settings.as_deref(), interrupt: Some(&interrupt) })
    }

    /// The stop signal of a run that starts now.
    pub(super) fn interrupt(&self) -> Interrupt {
        Interrupt::new(self.timeout.and_then(|timeout| Instant::now().checked_add(timeout)))
    }

    pub(super) fn settings(&self) -> Option<Arc<RunSettings>> {
        self.options.as_ref()?.settings()
    }

    pub(super) fn arm(&self, deadline: Option<Instant>, run: Weak<dyn Stop>) -> Result<Armed> {
        Ok(Armed {
            _membership: self.options.as_ref().map(|options| options.enrol(run.clone())).transpose()?,
            _alarm: deadline.map(|deadline| timer::set(deadline, run)).transpose()?,
        })
    }
}
