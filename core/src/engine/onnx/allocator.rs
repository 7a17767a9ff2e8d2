//! Ferrule's arena, in the form of an allocator for the runtime.

use std::ffi::c_void;

use crate::sys::GlobalMutex;
use ort::sys;

use super::api::default_allocator;
use crate::Error;
use crate::arena::Block;

/// What the runtime's kernels assume.
const ALIGNMENT: usize = 64;

/// An allocation function, which reports failure by throwing a C++ exception.
type Throwing = unsafe extern "system-unwind" fn(*mut sys::OrtAllocator, usize) -> *mut c_void;
type Declared = unsafe extern "system" fn(*mut sys::OrtAllocator, usize) -> *mut c_void;

#[repr(C)]
struct Allocator {
    interface: sys::OrtAllocator,
    memory: *const sys::OrtMemoryInfo,
}

static REFUSAL: GlobalMutex<Option<Error>> = GlobalMutex::new(None);

/// Why the arena last refused the runtime.
pub(super) fn take_refusal() -> Option<Error> {
    REFUSAL.lock().take()
}

/// An allocator that lives for ever, as `memory` must.
pub(super) fn new(memory: *const sys::OrtMemoryInfo) -> *mut sys::OrtAllocator {
    // SAFETY: all zeros is a struct without functions. Only C++ calls `Alloc`, and it expects exceptions.
    let mut interface: sys::OrtAllocator = unsafe { std::mem::zeroed() };
    // Version 17 has only the three functions below.
    interface.version = 17;
    // SAFETY: as above.
    interface.Alloc = Some(unsafe { std::mem::transmute::<Throwing, Declared>(allocate) });
    interface.Free = Some(free);
    interface.Info = Some(info);
    Box::into_raw(Box::new(Allocator { interface, memory })).cast()
}

/// The block itself is stored just before the address that is handed out.
unsafe extern "system-unwind" fn allocate(_: *mut sys::OrtAllocator, size: usize) -> *mut c_void {
    if size == 0 {
        return std::ptr::null_mut();
    }
    // Kernels may read a little past the end.
    match Block::new(size.saturating_add(2 * ALIGNMENT)) {
        // SAFETY: blocks are aligned to 16, so the next multiple of 64 leaves 16 to 64 bytes for a `Block`.
        Ok(block) => unsafe {
            const { assert!(size_of::<Block>() <= 16) };
            let start = block.start().as_ptr().map_addr(|address| (address + ALIGNMENT) & !(ALIGNMENT - 1));
            start.cast::<Block>().sub(1).write(block);
            start.cast()
        },
        Err(refusal) => {
            *REFUSAL.lock() = Some(refusal);
            // The runtime would write through a null result. Its own allocator throws for an impossible size,
            // and that exception passes through this frame to where the runtime turns it into a status.
            let theirs = default_allocator();
            // SAFETY: the default allocator lives for ever and has this function.
            unsafe { std::mem::transmute::<Option<Declared>, Throwing>((*theirs).Alloc)(theirs, 1 << 62) }
        }
    }
}

unsafe extern "system" fn free(_: *mut sys::OrtAllocator, start: *mut c_void) {
    if !start.is_null() {
        // SAFETY: `allocate` put the block there, and the runtime frees once.
        drop(unsafe { start.cast::<Block>().sub(1).read() });
    }
}

unsafe extern "system" fn info(allocator: *const sys::OrtAllocator) -> *const sys::OrtMemoryInfo {
    // SAFETY: the interface is the first field of an `Allocator`.
    unsafe { (*allocator.cast::<Allocator>()).memory }
}
