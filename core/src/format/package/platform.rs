//! The model inside a package, by its `platform`.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

use super::archive::{Files, normalize, under};
use super::config::{CONFIG, Config, from_json};
use crate::Spec;
use crate::error::{Result, bail, error, suggest};
use crate::files::ModelReader;
use crate::format::python::Platform;
use crate::format::tensorflow::{self, Port, SAVED_MODEL};
use crate::format::{Code, Declared, FormatInfo, Parsed, SpecsOnly, onnx, sniff};
use crate::options::{FileOption, SessionConfig};

pub(super) const DATA: &str = "0/data/";
pub(super) const OPS: &str = "0/ops/";
pub(super) const ONNX_MODEL: &str = "0/data/model.onnx";
const FROZEN_GRAPH: &str = "0/data/model.pb";
const SAVED_FOLDER: &str = "0/data/savedmodel/";
pub(super) const MODEL_CONFIG: &str = "0/config.json";

pub(super) fn load(
    config: &Config,
    declared: &Declared,
    files: &Files,
    session: &SessionConfig,
    reader: &ModelReader,
) -> Result<Parsed> {
    if let Some(platform) = Platform::ALL.into_iter().find(|platform| platform.key() == config.platform) {
        return super::python::load(platform, config, declared, files, session);
    }
    match config.platform.as_str() {
        "onnx" => load_onnx(config, files, session, reader),
        "tensorflow" => load_tensorflow(config, declared, files, session),
        other => {
            let hint =
                suggest(other, ["onnx", "tensorflow"].into_iter().chain(Platform::ALL.map(Platform::key)));
            bail!(Unsupported, "{CONFIG}: unknown platform \"{other}\"; {hint}")
        }
    }
}

/// Of such a package, only `config.json` is ever interpreted.
pub(super) fn specs_only(declared: &Declared, error: crate::Error) -> Parsed {
    let specs = |side: &[(Spec, String)]| {
        side.iter().map(|(spec, name)| Spec { name: name.clone(), ..spec.clone() }).collect()
    };
    let (inputs, outputs) = (specs(&declared.inputs), specs(&declared.outputs));
    (Code::SpecsOnly(SpecsOnly { inputs, outputs, error }), FormatInfo::default())
}

pub(super) fn libraries(
    config: &Config,
    files: &Files,
    session: &SessionConfig,
) -> Result<Vec<(String, Bytes)>> {
    let library = |name: &String| {
        let path = format!("{OPS}{}", normalize(name).map_err(|error| error.context(CONFIG))?);
        if !session.trust_package {
            return Err(untrusted(format_args!("{path} is native code")));
        }
        files
            .get(&path)
            .map(|bytes| (path.clone(), bytes.clone()))
            .ok_or_else(|| error!(BadModel, "{path} is missing, though {CONFIG} lists it"))
    };
    config.custom_ops.iter().flatten().map(library).collect()
}

