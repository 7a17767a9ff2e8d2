//! Assembling the files of a package.

use std::path::Path;

use bytes::Bytes;
use serde_json::Value;

use super::additions::{Additions, Extras};
use super::archive::{Files, normalize};
use super::config::{CONFIG, Config, Entry, to_json};
use super::manifest;
use super::platform::{DATA, ONNX_MODEL, OPS};
use crate::error::{Result, bail};
use crate::format::{Code, Declared};
use crate::{Spec, files};

/// The files of a package that holds this model and these custom operator libraries.
pub(crate) fn assemble(
    name: String,
    code: Code,
    custom_ops: &[impl AsRef<Path>],
    declared: &Declared,
    extras: &Extras,
) -> Result<Files> {
    let (mut files, mut libraries, mut input_tensor_device) = (Files::new(), Vec::new(), Value::Null);
    let (platform, platform_version_semver) = match code {
        Code::Onnx(code) => {
            files.insert(ONNX_MODEL.into(), code.model);
            for (name, bytes) in code.files {
                add(&mut files, format!("{DATA}{name}"), bytes)?;
            }
            ("onnx", None)
        }
        Code::Python(code) => {
            files = super::python::files_of(&code, declared)?;
            for (path, bytes) in code.libraries {
                libraries.extend(path.strip_prefix(OPS).map(String::from));
                add(&mut files, path, bytes)?;
            }
            for (spec, _) in declared.inputs.iter().filter(|(_, own)| code.cpu_inputs.contains(own)) {
                input_tensor_device[&spec.name] = "CPU".into();
            }
            (code.platform.key(), code.versions)
        }
        _ => bail!(Internal, "no package holds such a model"),
    };
    for path in custom_ops.iter().map(AsRef::as_ref) {
        let name = path.file_name().unwrap_or_default().display().to_string();
        add(&mut files, format!("{OPS}{name}"), files::read(path)?)?;
        libraries.push(name);
    }
    let entries = |side: &[(Spec, String)]| side.iter().map(|(spec, _)| Entry::of_spec(spec)).collect();
    let config = Config {
        name,
        platform: platform.into(),
        platform_version_semver,
        input_spec: entries(&declared.inputs),
        output_spec: entries(&declared.outputs),
        custom_ops: Some(libraries),
        input_tensor_device,
        ferrule: Additions::write(extras, declared, &mut files)?,
    };
    files.insert(CONFIG.into(), to_json(&config)?);
    manifest::add(&mut files)?;
    Ok(files)
}

pub(super) fn add(files: &mut Files, path: String, bytes: Bytes) -> Result<()> {
    if normalize(&path)? != path || files.insert(path.clone(), bytes).is_some() {
        bail!(BadArgument, "a package cannot hold {path}, or cannot hold it twice; rename that file");
    }
    Ok(())
}
