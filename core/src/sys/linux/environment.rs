//! Environment variables and locales.

use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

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

/// Whether a locale such as `en_US.UTF-8` is installed.
pub(crate) fn has_locale(name: &[u8]) -> bool {
    let Ok(name) = CString::new(name) else { return false };
    // SAFETY: the name is a C string, and only a locale that was made is freed.
    unsafe {
        let locale = libc::newlocale(libc::LC_ALL_MASK, name.as_ptr(), ptr::null_mut());
        if !locale.is_null() {
            libc::freelocale(locale);
        }
        !locale.is_null()
    }
}