fn load_onnx(
    config: &Config,
    files: &Files,
    session: &SessionConfig,
    reader: &ModelReader,
) -> Result<Parsed> {
    let libraries = libraries(config, files, session)?;
    let Some(model) = files.get(ONNX_MODEL) else { bail!(BadModel, "{ONNX_MODEL} is missing") };
    // Without a path the model can reach no file but those that it is handed here.
    let mut with_data = session.clone();
    for (name, bytes) in under(files, DATA) {
        with_data.external_data.entry(name).or_insert(FileOption::Bytes(bytes));
    }
    let document = onnx::Document::parse(model.clone()).ok_or_else(|| sniff::refuse(ONNX_MODEL, model))?;
    let (mut code, format) =
        onnx::load(document, None, &with_data, reader).map_err(|error| error.context(ONNX_MODEL))?;
    (code.libraries, code.versions) = (libraries, config.platform_version_semver.clone());
    Ok((Code::Onnx(code), format))
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with node_name_mapping")]
struct GraphConfig {
    node_name_mapping: Option<BTreeMap<String, String>>,
    init_op_names: Value,
}

impl GraphConfig {
    fn init_ops(&self) -> Result<Vec<String>> {
        match &self.init_op_names {
            // Neuropod's packager writes null or an empty object when there are none.
            Value::Null => Ok(Vec::new()),
            Value::Object(names) if names.is_empty() => Ok(Vec::new()),
            names => Vec::deserialize(names).map_err(|cause| error!(BadModel, "init_op_names: {cause}")),
        }
    }

    /// The ports for declared specs. Each is the tensor that `node_name_mapping` gives, or else the model's own
    /// port of the spec's name.
    fn ports(&self, model: &tensorflow::Model, own: &[Port], side: &[(Spec, String)]) -> Result<Vec<Port>> {
        let port = |(_, name): &(Spec, String)| {
            let mapped = self.node_name_mapping.as_ref().and_then(|mapping| mapping.get(name));
            let target = mapped.unwrap_or(name);
            if let Some(port) = own.iter().find(|port| port.name == *target || port.tensor == *target) {
                return Ok(Port { name: name.clone(), ..port.clone() });
            }
            match (model.check_has(target), mapped) {
                (Ok(()), _) => Ok(Port::new(name, target)),
                (Err(cause), Some(_)) => bail!(BadModel, "node_name_mapping: \"{name}\": {cause}"),
                (Err(_), None) => {
                    bail!(BadModel, "node_name_mapping lacks \"{name}\", which {CONFIG} declares")
                }
            }
        };
        side.iter().map(port).collect()
    }

    fn apply(&self, model: &mut tensorflow::Model, declared: &Declared) -> Result<()> {
        model.code.inputs = self.ports(model, &model.code.inputs, &declared.inputs)?;
        model.code.outputs = self.ports(model, &model.code.outputs, &declared.outputs)?;
        model.code.sinks.clear();
        model.code.init_ops = self.init_ops()?;
        let known = model.code.init_ops.iter().try_for_each(|name| model.check_has(name));
        known.map_err(|cause| error!(BadModel, "init_op_names: {cause}"))
    }
}

fn load_tensorflow(
    config: &Config,
    declared: &Declared,
    files: &Files,
    session: &SessionConfig,
) -> Result<Parsed> {
    let saved = under(files, SAVED_FOLDER);
    let mut model = match files.get(FROZEN_GRAPH) {
        Some(bytes) => tensorflow::Model::frozen(bytes)
            .ok_or_else(|| tensorflow::damaged(bytes, "graph").context(FROZEN_GRAPH))?,
        None if saved.contains_key(SAVED_MODEL) => {
            tensorflow::Model::saved(saved, session).map_err(|error| error.context(SAVED_FOLDER))?
        }
        None => bail!(BadModel, "both {FROZEN_GRAPH} and {SAVED_FOLDER}{SAVED_MODEL} are missing"),
    };
    (files.get(MODEL_CONFIG).map_or(Ok(GraphConfig::default()), |bytes| from_json(bytes)))
        .and_then(|graph_config| graph_config.apply(&mut model, declared))
        .map_err(|error| error.context(MODEL_CONFIG))?;
    model.apply_options(session)?;
    check_trust(&model, session)?;
    model.code.libraries = libraries(config, files, session)?;
    model.code.versions = config.platform_version_semver.clone();
    Ok(model.finish())
}

pub(super) fn check_trust(model: &tensorflow::Model, session: &SessionConfig) -> Result<()> {
    if !session.trust_package
        && let Some(operator) = model.find_file_access()
    {
        return Err(untrusted(format_args!("the graph can touch files with {operator}")));
    }
    Ok(())
}

pub(in crate::format) fn untrusted(reason: std::fmt::Arguments<'_>) -> crate::Error {
    error!(BadModel, "{reason}; if you trust the package, set \"trust_package\"").with_option("trust_package")
}
