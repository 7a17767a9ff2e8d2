//! The memory of a tensor: who owns it, and who is using it now.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};

use crate::sync::Mutex;

use super::Strings;
use crate::arena::Block;
use crate::error::{Result, bail};

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The bytes that live blobs own or have adopted.
pub(crate) fn live_bytes() -> usize {
    LIVE_BYTES.load(Ordering::Relaxed)
}

/// What keeps a tensor's memory valid.
pub(super) enum Owner {
    Block(#[expect(dead_code, reason = "held for its drop")] Block),
    /// The caller, who has promised that the memory outlives the blob.
    Borrowed,
    /// A value that frees the memory when it is dropped.
    Adopted(#[expect(dead_code, reason = "held for its drop")] Box<dyn Any + Send + Sync>),
    /// A write replaces the whole list, so readers can keep the one that they got.
    Strings(Mutex<Arc<Strings>>),
}

/// The bit of [`Storage::users`] that is set during a write.
const WRITING: u32 = 1 << 31;

pub(super) struct Storage {
    pub start: NonNull<u8>,
    pub size: usize,
    pub owner: Owner,
    pub read_only: AtomicBool,
    /// A reader-writer lock that never blocks: a conflict fails with the busy status. It holds the number of
    /// readers, and [`WRITING`].
    users: AtomicU32,
}

// SAFETY: references to the bytes exist only under the lock in `users`. Other access is by raw pointers.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Storage {
    #[inline]
    pub fn new(start: NonNull<u8>, size: usize, owner: Owner) -> Arc<Self> {
        if !matches!(owner, Owner::Borrowed) {
            LIVE_BYTES.fetch_add(size, Ordering::Relaxed);
        }
        Arc::new(Self { start, size, owner, read_only: AtomicBool::new(false), users: AtomicU32::new(0) })
    }

    #[inline]
    pub fn begin_read(&self) -> Result<()> {
        if self.users.fetch_add(1, Ordering::Acquire) & WRITING != 0 {
            self.end_read();
            bail!(Busy, "the blob is being written by another call");
        }
        Ok(())
    }

    #[inline]
    pub fn end_read(&self) {
        self.users.fetch_sub(1, Ordering::Release);
    }

    #[inline]
    pub fn begin_write(&self) -> Result<()> {
        if self.read_only.load(Ordering::Relaxed) {
            bail!(BadArgument, "the blob is read-only; write to a copy of it");
        }
        if self.users.compare_exchange(0, WRITING, Ordering::Acquire, Ordering::Relaxed).is_err() {
            bail!(Busy, "the blob cannot be written while a run or another call is using it");
        }
        Ok(())
    }

    #[inline]
    pub fn end_write(&self) {
        self.users.fetch_sub(WRITING, Ordering::Release);
    }
}

impl Drop for Storage {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.owner, Owner::Borrowed) {
            LIVE_BYTES.fetch_sub(self.size, Ordering::Relaxed);
        }
    }
}
