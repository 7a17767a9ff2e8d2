//! Windows 10 and later.

mod files;
mod libraries;
mod memory;
mod runtime_library;
mod stream;
mod worker_process;

use std::io;
use std::time::Duration;

pub(crate) use files::{
    FileId, PathUnit, exchange, file_size_limit, lock_folder, path_units, private_temp_dir, read_exact_at,
    shared_file,
};
pub use files::{PATH_LIST_SEPARATOR, path_from_bytes};
pub(crate) use libraries::{
    LIBRARY_ADVICE, PYTHON_PROGRAM, TENSORFLOW_LIBRARIES, library_from_bytes, open_library, package_folders,
};
pub(crate) use memory::*;
pub(crate) use runtime_library::{DEFAULT_LOCALE, UNICODE_LOCALE, has_locale, set_environment};
pub(crate) use stream::Stream;
use windows_sys::Win32::System::SystemInformation::GetTickCount64;
pub(crate) use worker_process::{
    OUT_OF_DESCRIPTORS, WorkerProcess, become_worker, cpu_time_of_other_threads, exhausted_limit, exit_now,
    is_child_of, limit_memory,
};

/// Valgrind does not run on Windows, and AddressSanitizer is not told about the arena there.
pub(crate) mod memory_checker {
    pub(crate) fn red_zone() -> usize {
        0
    }
    pub(crate) fn allocated(_start: *mut u8, _size: usize, _capacity: usize, _zeroed: bool) {}
    pub(crate) fn freed(_start: *mut u8, _capacity: usize) {}
    pub(crate) fn idle(_start: *mut u8, _size: usize) {}
    pub(crate) fn unmapping(_start: *mut u8, _size: usize) {}
}

/// Windows sends no signals to threads.
pub(crate) fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    start()
}

pub(crate) use without_signals as without_file_size_signal;

/// A clock that moves only every few milliseconds, and costs a fraction of the exact one.
#[inline]
pub(crate) fn coarse_time() -> Duration {
    // SAFETY: it has no preconditions.
    Duration::from_millis(unsafe { GetTickCount64() })
}

/// The outcome of a function that returns `BOOL`.
fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The C runtime calls this when the library has been loaded, before any other of its code can run.
#[used]
#[unsafe(link_section = ".CRT$XCU")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        super::shipped_files::remember_own_folder(libraries::pin_own_file());
    }
    on_load
};
