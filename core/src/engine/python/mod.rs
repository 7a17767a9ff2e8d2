//! The Python engine, which runs TorchScript, `torch.export` and Python models in the user's own interpreter.
//!
//! The host starts that interpreter on `launch.py`, which loads Ferrule's library and so becomes an ordinary
//! worker. There [`model`] is the engine, and calls the Python code of `worker/` through [`bridge`].

mod bridge;
mod locate;
mod model;
mod specs;

pub use bridge::python_worker_main;
pub(super) use model::load;

use super::isolated::{self, Interpreter, Launcher};
use super::{Engine, choice};
use crate::Status;
use crate::error::{Result, error};
use crate::format::Code;
use crate::format::python::{Platform, PythonCode};
use crate::options::SessionConfig;

/// Starts a worker for each run that may execute at once.
pub(super) fn open(code: &PythonCode, config: &SessionConfig) -> Result<Box<dyn Engine>> {
    check_options(code, config)?;
    let program = locate::interpreter(config);
    // Without `site` the interpreter has opened no file yet when it becomes a worker. The worker then runs it.
    let flags = ["-S", "-u", "-c", include_str!("launch.py")];
    let launcher = Launcher::of_interpreter(Interpreter {
        program: program.clone(),
        arguments: flags.into_iter().map(Into::into).chain([locate::library()?.into()]).collect(),
        advice: locate::ADVICE,
        log_threshold: config.log_threshold,
    });
    let count = config.queue.concurrency.unwrap_or(1);
    let threads = config.threads.unwrap_or_else(|| (crate::sys::usable_cpus() / count).max(1));
    let config = SessionConfig { threads: Some(threads), ..config.clone() };
    isolated::open_workers(&launcher, count, &Code::Python(code.clone()), &config).map_err(
        |error| match error.status() {
            Status::WorkerDied => {
                error.context(format_args!("loading the model in \"{}\"", program.display()))
            }
            _ => error,
        },
    )
}

/// Refuses the options that a caller would wrongly assume to have taken effect. Those that only tune the speed
/// of ONNX Runtime are ignored.
fn check_options(code: &PythonCode, config: &SessionConfig) -> Result<()> {
    let kind = format!("a {} model", code.platform.title());
    choice::expect_auto(config, &kind)?;
    let is_python = code.platform == Platform::Python;
    let foreign = [
        config.save_onnx.as_ref().map(|_| "save_onnx".into()),
        config.save_optimized.as_ref().map(|_| "save_optimized".into()),
        config.profile.as_ref().map(|_| "profile".into()),
        config.expose.first().map(|_| "expose".into()),
        config.custom_ops.first().filter(|_| is_python).map(|_| "custom_ops".into()),
        config.initializers.keys().next().map(|name| format!("initializer.{name}")),
    ];
    if let Some(key) = foreign.into_iter().flatten().next() {
        return Err(error!(Unsupported, "option \"{key}\" does not work on {kind}").with_option(&key));
    }
    if !config.providers.iter().any(|provider| provider == "cpu") {
        let error =
            error!(Unsupported, "{kind} has no providers; choose its device with the option \"device\"");
        return Err(error.in_option("provider"));
    }
    Ok(())
}
