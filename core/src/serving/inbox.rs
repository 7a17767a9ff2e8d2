//! A completion queue, which lets one thread wait for many futures.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::future::check_process;
use crate::error::Result;
use crate::sync::{Condvar, Mutex, wait_until};
use crate::sys::ForkEpoch;

/// The tags of finished futures, so that one thread can wait for many.
pub struct Inbox(Arc<Inner>);

struct Inner {
    state: Mutex<State>,
    changed: Condvar,
    epoch: ForkEpoch,
}

#[derive(Default)]
struct State {
    tags: VecDeque<u64>,
    is_closed: bool,
}

impl Default for Inbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Inbox {
    /// An empty inbox.
    pub fn new() -> Self {
        Self(Arc::new(Inner {
            state: Mutex::default(),
            changed: Condvar::new(),
            epoch: ForkEpoch::current(),
        }))
    }

    /// A function that adds `tag` to this inbox.
    pub(super) fn delivery(&self, tag: u64) -> Result<impl FnOnce() + Send + 'static> {
        check_process(self.0.epoch, "inbox")?;
        let inbox = self.0.clone();
        Ok(move || {
            inbox.state.lock().tags.push_back(tag);
            inbox.changed.notify_one();
        })
    }

    /// Up to `most` tags, oldest first, after waiting at most `timeout` for the first; `None` is no limit.
    pub fn take(&self, timeout: Option<Duration>, most: usize) -> Result<Vec<u64>> {
        check_process(self.0.epoch, "inbox")?;
        let can_return = |state: &State| state.is_closed || !state.tags.is_empty();
        let mut state = wait_until(&self.0.changed, self.0.state.lock(), timeout, can_return);
        let count = state.tags.len().min(most);
        Ok(state.tags.drain(..count).collect())
    }

    /// Wakes the threads that wait in [`Self::take`], and makes later calls of it return at once.
    pub fn close(&self) {
        if self.0.epoch.is_current() {
            self.0.state.lock().is_closed = true;
            self.0.changed.notify_all();
        }
    }
}
