//! Engines: what executes a loaded model, behind one small trait.

mod builtin;
mod choice;
pub(crate) mod isolated;
mod libraries;
mod onnx;
mod prune;
mod python;
mod specs_only;
mod tensorflow;
mod threads;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use bytes::Bytes;
pub(crate) use onnx::register_plugins;
pub use onnx::{providers, runtime_path, runtime_version};
pub use python::python_worker_main;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::blob::ReadGuard;
use crate::error::{Result, bail, error};
use crate::format::Code;
use crate::interrupt::Interrupt;
use crate::options::{RunConfig, SessionConfig};
use crate::{Blob, Spec};

/// What an engine says of the model that it loaded. A *port* is an index into its `inputs` or `outputs`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Description {
    pub inputs: Vec<Spec>,
    pub outputs: Vec<Spec>,
    pub metadata: BTreeMap<String, String>,
    /// The engine's name, as a session reports it.
    pub engine: String,
    /// Why the built-in engine does not run the model; empty if it does.
    pub engine_reason: String,
    /// The providers that execute at least one operator, in order of preference.
    pub providers: Vec<String>,
    /// How many threads one run uses.
    pub threads: usize,
    /// Whether it owns no thread, process or device, and so works in a forked child.
    pub survives_fork: bool,
}

/// One checked input of a run.
pub(crate) struct Feed {
    /// Its position in the session's inputs, which engines ignore.
    pub position: usize,
    /// Its index in [`Description::inputs`].
    pub port: usize,
    pub blob: ReadGuard,
}

/// The outputs of a run, in the order in which they were asked for.
pub(crate) type Results = SmallVec<[Blob; 2]>;

/// A snapshot of run options.
pub(crate) struct RunSettings {
    pub config: RunConfig,
    /// The contents of the `adapters` files.
    pub adapters: Vec<Bytes>,
    /// The engine's own form of these settings, which it makes once.
    pub prepared: OnceLock<Result<Box<dyn Any + Send + Sync>>>,
}

/// How one run is configured and stopped.
#[derive(Clone, Copy, Default)]
pub(crate) struct Control<'a> {
    pub settings: Option<&'a RunSettings>,
    pub interrupt: Option<&'a Interrupt>,
}

/// Buffers that an engine has wrapped for repeated runs. It does not keep the engine alive.
pub(crate) type Binding = Box<dyn Any + Send>;

pub(crate) trait Engine: Send + Sync {
    fn description(&self) -> &Description;

    /// Runs the model, from any number of threads at once, and pushes a result for each of `outputs`, which
    /// are distinct ports. No result shares memory with an input or keeps the engine alive.
    /// When this returns, nothing reads the inputs any more.
    fn run(
        &self,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<()>;

    /// Does any slow work that the first run of these outputs would otherwise do.
    fn prepare(&self, _outputs: &[usize]) -> Result<()> {
        Ok(())
    }

    /// Wraps plain tensors, each with its port, so that [`Self::run_bound`] writes the outputs in place.
    /// If this gives `None`, the session does an ordinary run and copies the outputs.
    fn bind(&self, _inputs: &[(usize, Blob)], _outputs: &[(usize, Blob)]) -> Result<Option<Binding>> {
        Ok(None)
    }

    /// Runs on what [`Self::bind`] wrapped. The caller has locked the blobs for reading and writing.
    fn run_bound(&self, _binding: &mut Binding, _control: Control<'_>) -> Result<()> {
        bail!(Internal, "this engine does not bind buffers")
    }

    /// Writes the trace that the `profile` option asked for.
    fn end_profiling(&self) -> Result<()> {
        bail!(Unsupported, "this model's engine does not profile")
    }
}

/// The name of the built-in engine.
pub(crate) const BUILTIN: &str = "builtin";

/// Sets a process option, and applies it to the arena and the engines.
pub(crate) fn configure(key: &str, value: &str) -> Result<()> {
    crate::options::process::set(key, value, |before, after| {
        if after.arena_limit != before.arena_limit {
            crate::arena::set_limit(after.arena_limit.unwrap_or(0));
        }
        onnx::reconfigure(before, after)
    })
}

/// Loads `code` into the engine that runs it.
pub(crate) fn open(code: &Code, config: &SessionConfig) -> Result<Box<dyn Engine>> {
    if let Code::Python(code) = code {
        return python::open(code, config);
    }
    if config.device.is_some() && !matches!(code, Code::SpecsOnly(_)) {
        let error = error!(Unsupported, "it is for PyTorch and Python models; for others, set \"provider\"");
        return Err(error.in_option("device"));
    }
    if config.isolated {
        return isolated::open(code, config);
    }
    if config.worker_memory.is_some() && !matches!(code, Code::SpecsOnly(_)) {
        bail!(BadArgument, "option \"worker_memory\" caps a worker process, so it needs \"isolated\"");
    }
    open_in_process(code, config)
}

fn open_in_process(code: &Code, config: &SessionConfig) -> Result<Box<dyn Engine>> {
    match code {
        Code::Onnx(code) => choice::open(code, config),
        Code::TensorFlow(code) => {
            choice::expect_auto(config, "a TensorFlow model").and_then(|()| tensorflow::open(code, config))
        }
        Code::Python(code) => python::load(code, config),
        Code::SpecsOnly(code) => Ok(specs_only::open(code)),
    }
}
