//! Memory from the kernel.
//!
//! The arena unmaps parts of what it has mapped, but Windows releases addresses only as they were reserved. So a part
//! is decommitted, which returns its memory, and the addresses are released with the last part.

use std::collections::BTreeMap;
use std::ptr::{self, NonNull};

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};
use windows_sys::Win32::System::SystemInformation::{GetSystemInfo, SYSTEM_INFO};

use crate::sync::Mutex;

struct Reservation {
    end: usize,
    /// The bytes that have not been unmapped yet.
    mapped: usize,
}

/// By the address of their start.
static RESERVATIONS: Mutex<BTreeMap<usize, Reservation>> = Mutex::new(BTreeMap::new());

pub(crate) fn page_size() -> usize {
    let mut system = SYSTEM_INFO::default();
    // SAFETY: it only writes its result.
    unsafe { GetSystemInfo(&mut system) };
    system.dwPageSize as usize
}

/// Huge pages need a privilege on Windows, so they are not used.
pub(crate) use page_size as huge_page_size;

/// Maps `size` bytes of zeros, which are whole pages.
pub(crate) fn map_memory(size: usize) -> Option<NonNull<u8>> {
    reserve(size, MEM_RESERVE | MEM_COMMIT)
}

/// Reserves `size` bytes of addresses, which are whole pages. They count as memory only after [`commit_memory`].
pub(crate) fn reserve_addresses(size: usize) -> Option<NonNull<u8>> {
    reserve(size, MEM_RESERVE)
}

fn reserve(size: usize, flags: u32) -> Option<NonNull<u8>> {
    // SAFETY: new addresses touch no existing memory.
    let start = NonNull::new(unsafe { VirtualAlloc(ptr::null(), size, flags, PAGE_READWRITE) })?;
    let address = start.addr().get();
    RESERVATIONS.lock().insert(address, Reservation { end: address + size, mapped: size });
    Some(start.cast())
}

/// Turns reserved pages into usable zeros. Returns false if the system refuses.
///
/// # Safety
/// The range is within one that [`reserve_addresses`] gave.
pub(crate) unsafe fn commit_memory(start: *mut u8, size: usize) -> bool {
    // SAFETY: the caller owns the range.
    size == 0 || !unsafe { VirtualAlloc(start.cast(), size, MEM_COMMIT, PAGE_READWRITE) }.is_null()
}

/// Unmaps whole pages, which may be a part of a mapping or span several.
///
/// # Safety
/// The caller mapped the range, and nothing uses it any more.
pub(crate) unsafe fn unmap_memory(start: *mut u8, size: usize) {
    let (mut next, end) = (start.addr(), start.addr() + size);
    let mut reservations = RESERVATIONS.lock();
    while next < end {
        let (&base, reservation) = reservations.range_mut(..=next).next_back().expect("the range is mapped");
        let part = next..end.min(reservation.end);
        reservation.mapped -= part.len();
        // SAFETY: the caller guarantees that the part is unused, and all other parts are gone if none is mapped.
        unsafe {
            if reservation.mapped == 0 {
                reservations.remove(&base);
                VirtualFree(start.with_addr(base).cast(), 0, MEM_RELEASE);
            } else {
                VirtualFree(start.with_addr(part.start).cast(), part.len(), MEM_DECOMMIT);
            }
        }
        next = part.end;
    }
}
