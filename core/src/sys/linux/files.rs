//! What the standard library has no portable call for, on files.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags};
use tempfile::{NamedTempFile, TempDir};

/// Tells a file from one that has replaced it under the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId(u64, u64);

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }
}

/// A path from a C caller, which need not be UTF-8.
pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Fills `buffer` from `offset`. Several threads may do so on one file at once.
pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: usize) -> io::Result<()> {
    file.read_exact_at(buffer, offset as u64)
}

/// A temporary file with the permissions of an ordinary one, because it is to be renamed into place.
pub fn temp_file_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

/// A temporary folder that other users cannot read.
pub(crate) fn private_temp_dir() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("ferrule-").permissions(Permissions::from_mode(0o700)).tempdir()
}

/// Swaps two files or folders in one step.
pub(crate) fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE)?)
}
