//! Reusable run options.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::terminate::TerminateSwitch;
use crate::engine::RunSettings;
use crate::error::Result;
use crate::options::RunConfig;
use crate::sync::Mutex;
use crate::{Options, Scope, files};

/// Spares the runs of other hosts the thread-local, whose first use on a thread may allocate.
static HAS_ANY_THREAD_ATTACHED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static ATTACHED: RefCell<Option<RunOptions>> = const { RefCell::new(None) };
}

/// Settings that any number of runs may use at once, and a switch that terminates those runs.
/// A clone is the same object.
#[derive(Clone, Default)]
pub struct RunOptions(Arc<Inner>);

struct Inner {
    /// The keys as they were set. Setting one may read files while this is locked, so runs never lock it.
    options: Mutex<Options>,
    /// What runs use; `None` while every key has its default.
    settings: Mutex<Option<Arc<RunSettings>>>,
    terminate: Arc<TerminateSwitch>,
}

impl Default for Inner {
    fn default() -> Self {
        Self {
            options: Options::new(Scope::Run).into(),
            settings: Mutex::default(),
            terminate: Arc::default(),
        }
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
        *self.0.settings.lock() = Some(Arc::new(RunSettings { config, adapters, prepared: OnceLock::new() }));
        *options = changed;
        Ok(())
    }

    /// The value of a key as text, or its default.
    pub fn get(&self, key: &str) -> Result<String> {
        match key {
            RunConfig::TERMINATE => Ok(self.0.terminate.is_on().to_string()),
            _ => self.0.options.lock().get(key),
        }
    }

    /// With true, stops the runs that use these options, and refuses new ones until it is called with false.
    pub fn terminate(&self, terminate: bool) {
        self.0.terminate.set(terminate);
    }

    /// Makes the terminate switch of `options` also stop the runs that this thread starts later, whatever options
    /// those have. `None` ends that.
    #[doc(hidden)]
    pub fn attach(options: Option<Self>) {
        HAS_ANY_THREAD_ATTACHED.store(true, Relaxed);
        _ = ATTACHED.try_with(|attached| attached.replace(options));
    }

    #[inline]
    pub(super) fn attached() -> Option<Self> {
        if !HAS_ANY_THREAD_ATTACHED.load(Relaxed) {
            return None;
        }
        ATTACHED.try_with(|attached| attached.borrow().clone()).ok().flatten()
    }

    pub(super) fn settings(&self) -> Option<Arc<RunSettings>> {
        self.0.settings.lock().clone()
    }

    pub(super) fn terminate_switch(&self) -> &Arc<TerminateSwitch> {
        &self.0.terminate
    }
}
