//! `config.json`: a package's name, platform and specs.

use std::collections::HashSet;

use nodejs_semver::{Range, Version};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::additions::Additions;
use crate::error::{Result, bail, error};
use crate::format::{Declared, sniff};
use crate::options::SessionConfig;
use crate::{DType, Dim, MAX_RANK, Spec, Type, log};

pub(super) const CONFIG: &str = "config.json";
pub(super) const MAX_JSON_BYTES: usize = 64 << 20;
/// The `shape` of a tensor of unknown rank.
const ANY_RANK: &str = "any";

pub(crate) fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    if bytes.len() > MAX_JSON_BYTES {
        bail!(Limit, "it has {} bytes, and the limit is {MAX_JSON_BYTES}", bytes.len());
    }
    serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)).map_err(|cause| {
        match sniff::describe(bytes) {
            Some(verdict) => error!(BadModel, "it {verdict}"),
            None if cause.is_data() => error!(BadModel, "{cause}"),
            None => error!(BadModel, "it is not JSON in UTF-8: {cause}"),
        }
    })
}

pub(super) fn to_json(value: &impl Serialize) -> Result<bytes::Bytes> {
    let text = serde_json::to_string_pretty(value).map_err(|cause| error!(Internal, "{cause}"))?;
    if text.len() >= MAX_JSON_BYTES {
        bail!(Limit, "the package's description would pass {MAX_JSON_BYTES} bytes; use smaller test cases");
    }
    Ok((text + "\n").into())
}

/// False for the `config.json` of another tool. One that does not parse counts as a package's, so that its
/// syntax error is reported.
pub(super) fn is_package_config(bytes: &[u8]) -> bool {
    let keys = from_json::<std::collections::HashMap<String, IgnoredAny>>(bytes);
    keys.map_or(true, |keys| {
        ["platform", "input_spec", "output_spec"].iter().any(|key| keys.contains_key(*key))
    })
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object with name, platform, input_spec and output_spec")]
pub(super) struct Config {
    pub name: String,
    pub platform: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform_version_semver: Option<String>,
    pub input_spec: Vec<Entry>,
    pub output_spec: Vec<Entry>,
    pub custom_ops: Option<Vec<String>>,
    /// From the name of an input to `CPU` or `GPU`.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub input_tensor_device: Value,
    #[serde(default)]
    pub ferrule: Additions,
}

/// One spec or, without a name, the type of a container's elements. `kind` and `element` are Ferrule's additions.
#[derive(Default, Serialize, Deserialize)]
#[serde(expecting = "an object with name, dtype and shape")]
pub(super) struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dtype: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shape: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    element: Option<Box<Entry>>,
}

impl Config {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut config: Self = from_json(bytes)?;
        config.platform_version_semver.take_if(|range| matches!(range.trim(), "" | "*"));
        config.platform_version_semver.as_deref().map(parse_range).transpose()?;
        Ok(config)
    }

    /// The specs, each with the name that the model knows it by.
    pub fn declared(&self) -> Result<Declared> {
        let side = |key: &str, entries: &[Entry]| {
            let mut seen = HashSet::new();
            let mut specs = Vec::new();
            for (position, entry) in entries.iter().enumerate() {
                let Some(name) = entry.name.as_ref().filter(|name| !name.is_empty() && !name.contains('\0'))
                else {
                    bail!(BadModel, "{key}: entry {position} has no usable \"name\"");
                };
                if !seen.insert(name) {
                    bail!(BadModel, "{key}: \"{name}\" is declared twice");
                }
                let ty = entry.to_type().map_err(|error| error.context(format_args!("{key}: \"{name}\"")))?;
                specs.push((Spec::new(name, ty), self.ferrule.names.get(name).unwrap_or(name).clone()));
            }
            Ok(specs)
        };
        Ok(Declared {
            inputs: side("input_spec", &self.input_spec)?,
            outputs: side("output_spec", &self.output_spec)?,
        })
    }
}

fn parse_range(range: &str) -> Result<Range> {
    Range::parse(range).map_err(|_| {
        error!(BadModel, "platform_version_semver \"{range}\" is not a version range such as \">=1.2 <3\"")
    })
}

