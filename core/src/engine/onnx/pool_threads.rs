//! The callbacks by which ONNX Runtime's thread pools take their threads from a [`ThreadReserve`].

use std::ffi::c_void;
use std::thread::JoinHandle;

use ort::sys::{OrtCustomThreadHandle, OrtThreadWorkerFn};

use crate::engine::threads::ThreadReserve;

/// Gives null on failure.
///
/// # Safety
/// `reserve` is a [`ThreadReserve`] that nothing else is using.
pub(super) unsafe extern "C" fn create(
    reserve: *mut c_void,
    worker: OrtThreadWorkerFn,
    argument: *mut c_void,
) -> OrtCustomThreadHandle {
    let argument = argument.expose_provenance();
    // SAFETY: the caller's promise, and the runtime keeps `argument` valid for the new thread.
    let thread = unsafe {
        (*reserve.cast::<ThreadReserve>())
            .run(move || worker(std::ptr::with_exposed_provenance_mut(argument)))
    };
    thread.map_or(std::ptr::null(), |thread| Box::into_raw(Box::new(thread)).cast())
}

/// # Safety
/// `thread` came from [`create`], and is joined once.
pub(super) unsafe extern "C" fn join(thread: OrtCustomThreadHandle) {
    // SAFETY: the caller's promise.
    _ = unsafe { Box::from_raw(thread.cast_mut().cast::<JoinHandle<()>>()) }.join();
}
