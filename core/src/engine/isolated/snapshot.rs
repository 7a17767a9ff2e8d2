//! All that a worker loads, as it was when the session opened, so that every worker serves the same model.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use twox_hash::XxHash3_128;

use super::client::Failure;
use super::wire::{Entries, Request};
use crate::error::{Result, error};
use crate::files;
use crate::format::Code;
use crate::options::{SessionConfig, process};

pub(super) struct Snapshot {
    code: Code,
    config: SessionConfig,
    process_options: Entries,
    libraries: Vec<Library>,
    /// Whether the `profile` trace has been written, after which a new worker must not overwrite it.
    has_written_trace: AtomicBool,
}

/// A native library that an option names. A worker loads it from its path while the file is unchanged, because
/// the libraries that it needs are often found relative to that.
struct Library {
    path: PathBuf,
    checksum: u128,
    /// For custom operators, a copy to load if the file changes. A plugin is many files, and is not copied.
    copy: Option<Bytes>,
}

impl Library {
    /// `None` if it cannot be read, which the first worker will report.
    fn read(path: &Path, keep_copy: bool) -> Option<Self> {
        // Reading anything but a regular file could wait for ever.
        let contents = path.is_file().then(|| std::fs::read(path))?.ok()?;
        let checksum = XxHash3_128::oneshot(&contents);
        Some(Self { path: path.into(), checksum, copy: keep_copy.then(|| contents.into()) })
    }

    fn is_unchanged(&self) -> bool {
        Self::read(&self.path, false).is_some_and(|now| now.checksum == self.checksum)
    }
}

impl Snapshot {
    pub fn new(code: &Code, config: &SessionConfig) -> Self {
        // A Python worker has no use for the process options, and would load ONNX Runtime for their plugins.
        let (process_plugins, process_options) = match code {
            Code::Python(_) => Default::default(),
            _ => (process::current().plugins, process::entries_for_worker()),
        };
        let plugins = config.plugins.iter().chain(&process_plugins).map(|path| Library::read(path, false));
        let operators = config.custom_ops.iter().map(|path| Library::read(path, true));
        Self {
            code: code.clone(),
            config: config.clone(),
            process_options,
            libraries: plugins.chain(operators).flatten().collect(),
            has_written_trace: false.into(),
        }
    }

    pub fn note_trace_written(&self) {
        self.has_written_trace.store(true, Ordering::Relaxed);
    }

    /// Calls `load` with the request for the session's first worker.
    pub fn load_first<T>(&self, load: impl FnOnce(&Request) -> Result<T, Failure>) -> Result<T> {
        let loaded = load(&self.request(self.code.clone(), self.config.clone()))?;
        check_unchanged(&self.libraries).map(|()| loaded)
    }

    /// Calls `load` with the request for a later worker.
    pub fn load_again<T>(&self, load: impl FnOnce(&Request) -> Result<T, Failure>) -> Result<T, Failure> {
        let (mut code, mut config) = (self.code.clone(), self.restart_config());
        let (from_path, changed): (Vec<_>, Vec<_>) =
            self.libraries.iter().partition(|library| library.is_unchanged());
        for Library { path, copy, .. } in changed {
            let Some(copy) = copy else {
                let shown = path.display();
                let error =
                    error!(Io, "the plugin \"{shown}\" was changed or removed; open the session again");
                return Err(error.with_file(path).into());
            };
            config.custom_ops.retain(|other| other != path);
            let carried = (path.display().to_string(), copy.clone());
            match &mut code {
                Code::Onnx(code) => code.libraries.push(carried),
                Code::TensorFlow(code) => code.libraries.push(carried),
                Code::Python(code) => code.libraries.push(carried),
                Code::SpecsOnly(_) => {}
            }
        }
        let loaded = load(&self.request(code, config));
        check_unchanged(from_path).map_err(Failure::Retryable).and(loaded)
    }

    /// The options without the files that were already written, and without the folders that have gone.
    fn restart_config(&self) -> SessionConfig {
        let mut config = self.config.clone();
        // A load that saves the model or profiles does not use the cache, so a restart does not start to.
        let used_cache = config.save_optimized.take().is_none() && config.profile.is_none();
        config.cache_dir.take_if(|folder| !used_cache || !folder.is_dir());
        let has_written_trace = self.has_written_trace.load(Ordering::Relaxed);
        config.profile.take_if(|trace| has_written_trace || !files::folder_of(trace).is_dir());
        config
    }

    fn request(&self, code: Code, config: SessionConfig) -> Request {
        Request::Load { code, session: Box::new(config), process: self.process_options.clone() }
    }
}

/// A worker may have loaded either version of a library that changed during its load.
fn check_unchanged<'a>(libraries: impl IntoIterator<Item = &'a Library>) -> Result<()> {
    let changed = libraries.into_iter().find(|library| !library.is_unchanged());
    changed.map_or(Ok(()), |library| Err(files::changed(&library.path)))
}
