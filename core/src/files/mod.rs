//! Reading and writing whole files, with errors that name the file.

mod draft;
mod model_reader;
mod open_file;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use bytes::Bytes;
pub(crate) use draft::Draft;
pub(crate) use model_reader::ModelReader;
pub(crate) use open_file::{OpenFile, changed};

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

/// Whether `file` lies in `folder`; both have their links resolved. In a Hugging Face cache, the files of a
/// snapshot are links into `blobs` folders of its repository and of the whole cache, so those count as well.
pub(crate) fn is_within(folder: &Path, file: &Path) -> bool {
    let repository = folder.ancestors().find(|folder| folder.ends_with("snapshots")).and_then(Path::parent);
    let is_hub =
        |repository: &&Path| repository.file_name().is_some_and(|name| name.to_string_lossy().contains("--"));
    let cache = repository.filter(is_hub).and_then(Path::parent);
    file.starts_with(folder)
        || repository.into_iter().chain(cache).any(|root| file.starts_with(root.join("blobs")))
}

/// Creates a file that holds `bytes`.
pub(crate) fn write_new(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let mut file = File::create_new(path)?;
    sys::without_file_size_signal(|| file.write_all(bytes)).map(|()| file)
}

/// Replaces `path` with `bytes`, or leaves it as it was.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    stream_atomically(path, |append| append(bytes))
}

/// Replaces `path` with the pieces that `produce` appends, or leaves it as it was if either fails.
pub fn stream_atomically(
    path: &Path,
    produce: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
) -> Result<()> {
    let failed = |cause| Error::io("write", path, &cause);
    let draft = Draft::new_in(folder_of(path)).map_err(failed)?;
    let written = draft.path().join("file");
    let mut file = File::create_new(&written).map_err(failed)?;
    produce(&mut |bytes| sys::without_file_size_signal(|| file.write_all(bytes)).map_err(failed))?;
    file.sync_all().map_err(failed)?;
    drop(file);
    fs::rename(written, path).map_err(failed)
}
