//! The memory behind blobs and behind the engine's tensors.
//!
//! Small blocks come from `malloc`. A large block is a range of whole pages, which stays mapped ("idle") when it
//! is freed, because the page faults of fresh memory cost more than most operators. Any idle range can be unmapped
//! by itself. So, unlike in ONNX Runtime's own arena, an output that the caller keeps holds only its own pages.
//!
//! `idle` finds a range for a request, `pool` decides when to map and unmap, and `account` records which model a
//! block is for.

mod account;
mod idle;
mod pool;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::ptr::NonNull;

use account::Purpose;
pub(crate) use account::{Account, with_reuse, without_reuse};
use pool::Pool;

use crate::error::{Result, error};
use crate::sys::{self, GlobalMutex, memory_checker};

/// Blocks of at least this size come from the pool, and smaller ones from `malloc`.
const LARGE: usize = 64 << 10;

static POOL: GlobalMutex<Pool> = GlobalMutex::new(Pool::new());

/// A range of addresses that starts and ends on page boundaries.
type Pages = Range<usize>;

/// Memory with one owner, aligned to at least 16 bytes.
pub(crate) struct Block {
    start: NonNull<u8>,
    size: usize,
    purpose: Purpose,
}

// SAFETY: a block is plain memory with one owner.
unsafe impl Send for Block {}
// SAFETY: `&Block` gives out only a raw pointer.
unsafe impl Sync for Block {}

impl Block {
    /// A block whose contents are unspecified.
    #[inline]
    pub fn new(size: usize) -> Result<Self> {
        if size >= LARGE {
            return Self::large(size, false);
        }
        match sys::heap_allocate(size) {
            Some(start) => Ok(Self { start, size, purpose: Purpose::NONE }),
            None => Err(error!(OutOfMemory, "cannot allocate {size} bytes")),
        }
    }

    pub fn zeroed(size: usize) -> Result<Self> {
        if size >= LARGE {
            return Self::large(size, true);
        }
        let block = Self::new(size)?;
        // SAFETY: the block has room for `size` bytes.
        unsafe { block.start.write_bytes(0, size) };
        Ok(block)
    }

    fn large(size: usize, zeroed: bool) -> Result<Self> {
        let refusal = |reason| error!(OutOfMemory, "cannot allocate {size} bytes: {reason}");
        if size > isize::MAX as usize / 2 {
            return Err(refusal(pool::Refusal::System));
        }
        let purpose = Purpose::current();
        let mut taken = with_pool(|pool| pool.take(mapped_size(size), purpose));
        if matches!(taken, Err(pool::Refusal::System)) {
            // The idle memory may be what puts the process over the system's limit.
            with_pool(Pool::trim);
            taken = with_pool(|pool| pool.take(mapped_size(size), purpose));
        }
        let taken = taken.map_err(refusal)?;
        let start = NonNull::new(pointer(taken.pages.start)).expect("no mapping is at address zero");
        memory_checker::allocated(start.as_ptr(), size, taken.pages.len(), zeroed);
        if zeroed {
            // Fresh pages are zeros already, and take no memory until they are written.
            // SAFETY: the block has room for `size` bytes.
            unsafe { start.write_bytes(0, taken.reused_bytes.min(size)) };
        }
        Ok(Self { start, size, purpose })
    }

    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    fn free_large(&mut self) {
        let start = self.start.as_ptr().expose_provenance();
        let pages = start..start + mapped_size(self.size);
        memory_checker::freed(self.start.as_ptr(), pages.len());
        with_pool(|pool| pool.give_back(pages, self.purpose));
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        if self.size >= LARGE {
            return self.free_large();
        }
        // SAFETY: small blocks come from `malloc`, and this is their only owner.
        unsafe { sys::heap_free(self.start) }
    }
}

/// The bytes that a large block of this size occupies.
fn mapped_size(size: usize) -> usize {
    (size + memory_checker::red_zone()).next_multiple_of(sys::page_size())
}

fn pointer(address: usize) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address)
}

/// Calls `action` under the pool's lock. What it evicts is unmapped after unlocking, because that is slow.
fn with_pool<T>(action: impl FnOnce(&mut Pool) -> T) -> T {
    let mut pool = POOL.lock();
    let result = action(&mut pool);
    let evicted = pool.take_evicted();
    drop(pool);
    evicted.into_iter().for_each(unmap);
    result
}

/// Unmaps a range that the pool has evicted.
fn unmap(pages: Pages) {
    memory_checker::unmapping(pointer(pages.start), pages.len());
    // SAFETY: the pool mapped the range, no block is in it, and the pool has forgotten it.
    unsafe { sys::unmap_memory(pointer(pages.start), pages.len()) };
}

/// Gives idle memory back to the system, and returns how many bytes of it were the arena's.
pub fn trim() -> usize {
    sys::release_free_heap();
    with_pool(Pool::trim)
}

/// Caps the bytes in use; 0 lifts the cap.
pub(crate) fn set_limit(bytes: usize) {
    with_pool(|pool| pool.set_limit(if bytes == 0 { usize::MAX } else { bytes }));
}

/// The bytes of the arena that are in use, and those that are idle.
pub(crate) fn usage() -> (usize, usize) {
    POOL.lock().usage()
}
