//! The environment and the locales of the Universal C Runtime, which the engines share with Ferrule.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

/// The locale that ONNX Runtime uses for a model that names none.
pub(crate) const DEFAULT_LOCALE: &str = "en-US";
/// A locale that has the case of all Unicode letters.
pub(crate) const UNICODE_LOCALE: &str = DEFAULT_LOCALE;

unsafe extern "C" {
    fn _putenv(assignment: *const c_char) -> c_int;
    fn _create_locale(category: c_int, name: *const c_char) -> *mut c_void;
    fn _free_locale(locale: *mut c_void);
}

/// Sets `NAME=value` in the environment of the process, and in the C runtime's copy of it.
pub(crate) fn set_environment(assignment: &'static CStr) {
    // SAFETY: it is a C string, and the C runtime locks its environment.
    unsafe { _putenv(assignment.as_ptr()) };
}

/// Whether a locale such as `en-US` is installed.
pub(crate) fn has_locale(name: &[u8]) -> bool {
    let Ok(name) = CString::new(name) else { return false };
    // SAFETY: the name is a C string, and freeing null does nothing.
    unsafe {
        let locale = _create_locale(libc::LC_CTYPE, name.as_ptr());
        _free_locale(locale);
        !locale.is_null()
    }
}
