//! The `initializer.<name>` options.
//!
//! They are written into the graph. ONNX Runtime's own override replaces a weight after optimisation, by
//! which time the old value may have been folded into other constants.

use super::Document;
use super::proto::{Tensor, text};
use crate::DType;
use crate::error::{Result, bail, error, suggest};
use crate::options::SessionConfig;

pub(super) fn apply(document: &mut Document, config: &SessionConfig) -> Result<()> {
    let mut replacements = Vec::new();
    for (name, blob) in &config.initializers {
        let initializers = &document.graph().initializers;
        let position = initializers.iter().position(|tensor| tensor.name == name).ok_or_else(|| {
            let names: Vec<String> = initializers.iter().map(|tensor| text(&tensor.name)).collect();
            let hint = suggest(name, names.iter().map(String::as_str));
            error!(NotFound, "option \"initializer.{name}\": the model has no such initializer; {hint}")
        })?;
        let old = &initializers[position];
        let dtype = DType::from_code(old.dtype)?;
        if !blob.is_plain() || blob.dtype() != Some(dtype) || blob.shape() != old.dims {
            bail!(
                SpecMismatch,
                "option \"initializer.{name}\": got {blob}; expected numbers of {dtype}{:?}",
                old.dims
            );
        }
        let raw = Some(blob.bytes()?.to_vec().into());
        replacements.push((
            position,
            Tensor {
                name: old.name.clone(),
                dims: old.dims.clone(),
                dtype: old.dtype,
                raw,
                ..Tensor::default()
            },
        ));
    }
    if replacements.is_empty() {
        return Ok(());
    }
    document.edit_graph(|graph| {
        replacements
            .into_iter()
            .for_each(|(position, tensor)| graph.replace("initializers", position, &[tensor]));
    })
}
