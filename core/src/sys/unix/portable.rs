//! The items of `linux.rs`, with POSIX alone.

use std::ffi::{CStr, CString, c_void};
use std::fs::File;
use std::io;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub(crate) use super::libraries::temporary_library as library_from_bytes;

#[inline]
pub(crate) fn coarse_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default()
}

/// An empty file without a name. It is not from `shm_open`, because macOS cannot grow such memory.
pub(crate) fn shared_file() -> io::Result<File> {
    tempfile::tempfile()
}

pub(super) unsafe fn prefer_huge_pages(_start: *mut c_void, _size: usize) {}

pub(super) unsafe fn close_all_from(_first: i32) -> bool {
    false
}

/// Sets `NAME=value` in the environment.
pub(crate) fn set_environment(assignment: &'static CStr) {
    let parts = assignment.to_bytes().splitn(2, |&byte| byte == b'=').flat_map(CString::new);
    if let [name, value] = &parts.collect::<Vec<_>>()[..] {
        // SAFETY: both are C strings, and macOS locks the environment in `setenv` and in `getenv`.
        unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) };
    }
}
