//! What Linux does better than POSIX can. `portable.rs` has the same items.

use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::time::{ClockId, clock_gettime};

use super::libraries::temporary_library;
use super::without_file_size_signal;

/// A clock that moves only every few milliseconds, and costs a fraction of the exact one.
#[inline]
pub(crate) fn coarse_time() -> Duration {
    let time = clock_gettime(ClockId::MonotonicCoarse);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// An empty file without a name. It is in memory, and cannot shrink.
pub(crate) fn shared_file() -> io::Result<File> {
    let descriptor = memfd_create("ferrule", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    fcntl_add_seals(&descriptor, SealFlags::SHRINK)?;
    Ok(descriptor.into())
}

/// A path from which the library in `bytes` can be loaded for as long as the process lives.
///
/// The copy is in memory, so it leaves nothing behind and loads even where temporary folders are mounted
/// `noexec`. Without `/proc` memory has no path, so the copy is a temporary file.
pub(crate) fn library_from_bytes(bytes: &[u8]) -> io::Result<PathBuf> {
    let mut file = File::from(memfd_create("ferrule-library", MemfdFlags::CLOEXEC)?);
    let path = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    if !path.exists() {
        return temporary_library(bytes);
    }
    without_file_size_signal(|| file.write_all(bytes))?;
    std::mem::forget(file);
    Ok(path)
}

/// Asks for transparent huge pages.
///
/// # Safety
/// The caller mapped the range.
pub(super) unsafe fn prefer_huge_pages(start: *mut c_void, size: usize) {
    // SAFETY: the advice changes no contents.
    _ = unsafe { rustix::mm::madvise(start, size, rustix::mm::Advice::LinuxHugepage) };
}

/// Closes all descriptors from `first` up in one call. False before Linux 5.9, which lacks it.
///
/// # Safety
/// Nothing owns them.
pub(super) unsafe fn close_all_from(first: i32) -> bool {
    // SAFETY: the caller's promise.
    unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) == 0 }
}

/// Sets `NAME=value` in the environment. `setenv` may free the array that a host thread's `getenv` is
/// walking, so this publishes a new array and leaves the old one as it is.
pub(crate) fn set_environment(assignment: &'static CStr) {
    unsafe extern "C" {
        static mut environ: *mut *const c_char;
    }
    let name = assignment.to_bytes().split_inclusive(|&byte| byte == b'=').next().unwrap_or_default();
    let mut entries = vec![assignment.as_ptr()];
    // SAFETY: `environ` is null or a null-terminated array of C strings, and the new array is leaked.
    unsafe {
        let variable = AtomicPtr::from_ptr(&raw mut environ);
        let mut entry = variable.load(Ordering::Acquire);
        while !entry.is_null() && !(*entry).is_null() {
            let text = CStr::from_ptr(*entry);
            if text == assignment {
                return;
            }
            if !text.to_bytes().starts_with(name) {
                entries.push(*entry);
            }
            entry = entry.add(1);
        }
        entries.push(ptr::null());
        variable.store(entries.leak().as_mut_ptr(), Ordering::Release);
    }
}
