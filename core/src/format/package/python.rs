//! The packages whose models run in Python: reading them, and their part of writing them.

use serde_json::{Map, Value};

use super::archive::Files;
use super::config::{Config, from_json, to_json};
use super::platform::{MODEL_CONFIG, OPS, libraries, specs_only};
use crate::error::{Result, bail, error};
use crate::format::python::{Platform, PythonCode};
use crate::format::{Declared, Parsed};
use crate::options::SessionConfig;
use crate::{Kind, Spec};

/// The key of `0/config.json` that lists the inputs and outputs whose declared dtype is only the usual one.
const UNKNOWN_DTYPES: &str = "unknown_dtypes";

pub(super) fn load(
    platform: Platform,
    config: &Config,
    declared: &Declared,
    files: &Files,
    session: &SessionConfig,
) -> Result<Parsed> {
    if !session.trust_package {
        let error = error!(
            Unsupported,
            "a {} package is a program, so set \"trust_package\" if you trust it. Without that, Ferrule shows \
             its specs but cannot run it; export the model with torch.onnx.export or skl2onnx for a package \
             that needs no trust",
            platform.title()
        );
        return Ok(specs_only(declared, error.with_option("trust_package")));
    }
    if !files.contains_key(platform.main_file()) {
        bail!(BadModel, "{} is missing", platform.main_file());
    }
    let specs = model_specs(files, declared).map_err(|error| error.context(MODEL_CONFIG))?;
    if let Some(spec) = specs.0.iter().chain(&specs.1).find(|spec| spec.ty.kind() != Kind::Tensor) {
        bail!(Unsupported, "\"{}\" is {}, but Python models take and give only tensors", spec.name, spec.ty);
    }
    // A Python model imports the modules in `0/ops` itself, and PyTorch loads those of the other platforms.
    let is_python = platform == Platform::Python;
    let libraries = if is_python { Vec::new() } else { libraries(config, files, session)? };
    let mut files = files.clone();
    files.retain(|name, _| {
        name.starts_with("0/") && !name.starts_with("0/ferrule/") && (is_python || !name.starts_with(OPS))
    });
    let cpu_inputs =
        declared.inputs.iter().filter(|(spec, _)| config.input_tensor_device[&spec.name] == "CPU");
    let code = PythonCode {
        platform,
        files,
        libraries,
        specs: Some(specs),
        cpu_inputs: cpu_inputs.map(|(_, own)| own.clone()).collect(),
        versions: config.platform_version_semver.clone(),
    };
    Ok(code.finish())
}

fn model_config(files: &Files) -> Result<Map<String, Value>> {
    Ok(files.get(MODEL_CONFIG).map(|text| from_json(text)).transpose()?.unwrap_or_default())
}

/// The declared inputs and outputs, under the model's names for them.
fn model_specs(files: &Files, declared: &Declared) -> Result<(Vec<Spec>, Vec<Spec>)> {
    let config = model_config(files)?;
    let unknown = config.get(UNKNOWN_DTYPES).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let spec = |(spec, own): &(Spec, String)| Spec {
        takes_any_dtype: unknown.iter().any(|name| name == own),
        ..Spec::new(own, spec.ty.clone())
    };
    Ok((declared.inputs.iter().map(spec).collect(), declared.outputs.iter().map(spec).collect()))
}

/// The model's files, with a note of the dtypes that it does not state, so that its package enforces no guess.
pub(super) fn files_of(code: &PythonCode, declared: &Declared) -> Result<Files> {
    let specs = declared.inputs.iter().chain(&declared.outputs);
    let unknown: Vec<&str> = specs.filter(|(spec, _)| spec.takes_any_dtype).map(|(_, own)| &**own).collect();
    let mut files = code.files.clone();
    if !unknown.is_empty() {
        let mut config = model_config(&files)?;
        config.insert(UNKNOWN_DTYPES.into(), unknown.into());
        files.insert(MODEL_CONFIG.into(), to_json(&config)?);
    }
    Ok(files)
}
