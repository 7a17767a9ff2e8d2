//! State that a forked child must not share, because it belongs to threads that the child lacks.

use std::sync::atomic::{AtomicPtr, Ordering};

use super::ForkEpoch;

/// A value that each process makes at its first use. The copy that a child inherits is never touched or dropped.
pub(crate) struct PerProcess<T: Send + Sync>(AtomicPtr<(ForkEpoch, T)>);

impl<T: Send + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    fn own(&self, pointer: *mut (ForkEpoch, T)) -> Option<&T> {
        // SAFETY: a stored box is freed only when `self` is dropped.
        unsafe { pointer.as_ref() }.filter(|(epoch, _)| epoch.is_current()).map(|(_, value)| value)
    }

    pub fn get(&self) -> Option<&T> {
        self.own(self.0.load(Ordering::SeqCst))
    }

    /// Racing threads may each call `make`; one value wins.
    pub fn get_or_init(&self, make: impl Fn() -> T) -> &T {
        loop {
            let seen = self.0.load(Ordering::SeqCst);
            if let Some(value) = self.own(seen) {
                return value;
            }
            let fresh = Box::into_raw(Box::new((ForkEpoch::current(), make())));
            if self.0.compare_exchange(seen, fresh, Ordering::SeqCst, Ordering::SeqCst).is_err() {
                // SAFETY: the box was never shared.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

impl<T: Send + Sync> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.get().is_some() {
            // SAFETY: this process made the box, and no reference to it outlives `self`.
            drop(unsafe { Box::from_raw(*self.0.get_mut()) });
        }
    }
}
