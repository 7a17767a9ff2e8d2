//! A file that is held open, and whose reads fail if it is written meanwhile.

use std::fs::{File, Metadata};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use crate::arena::Block;
use crate::error::{Error, Result, error};
use crate::sys::{self, FileId};

/// File times move in ticks of up to 16 ms, so a write in the tick of the previous one leaves no trace. A file
/// is therefore read only once its time is this old.
const SETTLING_TIME: Duration = Duration::from_millis(20);

/// Tells one version of a file from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Version {
    pub id: FileId,
    size: u64,
    modified: Option<SystemTime>,
}

impl Version {
    fn new((id, metadata): (FileId, Metadata)) -> Self {
        // A pipe's time moves as it is filled.
        let modified = metadata.modified().ok().filter(|_| metadata.is_file());
        Self { id, size: metadata.len(), modified }
    }

    /// The version that `path` leads to now.
    pub fn at(path: &Path) -> Option<Self> {
        FileId::at(path).ok().map(Self::new)
    }
}

pub(crate) fn changed(path: &Path) -> Error {
    let shown = path.display();
    error!(
        Io,
        "\"{shown}\" changed while it was loading; load it again, and deploy by renaming a finished file, or a \
         link to a finished folder"
    )
    .with_file(path)
}

pub(crate) struct OpenFile {
    file: File,
    path: PathBuf,
    pub(super) version: Version,
}

impl OpenFile {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |cause| Error::io("read", path, &cause);
        let file = File::open(path).map_err(failed)?;
        let version = Version::new(FileId::of(&file).map_err(failed)?);
        if let Some(age) = version.modified.and_then(|time| time.elapsed().ok()) {
            std::thread::sleep(SETTLING_TIME.saturating_sub(age));
        }
        Ok(Self { file, path: path.into(), version })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Its size when it was opened; 0 for a pipe.
    pub fn size(&self) -> usize {
        self.version.size as usize
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether its path still leads to this file, and not to one that has replaced it.
    pub fn is_at_its_path(&self) -> bool {
        Version::at(&self.path).is_some_and(|now| now.id == self.version.id)
    }

    /// Fails if the file was written since it was opened, because what was read may be part old and part new.
    pub fn check_unchanged(&self) -> Result<()> {
        match FileId::of(&self.file).map(Version::new) {
            Ok(now) if now == self.version => Ok(()),
            _ => Err(changed(&self.path)),
        }
    }

    /// Its first 4 KiB, from which its format can be told. Empty for a pipe.
    pub fn head(&self) -> Result<Vec<u8>> {
        let mut head = vec![0; self.size().min(4096)];
        let read = sys::read_exact_at(&self.file, &mut head, 0);
        self.check_unchanged()?;
        read.map(|()| head).map_err(|cause| Error::io("read", &self.path, &cause))
    }

    pub fn read(&self) -> Result<Bytes> {
        let contents = self.read_unchecked();
        self.check_unchanged().and(contents)
    }

    fn read_unchecked(&self) -> Result<Bytes> {
        struct Contents(Block, usize);
        impl AsRef<[u8]> for Contents {
            fn as_ref(&self) -> &[u8] {
                // SAFETY: `read_exact_at` filled this many bytes of the block.
                unsafe { std::slice::from_raw_parts(self.0.start().as_ptr(), self.1) }
            }
        }
        let (mut file, path, size) = (&self.file, &self.path, self.size());
        let failed = |cause| Error::io("read", path, &cause);
        if size < 1 << 20 {
            // A pipe cannot seek. On Windows, `head` has moved the position of a file.
            _ = file.rewind();
            let mut bytes = Vec::new();
            return file.read_to_end(&mut bytes).map(|_| bytes.into()).map_err(failed);
        }
        // Arena blocks use huge pages, which makes reading a large model several times faster.
        let block = Block::new(size).map_err(|error| error.context(path.display()))?;
        // SAFETY: the block holds `size` bytes, and large blocks are mapped memory, so they are initialised.
        let buffer = unsafe { std::slice::from_raw_parts_mut(block.start().as_ptr(), size) };
        sys::read_exact_at(file, buffer, 0).map_err(failed)?;
        Ok(Bytes::from_owner(Contents(block, size)))
    }
}
