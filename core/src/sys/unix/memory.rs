//! Memory from the kernel.

use std::ptr::{self, NonNull};

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

pub(crate) use rustix::param::page_size;

/// The size of a transparent huge page, which is what one page of 8-byte page table entries maps.
pub(crate) fn huge_page_size() -> usize {
    page_size() * (page_size() / 8)
}

/// Maps `size` bytes of zeros, which are whole pages.
pub(crate) fn map_memory(size: usize) -> Option<NonNull<u8>> {
    map(size, ProtFlags::READ | ProtFlags::WRITE)
}

/// Reserves `size` bytes of addresses, which are whole pages. They count as memory only after [`commit_memory`].
pub(crate) fn reserve_addresses(size: usize) -> Option<NonNull<u8>> {
    map(size, ProtFlags::empty())
}

/// Turns reserved pages into usable zeros. Returns false if the system refuses.
///
/// # Safety
/// The range is within one that [`reserve_addresses`] gave.
pub(crate) unsafe fn commit_memory(start: *mut u8, size: usize) -> bool {
    // SAFETY: the caller owns the range.
    unsafe { mm::mprotect(start.cast(), size, MprotectFlags::READ | MprotectFlags::WRITE) }.is_ok()
}

/// A large mapping is aligned to a huge page, so that huge pages can back all of it but its end. They make
/// operators that stream through weights a few percent faster, and need far fewer page faults.
fn map(size: usize, access: ProtFlags) -> Option<NonNull<u8>> {
    let huge_page = huge_page_size();
    let padding = if size >= huge_page && !cfg!(miri) { huge_page } else { 0 };
    let padded = size.checked_add(padding)?;
    // SAFETY: a new anonymous mapping touches no existing memory, and the other calls stay within it.
    unsafe {
        let mapped = mm::mmap_anonymous(ptr::null_mut(), padded, access, MapFlags::PRIVATE).ok()?;
        if padding == 0 {
            return NonNull::new(mapped.cast());
        }
        let before = mapped.addr().next_multiple_of(huge_page) - mapped.addr();
        let start = mapped.byte_add(before);
        if before > 0 {
            _ = mm::munmap(mapped, before);
        }
        _ = mm::munmap(start.byte_add(size), padding - before);
        super::variant::prefer_huge_pages(start, size);
        NonNull::new(start.cast())
    }
}

/// Unmaps whole pages, which may be a part of a mapping or span several.
///
/// # Safety
/// The caller mapped the range, and nothing uses it any more.
pub(crate) unsafe fn unmap_memory(start: *mut u8, size: usize) {
    // SAFETY: the caller guarantees that the memory is its own and unused.
    _ = unsafe { mm::munmap(start.cast(), size) };
}
