//! Reusable run options.

use std::collections::HashMap;

use std::sync::{Arc, OnceLock, Weak};

use crate::options::RunConfig;
use crate::sync::Mutex;

use super::limits::Stop;
use crate::engine::RunSettings;
use crate::error::Result;
use crate::{Options, Scope, Status, files};

/// Settings that any number of runs may use at once, and a switch that terminates those runs.
/// A clone is the same object.
#[derive(Clone, Default)]
pub struct RunOptions(Arc<Inner>);

struct Inner {
    /// The keys as they were set. Setting one may read files, so this lock is apart from that of `state`.
    options: Mutex<Options>,
    state: Mutex<State>,
}

impl Default for Inner {
    fn default() -> Self {
        Self { options: Options::new(Scope::Run).into(), state: Mutex::default() }
    }
}

#[derive(Default)]
struct State {
    /// `None` while every key has its default.
    settings: Option<Arc<RunSettings>>,
    is_terminated: bool,
    runs: HashMap<u64, Weak<dyn Stop>>,
    serial: u64,
}

/// A run that `terminate` reaches, until this is dropped.
pub(super) struct Membership(RunOptions, u64);

impl Drop for Membership {
    fn drop(&mut self) {
        self.0.0.state.lock().runs.remove(&self.1);
    }
}

impl RunOptions {
    /// Options with every key at its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a key for the runs that start later; `terminate` also acts on those under way.
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        if key == RunConfig::TERMINATE {
            return RunConfig::parse_terminate(value).map(|terminate| self.terminate(terminate));
        }
        let mut options = self.0.options.lock();
        let changed = options.clone().with(key, value)?.with_absolute_paths();
        let config = RunConfig::parse(&changed);
        let adapters = match self.settings() {
            Some(before) if key != RunConfig::ADAPTERS => before.adapters.clone(),
            _ => config.adapters.iter().map(|path| files::read(path)).collect::<Result<_>>()?,
        };
        self.0.state.lock().settings =
            Some(Arc::new(RunSettings { config, adapters, prepared: OnceLock::new() }));
        *options = changed;
        Ok(())
    }

    /// The value of a key as text, or its default.
    pub fn get(&self, key: &str) -> Result<String> {
        match key {
            RunConfig::TERMINATE => Ok(self.0.state.lock().is_terminated.to_string()),
            _ => self.0.options.lock().get(key),
        }
    }

    /// With true, stops the runs that use these options, and refuses new ones until it is called with false.
    pub fn terminate(&self, terminate: bool) {
        let mut state = self.0.state.lock();
        state.is_terminated = terminate;
        let runs: Vec<_> = state.runs.values().filter(|_| terminate).filter_map(Weak::upgrade).collect();
        drop(state);
        runs.iter().for_each(|run| run.stop(Status::Cancelled));
    }

    pub(super) fn settings(&self) -> Option<Arc<RunSettings>> {
        self.0.state.lock().settings.clone()
    }

    pub(super) fn enrol(&self, run: Weak<dyn Stop>) -> Result<Membership> {
        let mut state = self.0.state.lock();
        if state.is_terminated {
            crate::error::bail!(
                Cancelled,
                "the run options are terminated; set terminate to false to use them again"
            );
        }
        state.serial += 1;
        let serial = state.serial;
        state.runs.insert(serial, run);
        Ok(Membership(self.clone(), serial))
    }
}
