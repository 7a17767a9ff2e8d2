//! Memory that a host and its worker both map. It has no name in the file system, so nothing can be left behind.

use std::fs::File;
use std::io;

use memmap2::{MmapMut, MmapOptions};

const SMALLEST_SIZE: usize = 64 << 10;

/// Either process may grow it, and neither shrinks it.
pub(crate) struct SharedMemory {
    pub(super) file: File,
    mapping: Option<MmapMut>,
}

impl SharedMemory {
    pub fn new() -> io::Result<Self> {
        super::shared_file().map(Self::from_file)
    }

    pub(super) fn from_file(file: File) -> Self {
        Self { file, mapping: None }
    }

    /// How many bytes this process has mapped.
    pub fn size(&self) -> usize {
        self.mapping.as_ref().map_or(0, |mapping| mapping.len())
    }

    /// The first `size` bytes, which the peer has written.
    pub fn read(&mut self, size: usize) -> io::Result<&[u8]> {
        if size > self.size() {
            self.map_whole_file()?;
        }
        self.mapping.as_deref().unwrap_or_default().get(..size).ok_or(io::ErrorKind::InvalidData.into())
    }

    /// The first `size` bytes, to write to. It fails with `FileTooLarge` if a limit of the process forbids so many.
    pub fn reserve(&mut self, size: usize) -> io::Result<&mut [u8]> {
        if size > self.size() {
            if self.file.metadata()?.len() < size as u64 {
                self.grow(size)?;
            }
            self.map_whole_file()?;
        }
        Ok(&mut self.mapping.as_deref_mut().unwrap_or_default()[..size])
    }

    fn grow(&self, size: usize) -> io::Result<()> {
        // Unix counts this memory as a file, and answers growth past the limit with SIGXFSZ, which kills.
        let limit = super::file_size_limit();
        if size as u64 > limit {
            let cause = format!(
                "shared memory counts as a file, and this process's files are limited to {limit} bytes; \
                 raise the limit (ulimit -f)"
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        let with_headroom = size.saturating_add(size / 4).max(SMALLEST_SIZE);
        self.file.set_len(limit.min(with_headroom as u64))
    }

    fn map_whole_file(&mut self) -> io::Result<()> {
        // SAFETY: only the two processes have the file, it never shrinks, and they take turns with its contents.
        self.mapping = Some(unsafe { MmapOptions::new().map_mut(&self.file) }?);
        Ok(())
    }
}
