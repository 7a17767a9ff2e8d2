//! Shared libraries and programs: their file names, and where ours are.

use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::MemfdFlags;

use super::files::{path_from_bytes, private_temp_dir, without_file_size_signal};

pub(crate) const ONNX_RUNTIME_LIBRARY: &str = "libonnxruntime_ferrule.so";
pub(crate) const WORKER_PROGRAM: &str = "ferrule-worker";
/// TensorFlow's C library, as its wheel names it and as its C distribution does.
pub(crate) const TENSORFLOW_LIBRARIES: [&str; 2] = ["libtensorflow_cc.so.2", "libtensorflow.so.2"];

/// The folder of the shared library or program that holds this code.
static OWN_FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Called at load, because the loader's path may be relative to a working directory that later changes.
pub(super) fn remember_own_folder() {
    if cfg!(miri) {
        return;
    }
    let file = own_file().and_then(|file| file.canonicalize().ok());
    _ = file.as_deref().and_then(Path::parent).map(|folder| OWN_FOLDER.set(folder.into()));
}

fn own_file() -> Option<PathBuf> {
    // SAFETY: `dladdr` only writes its result, and each name is null or a C string that the loader keeps.
    unsafe {
        let object_at = |address: *const c_void| {
            let mut found: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut found) != 0).then_some(found)
        };
        let own = object_at(own_file as *const c_void)?;
        let program = object_at(libc::getauxval(libc::AT_ENTRY) as *const c_void);
        // For a program the loader has only `argv[0]`, so take the path that it was started by.
        let is_program = program.is_some_and(|program| program.dli_fbase == own.dli_fbase);
        let name = if is_program { libc::getauxval(libc::AT_EXECFN) as *const c_char } else { own.dli_fname };
        (!name.is_null()).then(|| path_from_bytes(CStr::from_ptr(name).to_bytes()).into())
    }
}

/// Where a file that ships with Ferrule is: beside this code, or in `../lib` for a program in `bin`. If this
/// code's own place is unknown, the path is one that does not exist, and never one in the working directory.
pub(crate) fn shipped_file(name: &str) -> PathBuf {
    let folder = OWN_FOLDER.get().map_or(Path::new("/nonexistent"), PathBuf::as_path);
    let (beside, in_lib) = (folder.join(name), folder.join("../lib").join(name));
    if !beside.exists() && in_lib.exists() { in_lib } else { beside }
}

/// A path from which the library in `bytes` can be loaded for as long as the process lives.
///
/// The copy is in memory, so it leaves nothing behind and loads even where temporary folders are mounted
/// `noexec`. Without `/proc` memory has no path, so the copy is a temporary file.
pub(crate) fn library_from_bytes(bytes: &[u8]) -> io::Result<PathBuf> {
    let mut file = File::from(rustix::fs::memfd_create("ferrule-library", MemfdFlags::CLOEXEC)?);
    let path = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    if path.exists() {
        without_file_size_signal(|| file.write_all(bytes))?;
        std::mem::forget(file);
        return Ok(path);
    }
    let path = private_temp_dir()?.keep().join("operators.so");
    without_file_size_signal(|| std::fs::write(&path, bytes)).map(|()| path)
}
