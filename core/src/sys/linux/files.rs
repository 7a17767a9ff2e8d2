//! What the standard library has no portable call for, on files.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags};
use tempfile::TempDir;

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

/// Does `write`, in which passing `ulimit -f` is an error. It would otherwise raise a signal that ends the host.
pub(crate) fn without_file_size_signal<T>(write: impl FnOnce() -> T) -> T {
    // SAFETY: the sets are initialised before use, and the thread's mask is put back.
    unsafe {
        let (mut signal, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut signal);
        libc::sigaddset(&mut signal, libc::SIGXFSZ);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signal, &mut before);
        let result = write();
        // Takes the signal, if it was raised, so that unblocking does not deliver it.
        libc::sigtimedwait(&signal, std::ptr::null_mut(), &std::mem::zeroed());
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}
