//! Whole-file reads and atomic writes, with errors that name the file.

use std::fs::{File, Metadata};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::arena::Block;
use crate::error::{Error, Result, bail};

/// A private copy of a file. It is read rather than mapped, so later changes to the file do not reach it.
pub(crate) fn read(path: &Path) -> Result<Bytes> {
    OpenFile::open(path)?.read()
}

/// A file that is held open, so that it can be read again whatever happens to its name.
pub(crate) struct OpenFile {
    file: File,
    path: PathBuf,
    opened: Metadata,
}

impl OpenFile {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            File::open(path).and_then(|file| Ok(Self { opened: file.metadata()?, file, path: path.into() }))
        };
        open().map_err(|cause| Error::io("read", path, &cause))
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Its size when it was opened.
    pub fn size(&self) -> usize {
        self.opened.len() as usize
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A path by which a library can open this very file.
    pub fn alias(&self) -> PathBuf {
        crate::sys::path_of_descriptor(&self.file)
    }

    /// Fails if the file was written since it was opened, because two readings of it may then differ.
    pub fn check_unchanged(&self) -> Result<()> {
        let stamp = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
        if self.file.metadata().is_ok_and(|now| stamp(&now) == stamp(&self.opened)) {
            return Ok(());
        }
        bail!(
            Io,
            "\"{}\" changed while it was loading; replace a model by renaming a finished file",
            self.path.display()
        )
    }

    fn read(&self) -> Result<Bytes> {
        struct Contents(Block, usize);
        impl AsRef<[u8]> for Contents {
            fn as_ref(&self) -> &[u8] {
                // SAFETY: `read_exact` filled this many bytes of the block.
                unsafe { std::slice::from_raw_parts(self.0.start().as_ptr(), self.1) }
            }
        }
        let (mut file, path, size) = (&self.file, &self.path, self.size());
        let failed = |cause| Error::io("read", path, &cause);
        if size < 1 << 20 {
            let mut bytes = Vec::new();
            return file.read_to_end(&mut bytes).map(|_| bytes.into()).map_err(failed);
        }
        // Arena blocks use huge pages, which makes reading a large model several times faster.
        let block = Block::new(size).map_err(|error| error.context(path.display()))?;
        // SAFETY: the block holds `size` bytes, and large blocks are mapped memory, so they are initialised.
        file.read_exact(unsafe { std::slice::from_raw_parts_mut(block.start().as_ptr(), size) })
            .map_err(failed)?;
        Ok(Bytes::from_owner(Contents(block, size)))
    }
}

/// The folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Replaces `path` with `bytes`, or leaves it as it was.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let permissions = std::fs::Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder_of(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause| Error::io("write", path, &cause))
}
