//! What the standard library has no portable call for, on files.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use tempfile::TempDir;
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_DELETE_ON_CLOSE,
    GetFileInformationByHandle,
};

/// What stands between the paths in a variable such as `PATH`.
pub const PATH_LIST_SEPARATOR: char = ';';

/// An element of a path as the system's C functions take it.
pub(crate) type PathUnit = u16;

/// Tells a file from one that has replaced it under the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId([u32; 3]);

impl FileId {
    pub fn of(file: &File) -> io::Result<(Self, Metadata)> {
        let mut found = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the handle is open. A pipe has no identity, and leaves the zeros.
        unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut found) };
        Ok((Self([found.dwVolumeSerialNumber, found.nFileIndexHigh, found.nFileIndexLow]), file.metadata()?))
    }

    /// That of the file that `path` leads to now.
    pub fn at(path: &Path) -> io::Result<(Self, Metadata)> {
        // Without any access, the open conflicts with no other program's.
        Self::of(&File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?)
    }
}

/// A path from a C caller, which is UTF-8 whatever the code page.
pub fn path_from_bytes(bytes: &[u8]) -> Result<&Path, std::str::Utf8Error> {
    std::str::from_utf8(bytes).map(Path::new)
}

pub(crate) fn path_units(path: &Path) -> Vec<PathUnit> {
    path.as_os_str().encode_wide().collect()
}

pub(crate) fn file_size_limit() -> u64 {
    u64::MAX
}

/// Fills `buffer` from `offset`. Several threads may do so on one file at once.
pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: usize) -> io::Result<()> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.seek_read(&mut buffer[filled..], (offset + filled) as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => filled += count,
        }
    }
    Ok(())
}

/// A temporary folder that other users cannot read, because each user has a folder of these.
pub(crate) fn private_temp_dir() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("ferrule-").tempdir()
}

/// An empty file that Windows keeps in memory while it can, and removes when its last handle closes.
pub(crate) fn shared_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// Swaps two folders. Windows cannot do so in one step, so for a moment `second` is missing.
pub(crate) fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    let aside = first.with_added_extension("old");
    fs::rename(second, &aside)?;
    fs::rename(first, second).inspect_err(|_| _ = fs::rename(&aside, second))?;
    fs::rename(aside, first)
}

/// Locks a folder until the file is dropped or the process ends. `None` if it is locked, or cannot be.
pub(crate) fn lock_folder(folder: &Path) -> Option<File> {
    // The lock lies beside the folder, because Windows cannot rename a folder in which a file is open.
    let mut options = File::options();
    options.write(true).create(true).share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    options.open(folder.with_added_extension("lock")).ok()
}
