//! DLLs, and where Python keeps those of its packages.

use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use libloading::os::windows::{LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR, LOAD_LIBRARY_SEARCH_SYSTEM32, Library};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleFileNameW,
    GetModuleHandleExW,
};

/// TensorFlow's C library, as its wheel names it and as its C distribution does.
pub(crate) const TENSORFLOW_LIBRARIES: [&str; 2] = ["tensorflow_cc.2.dll", "tensorflow.dll"];
pub(crate) const PYTHON_PROGRAM: &str = "python.exe";
/// What to add to the loader's message when an engine's library does not load.
pub(crate) const LIBRARY_ADVICE: &str = "; it needs the newest Microsoft Visual C++ Redistributable, and if the \
    host has loaded an older msvcp140.dll of its own, as some JDKs do, update the host or set \"isolated\"";

/// The `site-packages` folders of the Python that is installed under `prefix`.
pub(crate) fn package_folders(prefix: &Path) -> Vec<PathBuf> {
    vec![prefix.join("Lib").join("site-packages")]
}

/// Loads exactly that file. The DLLs that it needs come from its own folder or from Windows', and never from the
/// working directory or `PATH`.
///
/// # Safety
/// It runs the library's initialisers.
pub(crate) unsafe fn open_library(path: &Path) -> Result<libloading::Library, libloading::Error> {
    let path = std::path::absolute(path).unwrap_or(path.into());
    // SAFETY: the caller's promise.
    unsafe {
        Library::load_with_flags(&path, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_SYSTEM32)
    }
    .map(Into::into)
}

/// The DLL or program that holds this code. It is pinned, so that `FreeLibrary` cannot unload it under our threads.
pub(super) fn pin_own_file() -> Option<PathBuf> {
    const LONGEST_PATH: usize = 1 << 15;
    let (mut module, mut name) = (std::ptr::null_mut(), vec![0; LONGEST_PATH]);
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: both calls only write their results, within the sizes given.
    let length = unsafe {
        super::check(GetModuleHandleExW(flags, pin_own_file as *const u16, &mut module)).ok()?;
        GetModuleFileNameW(module, name.as_mut_ptr(), LONGEST_PATH as u32)
    };
    Some(OsString::from_wide(&name[..length as usize]).into())
}

/// A temporary file that holds the library in `bytes`. It stays, because a loaded DLL cannot be removed.
pub(crate) fn library_from_bytes(bytes: &[u8]) -> io::Result<PathBuf> {
    let path = super::private_temp_dir()?.keep().join("operators.dll");
    std::fs::write(&path, bytes).map(|()| path)
}
