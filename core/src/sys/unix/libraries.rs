//! Shared libraries, and where Python keeps those of its packages.

use std::ffi::{CStr, c_void};
use std::io;
use std::path::{Path, PathBuf};

use super::{path_from_bytes, private_temp_dir, without_file_size_signal};
use crate::sys::library_name;

/// TensorFlow's C library, as its wheel names it and as its C distribution does.
pub(crate) const TENSORFLOW_LIBRARIES: [&str; 2] = if cfg!(target_os = "macos") {
    ["libtensorflow_cc.2.dylib", "libtensorflow.2.dylib"]
} else {
    ["libtensorflow_cc.so.2", "libtensorflow.so.2"]
};
pub(crate) const PYTHON_PROGRAM: &str = "python3";
/// What to add to the loader's message when an engine's library does not load.
pub(crate) const LIBRARY_ADVICE: &str = "";

/// The `site-packages` folders of the Python that is installed under `prefix`.
pub(crate) fn package_folders(prefix: &Path) -> Vec<PathBuf> {
    let versions = prefix.join("lib").read_dir().into_iter().flatten().flatten();
    (versions.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3")))
        .flat_map(|entry| ["site-packages", "dist-packages"].map(|site| entry.path().join(site)))
        .collect()
}

/// # Safety
/// It runs the library's initialisers.
pub(crate) unsafe fn open_library(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: the caller's promise.
    unsafe { libloading::Library::new(path) }
}

/// The shared library or program that holds this code.
pub(super) fn own_file() -> Option<PathBuf> {
    // SAFETY: `dladdr` only writes its result, and each name is null or a C string that the loader keeps.
    unsafe {
        let object_at = |address: *const c_void| {
            let mut found: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut found) != 0).then_some(found)
        };
        let own = object_at(own_file as *const c_void)?;
        let name = own.dli_fname;
        // For a program, Linux's loader has only `argv[0]`, so take the path that it was started by.
        #[cfg(target_os = "linux")]
        let name = match object_at(libc::getauxval(libc::AT_ENTRY) as *const c_void) {
            Some(program) if program.dli_fbase == own.dli_fbase => libc::getauxval(libc::AT_EXECFN) as _,
            _ => name,
        };
        (!name.is_null()).then(|| path_from_bytes(CStr::from_ptr(name).to_bytes()).ok())?.map(Into::into)
    }
}

/// A temporary file that holds the library in `bytes`, and is never removed.
pub(crate) fn temporary_library(bytes: &[u8]) -> io::Result<PathBuf> {
    let path = private_temp_dir()?.keep().join(library_name("operators"));
    without_file_size_signal(|| std::fs::write(&path, bytes)).map(|()| path)
}
