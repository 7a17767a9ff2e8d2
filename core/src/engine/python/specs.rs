//! The specs of a model: those of its package, or else those of its file under the `input_spec` and `output_spec`
//! options.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::error::{Result, bail, error, suggest};
use crate::{DType, Dim, MAX_RANK, Spec, Type};

/// What a file says of its inputs, or of its outputs.
#[derive(Default, Deserialize)]
pub(super) struct Found {
    values: Vec<FoundValue>,
    /// Whether there may be more, as in a dict whose keys the file does not show.
    is_partial: bool,
}

#[derive(Deserialize)]
struct FoundValue {
    name: String,
    dtype: Option<String>,
    shape: Option<Vec<FoundDim>>,
    optional: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum FoundDim {
    Size(i64),
    Symbol(String),
    Any,
}

impl FoundValue {
    fn to_spec(&self) -> Result<Spec> {
        let dim = |dim: &FoundDim| match dim {
            FoundDim::Size(size) => Dim::Size(*size),
            FoundDim::Symbol(symbol) => Dim::Symbol(symbol.clone()),
            FoundDim::Any => Dim::Any,
        };
        let dtype = self.dtype.as_deref().map_or(Ok(DType::Float32), DType::from_name);
        let dtype = dtype.map_err(|cause| error!(Unsupported, "\"{}\": {cause}", self.name))?;
        let ty = Type::Tensor(dtype, self.shape.as_ref().map(|shape| shape.iter().map(dim).collect()));
        Ok(Spec {
            optional: self.optional,
            takes_any_dtype: self.dtype.is_none(),
            ..Spec::new(&self.name, ty)
        })
    }
}

impl Found {
    /// The specs of a bare file. `noun` is `input` or `output`, and `options` are the members of that side's option.
    pub fn under_options(&self, noun: &str, options: &BTreeMap<String, String>) -> Result<Vec<Spec>> {
        let mut specs: Vec<Spec> = self.values.iter().map(FoundValue::to_spec).collect::<Result<_>>()?;
        for (name, text) in options {
            let in_option = |error: crate::Error| error.in_option(&format!("{noun}_spec.{name}"));
            let ty = parse_type(text).map_err(in_option)?;
            match specs.iter_mut().find(|spec| spec.name == *name) {
                Some(spec) => (spec.ty, spec.takes_any_dtype) = (ty, false),
                None if self.is_partial => specs.push(Spec::new(name, ty)),
                None => {
                    let hint = suggest(name, specs.iter().map(|spec| spec.name.as_str()));
                    return Err(in_option(error!(NotFound, "the model has no such {noun}; {hint}")));
                }
            }
        }
        if specs.is_empty() && self.is_partial {
            let error = error!(
                BadArgument,
                "the file does not name its {noun}s; declare each with an option such as \
                 \"{noun}_spec.x\" = \"float32[batch, 4]\""
            );
            return Err(error.with_option(&format!("{noun}_spec")));
        }
        Ok(specs)
    }

    /// The specs that a package declares. Only the file knows which inputs have defaults.
    pub fn under_declaration(&self, declared: &[Spec]) -> Vec<Spec> {
        let is_optional = |name: &str| self.values.iter().any(|value| value.name == name && value.optional);
        declared.iter().map(|spec| Spec { optional: is_optional(&spec.name), ..spec.clone() }).collect()
    }
}

/// Reads a tensor's type as [`Type`] writes it. A dtype alone has an unknown rank.
fn parse_type(text: &str) -> Result<Type> {
    let (dtype, dims) = text.trim().split_once('[').unwrap_or((text, "...]"));
    let Some(dims) = dims.strip_suffix(']') else {
        bail!(BadArgument, "\"{text}\" is not a type such as int64[batch, 128]")
    };
    let dim = |word: &str| match (word.trim(), word.trim().parse::<i64>()) {
        ("?", _) => Ok(Dim::Any),
        (_, Ok(size @ 1..)) => Ok(Dim::Size(size)),
        (symbol, _) if symbol.starts_with(char::is_alphabetic) => Ok(Dim::Symbol(symbol.into())),
        (other, _) => bail!(BadArgument, "\"{other}\" is not a positive size, a symbol or ?"),
    };
    let dims = match dims.trim() {
        "..." => None,
        "" => Some(Vec::new()),
        words if words.split(',').count() > MAX_RANK => bail!(Limit, "it has more than {MAX_RANK} axes"),
        words => Some(words.split(',').map(dim).collect::<Result<_>>()?),
    };
    Ok(Type::Tensor(DType::from_name(dtype.trim())?, dims))
}
