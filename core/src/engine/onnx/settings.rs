//! Ferrule's session options as the runtime's.

use ort::sys;

use super::api::{Owned, c_path, c_text, call, create};
use super::runtime::Runtime;
use super::{logging, pool_threads, providers};
use crate::engine::libraries::Library;
use crate::engine::threads::ThreadReserve;
use crate::error::{Result, error};
use crate::format::OnnxCode;
use crate::options::{Optimization, SessionConfig};
use crate::sys::usable_cpus;

pub(super) struct Settings {
    raw: Owned<sys::OrtSessionOptions>,
    /// The providers that were added, in order.
    pub providers: Vec<String>,
    pub threads: usize,
    /// How many threads the session's own pools will start.
    pool_threads: usize,
    /// Whether the session will run on the caller's thread alone.
    pub is_threadless: bool,
}

impl Settings {
    pub fn new(runtime: &Runtime, config: &SessionConfig, libraries: &[Library]) -> Result<Self> {
        let is_parallel = config.parallel_operators;
        let shared_pool = runtime.shared_pool().filter(|_| config.threads.is_none() && !is_parallel);
        let threads = shared_pool.or(config.threads).unwrap_or_else(usable_cpus);
        let inter_threads = if is_parallel { config.inter_threads.unwrap_or_else(usable_cpus) } else { 1 };
        // The caller's thread counts as one of each pool.
        let pool_threads = if shared_pool.is_some() { 0 } else { threads - 1 + inter_threads - 1 };
        // SAFETY: each call gets the live options, and strings that outlive it.
        unsafe {
            let is_threadless = threads == 1 && !is_parallel;
            let mut settings = Self {
                raw: create!(CreateSessionOptions())?,
                providers: Vec::new(),
                threads,
                pool_threads,
                is_threadless,
            };
            let raw = settings.raw.0;
            if shared_pool.is_some() {
                call!(DisablePerSessionThreads(raw))?;
            } else {
                // An explicit count also keeps the runtime from pinning its threads to cores.
                call!(SetIntraOpNumThreads(raw, threads as i32))?;
                if !is_threadless {
                    settings.config("session.force_spinning_stop", "1")?;
                }
            }
            if is_parallel {
                call!(SetSessionExecutionMode(raw, sys::ExecutionMode::ORT_PARALLEL))?;
                call!(SetInterOpNumThreads(raw, inter_threads as i32))?;
            }
            settings.optimize(config.optimization)?;
            call!(DisableCpuMemArena(raw))?;
            if config.arena {
                settings.config("session.use_env_allocators", "1")?;
            }
            if !config.memory_pattern {
                call!(DisableMemPattern(raw))?;
            }
            call!(SetDeterministicCompute(raw, config.deterministic))?;
            call!(SetSessionLogId(raw, logging::SESSION_ID.as_ptr()))?;
            call!(SetSessionLogSeverityLevel(raw, logging::severity(config.log_threshold) as i32))?;
            call!(SetSessionLogVerbosityLevel(raw, config.log_verbosity as i32))?;
            for (symbol, &size) in &config.dims {
                call!(AddFreeDimensionOverrideByName(raw, c_text(symbol)?.as_ptr(), size))?;
            }
            for library in libraries {
                call!(RegisterCustomOpsLibrary_V2(raw, c_path(&library.path)?.as_ptr()))
                    .map_err(|cause| library.load_error(&cause))?;
            }
            for (key, value) in &config.runtime_entries {
                settings.config(key, value)?;
            }
            settings.providers = providers::append(raw, config)?;
            if !settings.is_cpu_only() {
                settings.config("session.record_ep_graph_assignment_info", "1")?;
            }
            Ok(settings)
        }
    }

    pub fn is_cpu_only(&self) -> bool {
        self.providers == [providers::CPU]
    }

    pub fn config(&self, key: &str, value: &str) -> Result<()> {
        // SAFETY: the options are live, and the runtime copies the strings.
        unsafe { call!(AddSessionConfigEntry(self.raw.0, c_text(key)?.as_ptr(), c_text(value)?.as_ptr())) }
            .map_err(|cause| error!(BadArgument, "{cause}").in_option(&format!("config.{key}")))
    }

