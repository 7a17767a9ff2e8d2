//! What each block is for, so that closing one model leaves the memory that other models need.

use std::cell::Cell;

use super::with_pool;

/// Why a thread is allocating. Each large block remembers the purpose that it was allocated for.
#[derive(Clone, Copy)]
pub(super) struct Purpose {
    /// The id of the [`Account`] that the block is charged to, or 0 for none.
    pub account: u64,
    /// If false, the block is a mapping of its own, which is unmapped as soon as it is freed.
    pub reuse: bool,
}

impl Purpose {
    /// The purpose outside any load or run, as when a caller makes a blob.
    pub const NONE: Self = Self { account: 0, reuse: true };

    #[inline]
    pub fn current() -> Self {
        let purpose = CURRENT.get();
        // Miri can neither reserve addresses nor unmap a part of a mapping.
        Self { reuse: purpose.reuse && !cfg!(miri), ..purpose }
    }

    /// Makes this the thread's purpose during `work`.
    #[inline]
    fn during<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Purpose);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(self));
        work()
    }
}

thread_local!(static CURRENT: Cell<Purpose> = const { Cell::new(Purpose::NONE) });

/// Calls `load`. The blocks that this thread allocates meanwhile neither come from idle memory nor become idle.
/// A load frees much that no run will want, and keeping that would raise the peak. Its weights stay for long, and
/// would take away the memory that other models' runs reuse.
pub(crate) fn without_reuse<T>(load: impl FnOnce() -> T) -> T {
    Purpose { reuse: false, ..CURRENT.get() }.during(load)
}

/// Suspends [`without_reuse`], for a part of a load that allocates and frees the same sizes again and again.
pub(crate) fn with_reuse<T>(work: impl FnOnce() -> T) -> T {
    Purpose { reuse: true, ..CURRENT.get() }.during(work)
}

/// Records how much reusable memory one model has had in use at once.
pub(crate) struct Account(u64);

impl Account {
    pub fn open() -> Self {
        Self(with_pool(|pool| pool.open_account()))
    }

    /// Calls `work`, and charges the blocks that this thread allocates meanwhile to the account.
    #[inline]
    pub fn charge<T>(&self, work: impl FnOnce() -> T) -> T {
        Purpose { account: self.0, ..CURRENT.get() }.during(work)
    }

    /// Unmaps the idle memory that only this account's model had a use for, and returns its size.
    /// `is_complete` is false if the model also allocates on threads of its own, which are not charged.
    pub fn close(&self, is_complete: bool) -> usize {
        with_pool(|pool| pool.close_account(self.0, is_complete))
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.close(true);
    }
}
