//! Reading and writing whole files, with errors that name the file.

mod model_reader;
mod open_file;

use std::io::Write;
use std::path::Path;

use bytes::Bytes;
pub(crate) use model_reader::ModelReader;
pub(crate) use open_file::OpenFile;

use crate::error::{Error, Result};
use crate::sys;

/// A private copy of a file. It is read rather than mapped, so later changes to the file do not reach it.
pub(crate) fn read(path: &Path) -> Result<Bytes> {
    OpenFile::open(path)?.read()
}

/// The folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Replaces `path` with `bytes`, or leaves it as it was.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = sys::temp_file_in(folder_of(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause| Error::io("write", path, &cause))
}
