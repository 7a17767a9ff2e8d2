//! The libraries and programs that ship with Ferrule: their file names, and where they are.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The folder of the shared library or program that holds this code.
static OWN_FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// The file of the library `stem`, such as `libstem.so` or `stem.dll`.
pub(crate) fn library_name(stem: &str) -> String {
    format!("{DLL_PREFIX}{stem}{DLL_SUFFIX}")
}

pub(crate) fn program_name(stem: &str) -> String {
    format!("{stem}{EXE_SUFFIX}")
}

/// Called at load, because the loader's path may be relative to a working directory that later changes.
pub(super) fn remember_own_folder(own_file: Option<PathBuf>) {
    let file = own_file.and_then(|file| dunce::canonicalize(file).ok());
    _ = file.as_deref().and_then(Path::parent).map(|folder| OWN_FOLDER.set(folder.into()));
}

/// Where a file that ships with Ferrule is: beside this code, or in `../lib` for a program in `bin`. If this
/// code's own place is unknown, the path is one that does not exist, and never one in the working directory.
pub(crate) fn shipped_file(name: &str) -> PathBuf {
    let folder = OWN_FOLDER.get().map_or(Path::new("/nonexistent"), PathBuf::as_path);
    let (beside, in_lib) = (folder.join(name), folder.join("..").join("lib").join(name));
    if !beside.exists() && in_lib.exists() { in_lib } else { beside }
}
