//! The interface of `core/src/sync.rs`, over `loom`.

use std::time::Duration;

use loom::sync::atomic::{AtomicBool, Ordering};
pub use loom::sync::{Condvar, MutexGuard, atomic};

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

/// No time passes in a model, so a lost wake-up shows as a deadlock. Only a timeout of under a second ever ends, as
/// when a worker gathers a batch, and it ends at once.
pub fn wait_until<'a, T>(
    signal: &Condvar,
    mut guard: MutexGuard<'a, T>,
    timeout: Option<Duration>,
    is_ready: impl Fn(&T) -> bool,
) -> MutexGuard<'a, T> {
    while !is_ready(&guard) && timeout.is_none_or(|timeout| timeout.as_secs() > 0) {
        guard = signal.wait(guard).unwrap();
    }
    guard
}

/// `loom` has no such cell. The flag lets it switch threads at each access, and show a reader a stale `None`.
pub struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    is_set: AtomicBool,
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self { value: std::sync::OnceLock::new(), is_set: AtomicBool::new(false) }
    }
}

impl<T> OnceLock<T> {
    pub fn set(&self, value: T) -> Result<(), T> {
        self.is_set.swap(true, Ordering::AcqRel);
        self.value.set(value)
    }

    pub fn get(&self) -> Option<&T> {
        self.is_set.load(Ordering::Acquire).then(|| self.value.get()).flatten()
    }
}
