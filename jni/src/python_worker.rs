//! The export by which a Python worker starts, since the jar holds no other library with the core in it.

use std::ffi::c_char;

#[unsafe(no_mangle)]
unsafe extern "C" fn ferrule_jni_python_worker(host_version: *const c_char, host_id: u32) -> *const c_char {
    // SAFETY: only Ferrule's own start-up script calls this.
    unsafe { ferrule::python_worker_main(host_version, host_id) }
}
