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

pub(super) enum Owner {
    Block(#[expect(dead_code, reason = "held for its drop")] Block),
    Borrowed,
    Adopted(#[expect(dead_code, reason = "held for its drop")] Box<dyn Any + Send + Sync>),
    Strings(Mutex<Arc<Strings>>),
}

const WRITING: u32 = 1 << 31;

pub(super) struct Storage {
    pub start: NonNull<u8>,
    pub size: usize,
    pub owner: Owner,
    pub read_only: AtomicBool,
    /// The number of readers, plus `WRITING`. Nobody waits on it: a conflict is the busy status.
    users: AtomicU32,
}

// SAFETY: the bytes are reached only under the reader and writer counts, or through raw pointers.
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
