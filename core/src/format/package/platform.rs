//! The model inside a package, by its `platform`.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

use super::archive::{Files, normalize, under};
use super::config::{CONFIG, Config, check_version, from_json};
use crate::engine::Refusal;
use crate::error::{Result, bail, error, suggest};
use crate::format::tensorflow::{self, Port, SAVED_MODEL};
use crate::format::{Code, Declared, Facts, Loaded, onnx, sniff};
use crate::{Options, Spec};

pub(super) const DATA: &str = "0/data/";
pub(super) const OPS: &str = "0/ops/";
pub(super) const ONNX_MODEL: &str = "0/data/model.onnx";
const FROZEN_GRAPH: &str = "0/data/model.pb";
const SAVED_FOLDER: &str = "0/data/savedmodel/";
const GRAPH_CONFIG: &str = "0/config.json";

pub(super) fn load(config: &Config, declared: Declared, files: &Files, options: Options) -> Result<Loaded> {
    let mut loaded = match config.platform.as_str() {
        "onnx" => load_onnx(config, files, options)?,
        "tensorflow" => load_tensorflow(config, &declared, files, &options)?,
        "torchscript" => {
            refuse(&declared, options, "TorchScript", "export the module with torch.onnx.export")
        }
        "python" => refuse(
            &declared,
            options,
            "Python",
            "export the model that its code runs to ONNX (torch.onnx.export, skl2onnx)",
        ),
        other => {
            let hint = suggest(other, ["onnx", "tensorflow", "torchscript", "python"]);
            bail!(Unsupported, "{CONFIG}: unknown platform \"{other}\"; {hint}")
        }
    };
    loaded.facts.declared = Some(declared);
    Ok(loaded)
}

/// Nothing of such a package but its config is ever interpreted.
fn refuse(declared: &Declared, options: Options, platform: &str, step: &str) -> Loaded {
    let specs = |side: &[(Spec, String)]| {
        side.iter().map(|(spec, name)| Spec { name: name.clone(), ..spec.clone() }).collect()
    };
    let reason =
        format!("Ferrule shows the specs of a {platform} package but cannot run it; {step} and pack that");
    let code =
        Code::Refused(Refusal { inputs: specs(&declared.inputs), outputs: specs(&declared.outputs), reason });
    Loaded { code, facts: Facts::default(), options }
}

fn libraries(config: &Config, files: &Files, options: &Options) -> Result<Vec<Bytes>> {
    let library = |name: &String| {
        let path = format!("{OPS}{}", normalize(name).map_err(|error| error.context(CONFIG))?);
        if !options.flag("trust_package") {
            bail!(BadModel, "{path} is native code; if you trust the package, set \"trust_package\"");
        }
        files
            .get(&path)
            .cloned()
            .ok_or_else(|| error!(BadModel, "{path} is missing, though {CONFIG} lists it"))
    };
    config.custom_ops.iter().flatten().map(library).collect()
}

fn load_onnx(config: &Config, files: &Files, options: Options) -> Result<Loaded> {
    if let Some(range) = &config.platform_version_semver {
        check_version(range, "ONNX Runtime", &crate::runtime_version()?)?;
    }
    let libraries = libraries(config, files, &options)?;
    let Some(model) = files.get(ONNX_MODEL) else { bail!(BadModel, "{ONNX_MODEL} is missing") };
    // Without a path the model can reach no file but those that it is handed here.
    let mut with_data = Options::default();
    for (name, bytes) in under(files, DATA) {
        with_data.set_contents(&format!("external_data.{name}"), bytes)?;
    }
    with_data.overlay(&options);
    let document = onnx::Document::parse(model.clone()).ok_or_else(|| sniff::refuse(ONNX_MODEL, model))?;
    let (mut code, facts) =
        onnx::load(document, None, &with_data).map_err(|error| error.context(ONNX_MODEL))?;
    code.libraries = libraries;
    Ok(Loaded { code: Code::Onnx(code), facts, options })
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
            // Neuropod's packager has written both of these for none.
            Value::Null => Ok(Vec::new()),
            Value::Object(names) if names.is_empty() => Ok(Vec::new()),
            names => Vec::deserialize(names).map_err(|cause| error!(BadModel, "init_op_names: {cause}")),
        }
    }

    /// A name stands for the tensor that is mapped to it, or else for the model's own port of that name.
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

fn load_tensorflow(config: &Config, declared: &Declared, files: &Files, options: &Options) -> Result<Loaded> {
    let saved = under(files, SAVED_FOLDER);
    let mut model = match files.get(FROZEN_GRAPH) {
        Some(bytes) => tensorflow::Model::frozen(bytes)
            .ok_or_else(|| tensorflow::damaged(bytes, "graph").context(FROZEN_GRAPH))?,
        None if saved.contains_key(SAVED_MODEL) => {
            tensorflow::Model::saved(saved, options).map_err(|error| error.context(SAVED_FOLDER))?
        }
        None => bail!(BadModel, "both {FROZEN_GRAPH} and {SAVED_FOLDER}{SAVED_MODEL} are missing"),
    };
    (files.get(GRAPH_CONFIG).map_or(Ok(GraphConfig::default()), |bytes| from_json(bytes)))
        .and_then(|graph_config| graph_config.apply(&mut model, declared))
        .map_err(|error| error.context(GRAPH_CONFIG))?;
    model.expose(options)?;
    check_trust(&model, options)?;
    model.code.libraries = libraries(config, files, options)?;
    model.code.versions = config.platform_version_semver.clone();
    Ok(model.into_loaded(options))
}

pub(super) fn check_trust(model: &tensorflow::Model, options: &Options) -> Result<()> {
    if !options.flag("trust_package")
        && let Some(operator) = model.find_file_access()
    {
        bail!(
            BadModel,
            "the graph can touch files with {operator}; if you trust the package, set \"trust_package\""
        );
    }
    Ok(())
}
