//! A fair semaphore whose waits can be interrupted. It bounds the calls that a session has in its workers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::Instant;

use crate::error::Result;
use crate::interrupt::Interrupt;
use crate::sync::Mutex;

pub(super) struct Semaphore(Mutex<State>);

struct State {
    /// Zero while any thread waits: a permit goes straight to the first waiter, so that none is overtaken.
    free: usize,
    waiters: VecDeque<Arc<Waiter>>,
}

struct Waiter {
    thread: Thread,
    has_permit: AtomicBool,
}

pub(super) struct Permit<'a>(&'a Semaphore);

impl Semaphore {
    pub fn new(permits: usize) -> Self {
        Self(Mutex::new(State { free: permits, waiters: VecDeque::new() }))
    }

    pub fn acquire(&self, interrupt: Option<&Interrupt>) -> Result<Permit<'_>> {
        let mut state = self.0.lock();
        if state.free > 0 {
            state.free -= 1;
            return Ok(Permit(self));
        }
        let waiter = Arc::new(Waiter { thread: thread::current(), has_permit: false.into() });
        state.waiters.push_back(waiter.clone());
        drop(state);
        let waited = match interrupt {
            Some(interrupt) => interrupt.guard(&|| waiter.thread.unpark(), || waiter.wait(Some(interrupt))),
            None => waiter.wait(None),
        };
        if waited.is_err() {
            self.0.lock().waiters.retain(|other| !Arc::ptr_eq(other, &waiter));
        }
        // A permit that arrived as the wait failed is dropped here, which passes it on.
        let permit = waiter.has_permit.load(Ordering::Acquire).then(|| Permit(self));
        waited.map(|()| permit.expect("a wait succeeds only with a permit"))
    }
}

impl Waiter {
    fn wait(&self, interrupt: Option<&Interrupt>) -> Result<()> {
        while !self.has_permit.load(Ordering::Acquire) {
            interrupt.map_or(Ok(()), Interrupt::check)?;
            match interrupt.and_then(Interrupt::deadline) {
                Some(deadline) => thread::park_timeout(deadline.saturating_duration_since(Instant::now())),
                None => thread::park(),
            }
        }
        Ok(())
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        match state.waiters.pop_front() {
            Some(waiter) => {
                waiter.has_permit.store(true, Ordering::Release);
                waiter.thread.unpark();
            }
            None => state.free += 1,
        }
    }
}
