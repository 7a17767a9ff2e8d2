//! Locks.
//!
//! They wrap the standard library's, which keep no state outside themselves. `parking_lot` keeps its waiters in
//! one global table, and a forked child could inherit that table locked, or full of threads that it lacks.

pub use std::sync::MutexGuard;
// The code that `loom` models takes these from here, so that the model can replace them.
pub(crate) use std::sync::{Condvar, OnceLock, atomic};
use std::sync::{PoisonError, TryLockError};
use std::time::Duration;

/// A mutex without poisoning. A panic is caught at the library's edge, and must not make later calls panic too.
#[derive(Debug, Default)]
pub struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    /// An unlocked mutex.
    pub const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if another thread holds the lock.
    #[inline]
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    pub(crate) fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

/// Waits until `is_ready`, for at most `timeout`; `None` is no limit.
pub(crate) fn wait_until<'a, T>(
    signal: &Condvar,
    guard: MutexGuard<'a, T>,
    timeout: Option<Duration>,
    is_ready: impl Fn(&T) -> bool,
) -> MutexGuard<'a, T> {
    let pending = |state: &mut T| !is_ready(state);
    match timeout {
        Some(timeout) => {
            signal.wait_timeout_while(guard, timeout, pending).unwrap_or_else(PoisonError::into_inner).0
        }
        None => signal.wait_while(guard, pending).unwrap_or_else(PoisonError::into_inner),
    }
}
