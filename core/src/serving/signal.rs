//! Where callers sleep until their jobs are done.

use std::time::Duration;

use crate::sync::{Condvar, Mutex, wait_until};

/// Jobs that are likely to share a batch share a signal, so that one system call wakes all their callers.
#[derive(Default)]
pub(super) struct Signal {
    sleepers: Mutex<usize>,
    changed: Condvar,
}

impl Signal {
    /// Whether `is_done`, after sleeping for at most `timeout`. Whoever makes it true must then call
    /// [`Self::wake_all`].
    pub fn wait(&self, timeout: Option<Duration>, is_done: impl Fn() -> bool) -> bool {
        let mut sleepers = self.sleepers.lock();
        *sleepers += 1;
        *wait_until(&self.changed, sleepers, timeout, |_| is_done()) -= 1;
        timeout.is_none() || is_done()
    }

    pub fn wake_all(&self) {
        let has_sleepers = *self.sleepers.lock() > 0;
        if has_sleepers {
            self.changed.notify_all();
        }
    }
}