/// Checks an engine's version against a package's `platform_version_semver`.
pub(crate) fn check_version(range: &str, engine: &str, version: &str, session: &SessionConfig) -> Result<()> {
    let range_holds = parse_range(range)?;
    if Version::parse(version).is_ok_and(|version| range_holds.satisfies_with_prerelease(&version, true)) {
        return Ok(());
    }
    version_mismatch(
        format!("{CONFIG}: platform_version_semver asks for {engine} {range}, but this is {version}"),
        session,
    )
}

/// Fails with this description of a mismatch, or only logs it if the caller has chosen to go on.
pub(crate) fn version_mismatch(mismatch: String, session: &SessionConfig) -> Result<()> {
    if !session.ignore_versions {
        let error = error!(Unsupported, "{mismatch}; to go on all the same, set \"ignore_versions\"");
        return Err(error.with_option("ignore_versions"));
    }
    log::warn(session.log_threshold, mismatch);
    Ok(())
}

impl Entry {
    pub fn of_spec(spec: &Spec) -> Self {
        Self { name: Some(spec.name.clone()), ..Self::of_type(&spec.ty) }
    }

    fn of_type(ty: &Type) -> Self {
        let dim = |dim: &Dim| match dim {
            Dim::Size(size @ 1..) => Value::from(*size),
            Dim::Symbol(symbol) if !symbol.is_empty() => Value::from(symbol.as_str()),
            _ => Value::Null,
        };
        let shape = ty.dims().map_or(ANY_RANK.into(), |dims| dims.iter().map(dim).collect());
        let (kind, shape) = match ty {
            Type::Tensor(..) => (None, Some(shape)),
            Type::Sparse(..) => (Some("sparse"), Some(shape)),
            Type::Sequence(_) => (Some("sequence"), None),
            Type::Map(..) => (Some("map"), None),
            Type::Optional(_) => (Some("optional"), None),
        };
        let (dtype, element) = (ty.dtype().map(|dtype| dtype.name().into()), ty.element().map(Self::of_type));
        Self { name: None, kind: kind.map(Into::into), dtype, shape, element: element.map(Box::new) }
    }

    fn to_type(&self) -> Result<Type> {
        let missing = |key: &str| error!(BadModel, "\"{key}\" is missing");
        let dtype = || {
            let name = self.dtype.as_deref().ok_or_else(|| missing("dtype"))?;
            DType::from_name(name).map_err(|error| error!(BadModel, "{error}"))
        };
        let dims = || parse_shape(self.shape.as_ref().ok_or_else(|| missing("shape"))?);
        let element = || self.element.as_ref().ok_or_else(|| missing("element"))?.to_type().map(Box::new);
        Ok(match self.kind.as_deref() {
            Some("sparse") => Type::Sparse(dtype()?, dims()?),
            Some("sequence") => Type::Sequence(element()?),
            Some("map") => Type::Map(dtype()?, element()?),
            Some("optional") => Type::Optional(element()?),
            // Neuropod ignores unknown keys, so another tool's `kind` is no error.
            _ => Type::Tensor(dtype()?, dims()?),
        })
    }
}

fn parse_shape(shape: &Value) -> Result<Option<Vec<Dim>>> {
    let dims = match shape {
        Value::String(word) if word == ANY_RANK => return Ok(None),
        Value::Array(dims) if dims.len() <= MAX_RANK => dims,
        Value::Array(dims) => bail!(Limit, "its shape has {} axes; the limit is {MAX_RANK}", dims.len()),
        other => bail!(BadModel, "its shape is {other}; expected a list"),
    };
    let dim = |(axis, dim): (usize, &Value)| match (dim, dim.as_f64()) {
        (Value::Null, _) => Ok(Dim::Any),
        (Value::String(symbol), _) if !symbol.is_empty() && !symbol.contains('\0') => {
            Ok(Dim::Symbol(symbol.clone()))
        }
        (_, Some(size)) if (1.0..9e15).contains(&size) && size.fract() == 0.0 => Ok(Dim::Size(size as i64)),
        _ => bail!(BadModel, "axis {axis} is {dim}; expected a positive size, null or a symbol"),
    };
    dims.iter().enumerate().map(dim).collect::<Result<_>>().map(Some)
}
