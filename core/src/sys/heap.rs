//! The C library's heap.

use std::ptr::NonNull;

/// `malloc`, whose blocks are aligned to 16 bytes.
#[inline]
pub(crate) fn heap_allocate(size: usize) -> Option<NonNull<u8>> {
    // SAFETY: `malloc` has no preconditions.
    NonNull::new(unsafe { libc::malloc(size.max(16)) }.cast())
}

/// # Safety
/// `start` came from [`heap_allocate`], and nothing uses it any more.
#[inline]
pub(crate) unsafe fn heap_free(start: NonNull<u8>) {
    // SAFETY: the caller guarantees that the memory is its own and unused.
    unsafe { libc::free(start.as_ptr().cast()) }
}

/// Asks `malloc` to return its free pages to the system. Otherwise it keeps those of a dropped model.
pub(crate) fn release_free_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
