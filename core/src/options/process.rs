//! The options of the whole process: where they are kept, and their parsed form.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{LogThreshold, Options, Scope};
use crate::error::Result;
use crate::sys::GlobalMutex;

static OPTIONS: GlobalMutex<Options> = GlobalMutex::new(Options::new(Scope::Process));

/// The option table says what each field means.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ProcessConfig {
    pub log_threshold: LogThreshold,
    pub shared_pool_threads: Option<usize>,
    pub arena_limit: Option<usize>,
    pub plugins: Vec<PathBuf>,
    pub tensorflow: Option<PathBuf>,
    pub python: Option<PathBuf>,
}

impl ProcessConfig {
    fn parse(options: &Options) -> Self {
        Self {
            log_threshold: options.log_threshold().unwrap_or(LogThreshold::Off),
            shared_pool_threads: options.nonzero("shared_pool_threads"),
            arena_limit: options.nonzero("arena_limit"),
            plugins: options.paths("plugins"),
            tensorflow: options.path("tensorflow"),
            python: options.path("python"),
        }
    }
}

pub(crate) fn current() -> ProcessConfig {
    ProcessConfig::parse(&OPTIONS.lock())
}

/// The keys and values that a worker is to set. It has one session, and so no use for a shared pool.
pub(crate) fn entries_for_worker() -> Vec<(String, String)> {
    let options = OPTIONS.lock();
    let entries = options.entries().filter(|(key, _)| *key != "shared_pool_threads");
    entries.map(|(key, value)| (key.into(), value)).collect()
}

/// Sets a key, if `apply` accepts the change from the first config to the second.
pub(crate) fn set(
    key: &str,
    text: &str,
    apply: impl FnOnce(&ProcessConfig, &ProcessConfig) -> Result<()>,
) -> Result<()> {
    let mut change = Options::new(Scope::Process).with(key, text)?;
    // TensorFlow may be given by a bare file name, for the system's loader to find.
    let path = std::path::Path::new(text);
    if key != "tensorflow" || path.exists() || path.components().count() > 1 {
        change = change.with_absolute_paths();
    }
    let mut changed = OPTIONS.lock().clone();
    let before = ProcessConfig::parse(&changed);
    changed.values.extend(change.values.clone());
    apply(&before, &ProcessConfig::parse(&changed))?;
    OPTIONS.lock().values.extend(change.values);
    Ok(())
}
