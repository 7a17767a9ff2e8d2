//! Hidden folders in which files are written before they are renamed into place.
//!
//! A process that is killed leaves its draft behind. Each draft is locked for as long as its owner lives, so a
//! later process can tell an abandoned one, and removes it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

use crate::sys;

const PREFIX: &str = ".ferrule-draft-";
/// An empty draft may be so new that its owner has not locked it yet.
const EMPTY_DRAFT_LIFE: Duration = Duration::from_secs(60);

/// It is removed when dropped, unless it was renamed.
pub(crate) struct Draft {
    folder: TempDir,
    _lock: Option<File>,
}

impl Draft {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        remove_abandoned_drafts(parent, PREFIX);
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        // Where the file system has no locks, no other process can take this one either.
        Ok(Self { _lock: sys::lock_folder(folder.path()), folder })
    }

    /// Removes the abandoned drafts of a `cache_dir`, in which Ferrule 0.1 named them otherwise.
    pub fn clean_cache(folder: &Path) {
        [PREFIX, ".draft"].iter().for_each(|prefix| remove_abandoned_drafts(folder, prefix));
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Why writing here fails, if it does. This is for a library that does not say, and it spoils the files.
    pub fn find_write_error(&self) -> Option<io::Error> {
        let files = fs::read_dir(self.path()).into_iter().flatten().flatten().map(|entry| entry.path());
        let append = |path| File::options().create(true).append(true).open(path)?.write_all(&[0; 64 << 10]);
        sys::without_file_size_signal(|| {
            files.chain([self.path().join("probe")]).find_map(|path| append(path).err())
        })
    }
}

fn remove_abandoned_drafts(parent: &Path, prefix: &str) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        // `tempfile` adds six random characters.
        if name.len() != prefix.len() + 6 || !name.as_encoded_bytes().starts_with(prefix.as_bytes()) {
            continue;
        }
        let age =
            entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        let has_files = fs::read_dir(&path).is_ok_and(|mut files| files.next().is_some());
        if (has_files || age > Some(EMPTY_DRAFT_LIFE)) && sys::lock_folder(&path).is_some() {
            _ = fs::remove_dir_all(&path);
        }
    }
}
