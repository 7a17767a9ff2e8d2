//! What the standard library has no portable call for, on files.

use std::ffi::{OsStr, c_char};
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags};
use rustix::process::{Resource, getrlimit};
use tempfile::TempDir;

/// What stands between the paths in a variable such as `PATH`.
pub const PATH_LIST_SEPARATOR: char = ':';

/// An element of a path as the system's C functions take it.
pub(crate) type PathUnit = c_char;

/// Tells a file from one that has replaced it under the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId(u64, u64);

impl FileId {
    pub fn of(file: &File) -> io::Result<(Self, Metadata)> {
        file.metadata().map(Self::with)
    }

    /// That of the file that `path` leads to now.
    pub fn at(path: &Path) -> io::Result<(Self, Metadata)> {
        path.metadata().map(Self::with)
    }

    fn with(metadata: Metadata) -> (Self, Metadata) {
        (Self(metadata.dev(), metadata.ino()), metadata)
    }
}

/// A path from a C caller, which need not be UTF-8.
pub fn path_from_bytes(bytes: &[u8]) -> Result<&Path, std::str::Utf8Error> {
    Ok(Path::new(OsStr::from_bytes(bytes)))
}

pub(crate) fn path_units(path: &Path) -> Vec<PathUnit> {
    bytemuck::cast_slice(path.as_os_str().as_bytes()).into()
}

/// How large this process may make a file.
pub(crate) fn file_size_limit() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// Fills `buffer` from `offset`. Several threads may do so on one file at once.
pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: usize) -> io::Result<()> {
    file.read_exact_at(buffer, offset as u64)
}

/// A temporary folder that other users cannot read.
pub(crate) fn private_temp_dir() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("ferrule-").permissions(Permissions::from_mode(0o700)).tempdir()
}

/// Swaps two files or folders in one step.
pub(crate) fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE)?)
}

/// Locks a folder until the file is dropped or the process ends. `None` if it is locked, or cannot be.
pub(crate) fn lock_folder(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|file| file.try_lock().is_ok())
}
