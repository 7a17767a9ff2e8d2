//! Memory from the kernel and from the C library's heap.

use std::ptr::{self, NonNull};

use rustix::mm::{self, Advice, MapFlags, ProtFlags};

/// Maps zeros; `size` is whole pages. A large mapping starts on a huge page, so that all of it but its end
/// gets those, which makes kernels that stream weights a few percent faster.
pub(crate) fn map_memory(size: usize) -> Option<NonNull<u8>> {
    const HUGE_PAGE: usize = 2 << 20;
    let slack = if size >= HUGE_PAGE { HUGE_PAGE } else { 0 };
    let (padded, access) = (size.checked_add(slack)?, ProtFlags::READ | ProtFlags::WRITE);
    // SAFETY: a new anonymous mapping touches no existing memory, and the other calls stay within it.
    unsafe {
        let mapped = mm::mmap_anonymous(ptr::null_mut(), padded, access, MapFlags::PRIVATE).ok()?;
        if slack == 0 {
            return NonNull::new(mapped.cast());
        }
        let before = mapped.addr().next_multiple_of(HUGE_PAGE) - mapped.addr();
        let start = mapped.byte_add(before);
        if before > 0 {
            _ = mm::munmap(mapped, before);
        }
        _ = mm::munmap(start.byte_add(size), slack - before);
        _ = mm::madvise(start, size, Advice::LinuxHugepage);
        NonNull::new(start.cast())
    }
}

/// # Safety
/// The range is one whole mapping, and nothing uses it any more.
pub(crate) unsafe fn unmap_memory(start: *mut u8, size: usize) {
    // SAFETY: the caller's promise.
    _ = unsafe { mm::munmap(start.cast(), size) };
}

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
    // SAFETY: the caller's promise.
    unsafe { libc::free(start.as_ptr().cast()) }
}

/// Asks `malloc` to give freed pages back, which it otherwise keeps after a model is dropped.
pub(crate) fn release_free_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
