//! The engine inside a Python worker.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::bridge;
use super::specs::Found;
use crate::engine::isolated::worker_folder;
use crate::engine::{Control, Description, Engine, Feed, Results, libraries};
use crate::error::{Error, Result, bail, error};
use crate::format::package::{check_version, unpack, version_mismatch};
use crate::format::python::{Platform, PythonCode};
use crate::options::SessionConfig;
use crate::sync::Mutex;
use crate::{DType, Status};

struct PythonModel {
    description: Description,
    /// The [`layout`] of the run that Python has prepared for.
    prepared_layout: Mutex<Option<Vec<usize>>>,
}

#[derive(Deserialize)]
struct Environment {
    /// Such as `python_version`, for the session's metadata.
    facts: BTreeMap<String, String>,
    /// How it differs from `requirements.lock`, if it does.
    mismatch: Option<String>,
    /// Of PyTorch or of Python, whichever `platform_version_semver` is about.
    platform_version: String,
}

#[derive(Deserialize)]
struct Loaded {
    inputs: Found,
    outputs: Found,
}

pub(in crate::engine) fn load(code: &PythonCode, config: &SessionConfig) -> Result<Box<dyn Engine>> {
    let folder = worker_folder();
    unpack(&code.files, &folder, false).map_err(|cause| Error::io("unpack the model in", &folder, &cause))?;
    let threads = config.threads.unwrap_or(1);
    let mut metadata = check_environment(code, config, threads)?;

    for library in libraries::resolve(&code.libraries, config)? {
        let request = json!({ "load_operators": { "path": library.path.to_string_lossy() } });
        bridge::ask::<()>(&request).map_err(|cause| library.load_error(&cause))?;
    }
    let declared_outputs = code.specs.as_ref().map(|(_, outputs)| outputs.iter().map(|spec| &spec.name));
    let Loaded { inputs, outputs } = bridge::ask(&json!({ "load": {
        "device": config.device,
        "cpu_inputs": code.cpu_inputs,
        "declared_outputs": declared_outputs.map(Vec::from_iter),
    }}))?;
    let (inputs, outputs) = match &code.specs {
        Some(_) if !config.input_specs.is_empty() || !config.output_specs.is_empty() => {
            bail!(
                BadArgument,
                "a package declares its specs, so it takes no \"input_spec\" or \"output_spec\""
            )
        }
        Some(declared) => (inputs.under_declaration(&declared.0), declared.1.clone()),
        None => (
            inputs.under_options("input", &config.input_specs)?,
            outputs.under_options("output", &config.output_specs)?,
        ),
    };
    let unknown: Vec<&str> =
        inputs.iter().chain(&outputs).filter(|spec| spec.takes_any_dtype).map(|spec| &*spec.name).collect();
    if !unknown.is_empty() {
        metadata.insert("unknown_dtypes".into(), unknown.join(", "));
    }
    let device = config.device.as_deref().and_then(|device| device.split(':').next());
    let description = Description {
        inputs,
        outputs,
        metadata,
        engine: "python".into(),
        engine_reason: format!("it is a {} model", code.platform.title()),
        providers: vec![device.unwrap_or("cpu").into()],
        threads,
        survives_fork: false,
    };
    Ok(Box::new(PythonModel { description, prepared_layout: Mutex::default() }))
}

/// Compares the interpreter with what the package asks for, before any of the model's code runs.
fn check_environment(
    code: &PythonCode,
    config: &SessionConfig,
    threads: usize,
) -> Result<BTreeMap<String, String>> {
    let Environment { facts, mismatch, platform_version } = bridge::ask(&json!({ "start": {
        "platform": code.platform.key(),
        "threads": threads,
    }}))?;
    if let Some(range) = &code.versions {
        let name = if code.platform == Platform::Python { "Python" } else { "PyTorch" };
        check_version(range, name, &platform_version, config)?;
    }
    mismatch.map_or(Ok(()), |mismatch| version_mismatch(mismatch, config)).map(|()| facts)
}