    pub fn optimize(&self, level: Optimization) -> Result<()> {
        use sys::GraphOptimizationLevel::*;
        let level = match level {
            Optimization::None => ORT_DISABLE_ALL,
            Optimization::Basic => ORT_ENABLE_BASIC,
            Optimization::Extended => ORT_ENABLE_EXTENDED,
            Optimization::All => ORT_ENABLE_ALL,
        };
        // SAFETY: the options are live.
        unsafe { call!(SetSessionGraphOptimizationLevel(self.raw.0, level)) }
    }

    /// The domain must outlive the session.
    pub fn add_operators(&self, domain: &Owned<sys::OrtCustomOpDomain>) -> Result<()> {
        // SAFETY: the options and the domain are live.
        unsafe { call!(AddCustomOpDomain(self.raw.0, domain.0)) }
    }

    pub fn save_optimized(&self, path: &std::path::Path) -> Result<()> {
        // SAFETY: the options are live, and the runtime copies the path.
        unsafe { call!(SetOptimizedModelFilePath(self.raw.0, c_path(path)?.as_ptr())) }
    }

    pub fn profile(&self, prefix: &std::path::Path) -> Result<()> {
        // SAFETY: as above.
        unsafe { call!(EnableProfiling(self.raw.0, c_path(prefix)?.as_ptr())) }
    }

    /// Loads a model. The runtime copies all that it needs, unless it [`borrows`] `code`.
    pub fn load(&self, runtime: &Runtime, code: &OnnxCode) -> Result<Owned<sys::OrtSession>> {
        if let Some(file) = &code.file {
            // The runtime would otherwise go by the ending of the file's name.
            self.config("session.load_model_format", "ONNX")?;
            let session = self.load_path(runtime, file.path());
            if file.is_at_its_path() {
                return file.check_unchanged().and(session);
            }
            // The file was replaced, so the runtime may have read another model than the one that was analysed.
            drop(session);
            return self.load(runtime, &OnnxCode { model: file.read()?, file: None, ..code.clone() });
        }
        let names: Vec<_> =
            code.files.iter().map(|(name, _)| c_path(name.as_ref())).collect::<Result<_>>()?;
        let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let (starts, sizes): (Vec<_>, Vec<_>) =
            code.files.iter().map(|(_, bytes)| (bytes.as_ptr().cast_mut().cast(), bytes.len())).unzip();
        if code.has_huge_tensor() {
            self.config("session.use_external_initializer_file_buffers_directly", "1")?;
        }
        // SAFETY: the buffers are only read, and outlive the load or, where it borrows them, the session.
        unsafe {
            if !names.is_empty() {
                call!(AddExternalInitializersFromMemory(
                    self.raw.0,
                    names.as_ptr(),
                    starts.as_ptr(),
                    sizes.as_ptr(),
                    names.len()
                ))?;
            }
            self.with_threads(|| {
                create!(CreateSessionFromArray(
                    runtime.env.0,
                    code.model.as_ptr().cast(),
                    code.model.len(),
                    self.raw.0
                ))
            })
        }
    }

    /// Loads a model file. The runtime maps any external weights, so those must never change in place.
    pub fn load_path(&self, runtime: &Runtime, path: &std::path::Path) -> Result<Owned<sys::OrtSession>> {
        // SAFETY: the environment and the options are live.
        self.with_threads(|| unsafe {
            create!(CreateSession(runtime.env.0, c_path(path)?.as_ptr(), self.raw.0))
        })
    }

    /// Starts the threads of the session's pools, which `create` then takes over.
    fn with_threads<T>(&self, create: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut reserve = ThreadReserve::new(self.pool_threads)?;
        // SAFETY: the runtime makes its pools, and so uses the reserve, only while it creates the session.
        unsafe {
            call!(SessionOptionsSetCustomThreadCreationOptions(self.raw.0, (&raw mut reserve).cast()))?;
            call!(SessionOptionsSetCustomCreateThreadFn(self.raw.0, Some(pool_threads::create)))?;
            call!(SessionOptionsSetCustomJoinThreadFn(self.raw.0, Some(pool_threads::join)))?;
        }
        create()
    }
}

/// Whether a session goes on reading `code` after the load, as raw config entries can also make it do.
pub(super) fn borrows(code: &OnnxCode, config: &SessionConfig) -> bool {
    code.has_huge_tensor() || config.runtime_entries.keys().any(|key| key.ends_with("_directly"))
}
