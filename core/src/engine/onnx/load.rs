//! Making a session in the runtime, with the files that options ask for along the way.

use std::path::{Path, PathBuf};

use ort::sys;

use super::api::{Owned, default_allocator, fetch, take_text};
use super::cache;
use super::runtime::Runtime;
use super::settings::Settings;
use crate::engine::libraries::Library;
use crate::error::{Error, Result, error};
use crate::format::OnnxCode;
use crate::options::SessionConfig;
use crate::{Status, files};

/// A file that the runtime writes under a name of its choosing, and that appears at `target` only when whole.
pub(super) struct Draft {
    folder: tempfile::TempDir,
    target: PathBuf,
}

impl Draft {
    fn for_option(key: &str, target: Option<&Path>) -> Result<Option<Self>> {
        let Some(target) = target else { return Ok(None) };
        let failed = |cause| Error::io("write", target, &cause).in_option(key);
        let folder = tempfile::Builder::new()
            .prefix(".ferrule")
            .tempdir_in(files::folder_of(target))
            .map_err(failed)?;
        Ok(Some(Self { folder, target: target.into() }))
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join(self.target.file_name().unwrap_or("draft".as_ref()))
    }

    fn publish(self, written: &Path) -> Result<()> {
        std::fs::rename(written, &self.target).map_err(|cause| Error::io("write", &self.target, &cause))
    }

    /// Moves the draft into place, after any file that was written beside it, such as external weights.
    fn publish_all(self) -> Result<()> {
        let main = self.path();
        for entry in std::fs::read_dir(self.folder.path())
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path() != main)
        {
            let target = self.target.with_file_name(entry.file_name());
            std::fs::rename(entry.path(), &target).map_err(|cause| Error::io("write", &target, &cause))?;
        }
        self.publish(&main)
    }

    pub fn publish_trace(self, session: &Owned<sys::OrtSession>) -> Result<()> {
        // SAFETY: the session is live, and the name comes from the default allocator.
        let written = unsafe { take_text(fetch!(SessionEndProfiling(session.0, default_allocator()))?) };
        self.publish(Path::new(&written))
    }
}

/// The session, and the draft of its trace if it is being profiled.
pub(super) fn session(
    runtime: &Runtime,
    settings: &Settings,
    code: &OnnxCode,
    config: &SessionConfig,
    libraries: &[Library],
) -> Result<(Owned<sys::OrtSession>, Option<Draft>)> {
    let (saved, trace) = (
        Draft::for_option("save_optimized", config.save_optimized.as_deref())?,
        Draft::for_option("profile", config.profile.as_deref())?,
    );
    saved.iter().try_for_each(|draft| settings.save_optimized(&draft.path()))?;
    trace.iter().try_for_each(|draft| settings.profile(&draft.path()))?;
    let cache_dir = config.cache_dir.as_ref().filter(|_| {
        let applies = settings.is_cpu_only()
            && saved.is_none()
            && trace.is_none()
            && code.model.get(4..8) != Some(b"ORTM");
        if !applies {
            let reason =
                "cache_dir is not used with another provider, save_optimized, profile or an .ort model";
            crate::log::warn(config.log_threshold, reason.into());
        }
        applies
    });
    let session = match cache_dir {
        Some(folder) => cache::load(runtime, code, config, libraries, folder),
        None => settings.load(runtime, code),
    };
    let session = session.map_err(|cause| match cause.status() {
        Status::Engine | Status::SpecMismatch => {
            error!(BadModel, "ONNX Runtime cannot load the model: {cause}")
        }
        _ => cause,
    })?;
    saved.map(Draft::publish_all).transpose()?;
    Ok((session, trace))
}
