//! Locks that threads sleep on.
//!
//! These are the standard library's, which keep no state outside themselves. `parking_lot` files its sleepers
//! in one global table, and a forked child would inherit entries for threads that it does not have.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Locks a mutex. A panic is caught at the library's edge, and must not turn every later call into another.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits until `is_ready`, for at most `patience`; `None` is for ever.
pub(crate) fn wait_until<'a, T>(
    signal: &Condvar,
    guard: MutexGuard<'a, T>,
    patience: Option<Duration>,
    is_ready: impl Fn(&T) -> bool,
) -> MutexGuard<'a, T> {
    let pending = |state: &mut T| !is_ready(state);
    match patience {
        Some(patience) => {
            signal.wait_timeout_while(guard, patience, pending).unwrap_or_else(PoisonError::into_inner).0
        }
        None => signal.wait_while(guard, pending).unwrap_or_else(PoisonError::into_inner),
    }
}
