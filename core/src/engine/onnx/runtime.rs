//! Finding and loading ONNX Runtime, and its one environment, which is never released.

use std::path::PathBuf;
use std::ptr;
use std::sync::OnceLock;

use ort::sys;

use super::api::{Owned, call, create};
use super::{allocator, logging, pool_threads};
use crate::engine::threads::ThreadReserve;
use crate::error::{Result, bail, error};
use crate::options::{ProcessConfig, process};
use crate::sync::Mutex;
use crate::sys::{
    ForkEpoch, HAS_SYSTEM_TELEMETRY, LIBRARY_ADVICE, library_name, postpone_forks, set_environment,
    shipped_file,
};

/// No other copy has this name. Windows, for one, ships an `onnxruntime.dll`.
const LIBRARY: &str = "onnxruntime_ferrule";

pub(super) struct Runtime {
    pub env: Owned<sys::OrtEnv>,
    pub memory: Owned<sys::OrtMemoryInfo>,
    pub version: String,
    /// The size of the shared pool, and the process whose threads those are.
    shared_pool: Option<(usize, ForkEpoch)>,
}

static RUNTIME: OnceLock<Runtime> = OnceLock::new();
static LOADING: Mutex<()> = Mutex::new(());

/// Where ONNX Runtime is looked for: `FERRULE_ONNXRUNTIME`, or else beside the library.
pub fn runtime_path() -> PathBuf {
    match std::env::var_os("FERRULE_ONNXRUNTIME").filter(|path| !path.is_empty()) {
        Some(path) => std::path::absolute(&path).unwrap_or(path.into()),
        None => shipped_file(&library_name(LIBRARY)),
    }
}

/// Loads ONNX Runtime, if need be, and gives its version.
pub fn runtime_version() -> Result<String> {
    Ok(get()?.version.clone())
}

/// The runtime, loaded at first use. A failure is not cached, so a later call tries again.
#[inline]
pub(super) fn get() -> Result<&'static Runtime> {
    RUNTIME.get().map_or_else(load, Ok)
}

#[cold]
fn load() -> Result<&'static Runtime> {
    let (_no_fork, _one_at_a_time) = (postpone_forks()?, LOADING.lock());
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    // On Linux and macOS the runtime's API switch for telemetry is only partial; this variable stops it all.
    set_environment(c"ORT_DISABLE_TELEMETRY=1");
    let version = open_library()?;
    let config = process::current();
    let (level, pool) = (logging::severity(config.log_threshold), config.shared_pool_threads.unwrap_or(0));
    // SAFETY: the library is loaded, the logger and the names are static, and the reserve outlives the pool's creation.
    let runtime = unsafe {
        if HAS_SYSTEM_TELEMETRY {
            // There the switch is global and ignores its argument, and making the environment logs an event.
            call!(DisableTelemetryEvents(ptr::null()))?;
        }
        let (log, name) = (logging::receive, c"ferrule".as_ptr());
        let env = if pool == 0 {
            create!(CreateEnvWithCustomLogger(log, ptr::null_mut(), level, name))?
        } else {
            let threading = create!(CreateThreadingOptions())?;
            call!(SetGlobalIntraOpNumThreads(threading.0, pool as i32))?;
            call!(SetGlobalInterOpNumThreads(threading.0, 1))?;
            // The shared pool cannot be told to stop spinning after a run, so it does not spin at all.
            call!(SetGlobalSpinControl(threading.0, 0))?;
            let mut reserve = ThreadReserve::new(pool - 1)?;
            call!(SetGlobalCustomThreadCreationOptions(threading.0, (&raw mut reserve).cast()))?;
            call!(SetGlobalCustomCreateThreadFn(threading.0, Some(pool_threads::create)))?;
            call!(SetGlobalCustomJoinThreadFn(threading.0, Some(pool_threads::join)))?;
            create!(CreateEnvWithCustomLoggerAndGlobalThreadPools(
                log,
                ptr::null_mut(),
                level,
                name,
                threading.0
            ))?
        };
        call!(DisableTelemetryEvents(env.0))?;
        let (device, default) =
            (sys::OrtAllocatorType::OrtDeviceAllocator, sys::OrtMemType::OrtMemTypeDefault);
        let memory = create!(CreateCpuMemoryInfo(device, default))?;
        call!(RegisterAllocator(env.0, allocator::new(memory.0)))?;
        Runtime { env, memory, version, shared_pool: (pool > 0).then(|| (pool, ForkEpoch::current())) }
    };
    Ok(RUNTIME.get_or_init(|| runtime))
}

/// Loads the library, and gives its version.
fn open_library() -> Result<String> {
    let path = runtime_path();
    let fix = format!(
        "keep {} beside Ferrule's library, or set FERRULE_ONNXRUNTIME to an ONNX Runtime library of version 1.{} or later",
        library_name(LIBRARY),
        ort::MINOR_VERSION
    );
    let shown = path.display();
    if !path.is_file() {
        bail!(NotFound, "there is no ONNX Runtime at \"{shown}\"; {fix}");
    }
    let unusable =
        |cause: String| error!(Unsupported, "cannot use the ONNX Runtime at \"{shown}\": {cause}; {fix}");
    // SAFETY: the file is the one that ships with Ferrule or that the user named, and `OrtGetApiBase` has had
    // this signature in every version.
    let version = unsafe {
        let library = crate::sys::open_library(&path).map_err(|cause| {
            let cause = std::error::Error::source(&cause).unwrap_or(&cause);
            unusable(format!("{cause}{LIBRARY_ADVICE}"))
        })?;
        let library = std::mem::ManuallyDrop::new(library);
        let base = library.get::<unsafe extern "C" fn() -> *const sys::OrtApiBase>(b"OrtGetApiBase");
        let base = base.ok().and_then(|base| base().as_ref());
        super::api::text((base
            .ok_or_else(|| unusable("it does not export OrtGetApiBase".into()))?
            .GetVersionString)())
    };
    match ort::init_from(&path) {
        Ok(_) => Ok(version),
        Err(ort::LoadDynamicError::BadVersion { .. }) => {
            Err(unusable(format!("its version, {version}, is too old")))
        }
        Err(cause) => Err(unusable(cause.to_string())),
    }
}

impl Runtime {
    /// The size of the shared pool, if this process has one.
    pub fn shared_pool(&self) -> Option<usize> {
        self.shared_pool.filter(|(_, epoch)| epoch.is_current()).map(|(threads, _)| threads)
    }
}

/// Makes a change of the process options take effect, or says why it cannot.
pub(crate) fn reconfigure(before: &ProcessConfig, after: &ProcessConfig) -> Result<()> {
    if after.plugins != before.plugins {
        super::providers::register(&after.plugins)?;
    }
    let Some(runtime) = RUNTIME.get() else { return Ok(()) };
    if after.shared_pool_threads != before.shared_pool_threads
        && after.shared_pool_threads != runtime.shared_pool()
    {
        bail!(Busy, "the runtime is already loaded; set shared_pool_threads before the first session");
    }
    if after.log_threshold != before.log_threshold {
        // SAFETY: the environment lives for ever.
        unsafe { call!(UpdateEnvWithCustomLogLevel(runtime.env.0, logging::severity(after.log_threshold))) }?;
    }
    Ok(())
}
