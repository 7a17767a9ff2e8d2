//! The files that ONNX Runtime writes for the options `save_optimized` and `profile`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use ort::sys;

use super::api::{Owned, default_allocator, fetch, take_text};
use crate::error::{Error, Result};
use crate::files::{Draft, folder_of};
use crate::sys::{read_exact_at, without_file_size_signal};

/// The runtime writes into a draft, and the file appears at `target` only when it is whole.
pub(super) struct OutputFile {
    draft: Draft,
    target: PathBuf,
}

impl OutputFile {
    pub fn new(target: &Path) -> Result<Self> {
        let draft = Draft::new_in(folder_of(target)).map_err(|cause| Error::io("write", target, &cause))?;
        Ok(Self { draft, target: target.into() })
    }

    /// The path to give the runtime.
    pub fn draft_path(&self) -> PathBuf {
        self.draft.path().join(self.target.file_name().unwrap_or("draft".as_ref()))
    }

    /// The error for a write that the runtime got wrong. It does not report the system's reason, such as a
    /// full disk, so that is found out here.
    pub fn write_error(&self, otherwise: impl ToString) -> Error {
        let cause = self.draft.find_write_error().unwrap_or_else(|| io::Error::other(otherwise.to_string()));
        Error::io("write", &self.target, &cause)
    }

    /// Moves a saved model into place, after any file that was written beside it, such as external weights.
    pub fn publish_model(self) -> Result<()> {
        let model = self.draft_path();
        let written = fs::read_dir(self.draft.path()).into_iter().flatten().flatten();
        for entry in written.filter(|entry| entry.path() != model) {
            publish(&entry.path(), &self.target.with_file_name(entry.file_name()))?;
        }
        publish(&model, &self.target)
    }

    /// Has the runtime write its trace, and moves that into place.
    pub fn publish_trace(self, session: &Owned<sys::OrtSession>) -> Result<()> {
        // SAFETY: the session is live, and the name comes from the default allocator.
        let end = || unsafe {
            fetch!(SessionEndProfiling(session.0, default_allocator())).map(|name| take_text(name))
        };
        let written = PathBuf::from(without_file_size_signal(end)?);
        if !is_whole_trace(&written).unwrap_or(false) {
            return Err(self.write_error("the trace is cut off"));
        }
        publish(&written, &self.target)
    }
}

fn publish(written: &Path, target: &Path) -> Result<()> {
    fs::rename(written, target).map_err(|cause| Error::io("write", target, &cause))
}

/// A trace is a JSON array whose closing bracket has a line to itself. The runtime ignores failed writes.
fn is_whole_trace(path: &Path) -> io::Result<bool> {
    let (file, mut end) = (File::open(path)?, [0; 4]);
    read_exact_at(&file, &mut end, (file.metadata()?.len() as usize).saturating_sub(4))?;
    Ok(end.trim_ascii_end().ends_with(b"\n]"))
}
