//! Making a session in ONNX Runtime. The cache, a saved copy and a trace are optional: if one of them cannot be
//! written, the load logs a warning and goes on without it.

use std::path::Path;

use ort::sys;

use super::api::Owned;
use super::cache;
use super::output_file::OutputFile;
use super::runtime::Runtime;
use super::settings::Settings;
use crate::engine::libraries::Library;
use crate::error::{Error, Result, error};
use crate::format::{OnnxCode, onnx};
use crate::options::SessionConfig;
use crate::sys::without_file_size_signal;
use crate::{Status, log};

type Session = Owned<sys::OrtSession>;

/// All that one load needs.
pub(super) struct Load<'a> {
    pub runtime: &'a Runtime,
    pub code: &'a OnnxCode,
    pub config: &'a SessionConfig,
    pub libraries: &'a [Library],
}

impl Load<'_> {
    pub fn settings(&self) -> Result<Settings> {
        Settings::new(self.runtime, self.config, self.libraries)
    }

    pub fn warn(&self, message: String) {
        log::warn(self.config.log_threshold, message);
    }

    /// The session and, if it is to be profiled, the file of its trace or why there can be none.
    pub fn session(&self, settings: &Settings) -> Result<(Session, Option<Result<OutputFile>>)> {
        let trace = self.config.profile.as_deref().map(OutputFile::new);
        let trace_path = match &trace {
            Some(Ok(trace)) => Some(trace.draft_path()),
            Some(Err(error)) => {
                self.warn(format!("option \"profile\": {error}; the model runs without a trace"));
                None
            }
            None => None,
        };
        let profile = |settings: &Settings| trace_path.iter().try_for_each(|path| settings.profile(path));
        profile(settings)?;
        let plain = || settings.load(self.runtime, self.code);
        let session =
            without_file_size_signal(|| match (self.cache_dir(settings), &self.config.save_optimized) {
                (Some(folder), _) => {
                    cache::load(self, folder).or_else(|cause| self.without("cache_dir", &cause, plain))
                }
                (_, Some(target)) => self
                    .load_and_save(target, profile)
                    .or_else(|cause| self.without("save_optimized", &cause, plain)),
                _ => plain(),
            });
        let session = session.map_err(|cause| match cause.status() {
            Status::Engine | Status::SpecMismatch => {
                error!(BadModel, "ONNX Runtime cannot load the model: {cause}")
            }
            _ => cause,
        })?;
        Ok((session, trace))
    }

    /// Loads again without the option `key`. If that works, the option was why the first load failed.
    fn without(&self, key: &str, cause: &Error, plain: impl Fn() -> Result<Session>) -> Result<Session> {
        plain().inspect(|_| self.warn(format!("option \"{key}\": {cause}; the model is loaded without it")))
    }

    fn cache_dir(&self, settings: &Settings) -> Option<&Path> {
        let config = self.config;
        let folder = config.cache_dir.as_deref()?;
        let writes_files = config.save_optimized.is_some() || config.profile.is_some();
        if !settings.is_cpu_only() || writes_files || onnx::is_ort_format(&self.code.model) {
            self.warn(
                "cache_dir is not used with another provider, save_optimized, profile or an .ort model"
                    .into(),
            );
            return None;
        }
        Some(folder)
    }

    fn load_and_save(&self, target: &Path, profile: impl Fn(&Settings) -> Result<()>) -> Result<Session> {
        let (saved, settings) = (OutputFile::new(target)?, self.settings()?);
        profile(&settings)?;
        settings.save_optimized(&saved.draft_path())?;
        let session = settings.load(self.runtime, self.code).map_err(|cause| saved.write_error(cause))?;
        saved.publish_model().map(|()| session)
    }
}
