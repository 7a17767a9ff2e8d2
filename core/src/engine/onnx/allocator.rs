//! An `OrtAllocator` through which ONNX Runtime allocates from Ferrule's arena.

use std::ffi::c_void;

use ort::sys;

use super::api::default_allocator;
use crate::Error;
use crate::arena::Block;
use crate::sys::GlobalMutex;

/// The alignment that the runtime's kernels assume.
const ALIGNMENT: usize = 64;
/// The room before a tensor, for the [`Block`] that owns it and for aligning it.
const HEADER: usize = size_of::<Block>() + ALIGNMENT;
/// The room after a tensor, because vectorised kernels may read a little past its end.
const TRAILER: usize = 64;

/// An allocation function, which reports failure by throwing a C++ exception.
type Throwing = unsafe extern "system-unwind" fn(*mut sys::OrtAllocator, usize) -> *mut c_void;
/// The same function as `ort::sys` declares it, which does not allow unwinding.
type Declared = unsafe extern "system" fn(*mut sys::OrtAllocator, usize) -> *mut c_void;

#[repr(C)]
struct Allocator {
    interface: sys::OrtAllocator,
    memory: *const sys::OrtMemoryInfo,
}

static REFUSAL: GlobalMutex<Option<Error>> = GlobalMutex::new(None);

/// The error of the last allocation that failed. The runtime's own message does not give the cause.
pub(super) fn take_refusal() -> Option<Error> {
    REFUSAL.lock().take()
}

/// Makes an allocator that is never freed. `memory` must stay valid for as long.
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

/// This frame must hold nothing to drop. The runtime's exception then passes it without calling on our unwinder, which
/// may be another than the runtime's.
unsafe extern "system-unwind" fn allocate(_: *mut sys::OrtAllocator, size: usize) -> *mut c_void {
    match try_allocate(size) {
        Ok(start) => start,
        // The runtime does not check for null, and Rust cannot throw a C++ exception. So ask the runtime's own
        // allocator for an impossible size: its exception unwinds through this frame and becomes a status.
        // SAFETY: the default allocator lives for ever and has this function.
        Err(default) => unsafe {
            std::mem::transmute::<Option<Declared>, Throwing>((*default).Alloc)(default, 1 << 62)
        },
    }
}

/// Stores the [`Block`] just before the address that it returns, where [`free`] finds it. On failure it gives the
/// runtime's default allocator.
#[inline(never)]
fn try_allocate(size: usize) -> Result<*mut c_void, *mut sys::OrtAllocator> {
    if size == 0 {
        return Ok(std::ptr::null_mut());
    }
    match Block::new(size.saturating_add(HEADER + TRAILER)) {
        // SAFETY: `start` is at most `HEADER` bytes into the block, and has room for a `Block` before it.
        Ok(block) => unsafe {
            let start = block.start().as_ptr().map_addr(|address| (address + HEADER) & !(ALIGNMENT - 1));
            start.cast::<Block>().sub(1).write(block);
            Ok(start.cast())
        },
        Err(refusal) => {
            *REFUSAL.lock() = Some(refusal);
            Err(default_allocator())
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
