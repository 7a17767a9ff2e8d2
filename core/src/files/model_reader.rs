//! Reading all the files of one load, so that they belong to one version of the model.
//!
//! The model's folder is resolved once, so swapping a link such as `current` does not disturb a load. Every
//! other kind of change is noticed, and fails the load.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::open_file::{Version, changed};
use super::{OpenFile, folder_of};
use crate::error::{Error, Result};
use crate::options::FileOption;

#[derive(Default)]
pub(crate) struct ModelReader {
    /// The model's folder as the caller named it, and with its links resolved.
    folder: Option<(PathBuf, PathBuf)>,
    opened: RefCell<Vec<(PathBuf, Version)>>,
}

impl ModelReader {
    /// A reader for the model at `path`, which is a file or a folder, and the path to read it from.
    pub fn for_path(path: &Path) -> Result<(Self, PathBuf)> {
        let failed = |cause| Error::io("read", path, &cause);
        // A link to a single file stays, because its side files lie beside the link.
        let name = path.file_name().filter(|_| !path.is_dir());
        let folder = if name.is_some() { folder_of(path) } else { path };
        let resolved = path.metadata().and_then(|_| dunce::canonicalize(folder)).map_err(failed)?;
        let model = name.map_or(resolved.clone(), |name| resolved.join(name));
        let folder = Some((std::path::absolute(folder).map_err(failed)?, resolved));
        Ok((Self { folder, ..Self::default() }, model))
    }

    pub fn open(&self, path: &Path) -> Result<OpenFile> {
        let file = OpenFile::open(path)?;
        let path = std::path::absolute(path).map_err(|cause| Error::io("read", path, &cause))?;
        self.opened.borrow_mut().push((path, file.version));
        Ok(file)
    }

    pub fn read(&self, path: &Path) -> Result<Bytes> {
        self.open(path)?.read()
    }

    pub fn read_option(&self, option: &FileOption) -> Result<Bytes> {
        match option {
            FileOption::Path(path) => self.read(path),
            FileOption::Bytes(bytes) => Ok(bytes.clone()),
        }
    }

    /// Call this when all files are read. It fails if a file was replaced while others were still being read.
    pub fn check_one_version(&self) -> Result<()> {
        if self.paths().len() < 2 {
            return Ok(());
        }
        let opened = self.opened.borrow();
        if let Some((path, _)) = opened.iter().find(|(path, version)| Version::at(path) != Some(*version)) {
            return Err(changed(path));
        }
        // A path from an option may run through the same link as the model's, and be resolved later.
        match &self.folder {
            Some((named, resolved))
                if opened.iter().any(|(path, _)| !path.starts_with(resolved))
                    && dunce::canonicalize(named).ok().as_ref() != Some(resolved) =>
            {
                Err(changed(named))
            }
            _ => Ok(()),
        }
    }

    /// Call this at the end of the load. It fails if a file was written in place since it was opened: a writer
    /// may have paused halfway through the file while it was read.
    pub fn check_not_rewritten(&self) -> Result<()> {
        let is_rewritten = |(path, version): &&(PathBuf, Version)| {
            Version::at(path).is_some_and(|now| now.id == version.id && now != *version)
        };
        self.opened.borrow().iter().find(is_rewritten).map_or(Ok(()), |(path, _)| Err(changed(path)))
    }

    /// The absolute paths of the files that were opened, in that order.
    pub fn paths(&self) -> Vec<PathBuf> {
        let (opened, mut seen) = (self.opened.borrow(), HashSet::new());
        opened.iter().map(|(path, _)| path).filter(|path| seen.insert(*path)).cloned().collect()
    }
}