/// All that a run's request depends on: the outputs, and where each input lies in what form. Runs mostly repeat
/// it, because their inputs arrive in the same shared memory. `None` if there are strings, whose lengths vary.
fn layout(inputs: &[Feed], outputs: &[usize]) -> Option<Vec<usize>> {
    let mut words = Vec::with_capacity(32);
    words.push(inputs.len());
    for Feed { port, blob, .. } in inputs {
        let dtype = blob.dtype().filter(|&dtype| dtype != DType::String)?;
        words.extend([*port, dtype as usize, blob.plain_bytes().as_ptr() as usize, blob.shape().len()]);
        words.extend(blob.shape().iter().map(|&size| size as usize));
    }
    words.extend(outputs);
    Some(words)
}

impl PythonModel {
    fn request(&self, inputs: &[Feed], outputs: &[usize]) -> Result<Value> {
        let input = |Feed { port, blob, .. }: &Feed| {
            let name = &self.description.inputs[*port].name;
            let data = match blob.dtype() {
                Some(DType::String) => {
                    let strings = blob.strings()?;
                    let lengths: Vec<usize> = strings.iter().map(<[u8]>::len).collect();
                    json!([strings.bytes().as_ptr() as usize, lengths])
                }
                Some(dtype) if !dtype.is_packed() => json!(blob.plain_bytes().as_ptr() as usize),
                _ => return Err(error!(Unsupported, "a Python model cannot take {}", **blob).in_input(name)),
            };
            Ok(json!([name, blob.dtype().map(DType::name), blob.shape(), data]))
        };
        let output = |&port: &usize| {
            let spec = &self.description.outputs[port];
            json!([spec.name, spec.ty.dtype().filter(|_| !spec.takes_any_dtype).map(DType::name)])
        };
        let inputs: Value = inputs.iter().map(input).collect::<Result<_>>()?;
        Ok(json!({ "run": { "inputs": inputs, "outputs": outputs.iter().map(output).collect::<Value>() } }))
    }

    fn call(&self, inputs: &[Feed], outputs: &[usize]) -> Result<Results> {
        let (layout, mut prepared) = (layout(inputs, outputs), self.prepared_layout.lock());
        // After a failure, Python may or may not have prepared for this run.
        let is_repeat = prepared.take().is_some_and(|prepared| Some(prepared) == layout);
        let request = if is_repeat { None } else { Some(self.request(inputs, outputs)?) };
        let results = bridge::run(request.as_ref())?;
        *prepared = layout;
        Ok(results)
    }

    /// A package's inputs may be left out. If the model then fails, that is the likely cause.
    fn explain(&self, error: Error, given: &[Feed]) -> Error {
        let mut specs = self.description.inputs.iter().enumerate();
        let is_incomplete =
            specs.any(|(port, spec)| !spec.optional && given.iter().all(|feed| feed.port != port));
        if is_incomplete && error.status() == Status::Engine {
            error.with_status(Status::SpecMismatch)
        } else {
            error
        }
    }
}

impl Engine for PythonModel {
    fn description(&self) -> &Description {
        &self.description
    }

    fn run(
        &self,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<()> {
        if control.settings.is_some_and(|settings| !settings.adapters.is_empty()) {
            let error = error!(Unsupported, "option \"adapters\" does not work on a Python model");
            return Err(error.with_option("adapters"));
        }
        let outcome = match control.interrupt {
            None => self.call(inputs, outputs),
            Some(interrupt) => {
                let outcome = interrupt.guard(&|| bridge::set_cancelled(true), || self.call(inputs, outputs));
                bridge::set_cancelled(false);
                outcome
            }
        };
        for (&port, blob) in outputs.iter().zip(outcome.map_err(|error| self.explain(error, inputs))?) {
            // Callers size their buffers by the spec's dtype. Its shape is enforced only for a package.
            let spec = &self.description.outputs[port];
            if blob.dtype() != spec.ty.dtype() && !spec.takes_any_dtype {
                let error = error!(SpecMismatch, "the model gave {blob} for output \"{}\"", spec.name);
                return Err(error
                    .followed_by(format_args!("; expected {}", spec.ty))
                    .with_name("output", &spec.name));
            }
            results.push(blob);
        }
        Ok(())
    }
}
