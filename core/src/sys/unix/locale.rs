//! Locales.

use std::ffi::CString;
use std::ptr;

/// The locale that ONNX Runtime uses for a model that names none.
pub(crate) const DEFAULT_LOCALE: &str = "en_US.UTF-8";
/// A locale that has the case of all Unicode letters, and that nearly every system of this kind has.
pub(crate) const UNICODE_LOCALE: &str = if cfg!(target_os = "macos") { DEFAULT_LOCALE } else { "C.UTF-8" };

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
