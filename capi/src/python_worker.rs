//! The one export that is not in the header.

use std::ffi::c_char;

/// Makes the calling Python interpreter the worker of a session. Only Ferrule's own start-up script calls it.
///
/// cbindgen:ignore
#[unsafe(no_mangle)]
unsafe extern "C" fn ferrule_python_worker(host_version: *const c_char, host_id: u32) -> *const c_char {
    unsafe { python_worker_main(host_version, host_id) }
}

/// For the JNI library, which hides this library's exports and so needs one of its own.
#[doc(hidden)]
pub use ferrule_core::internal::python_worker_main;
