//! Gives a classifier's scores the class names that come from outside its graph.

use std::collections::HashSet;

use crate::engine::Description;
use crate::error::{Result, bail, error, suggest};
use crate::format::FormatInfo;
use crate::options::SessionConfig;
use crate::{Dim, Labels, Spec, Type};

/// Lays the `labels.<output>` options over the names that the model's files give, and checks them all.
///
/// The labels of a classifier's maps are replaced too, so this comes before the stage that builds them.
pub(super) fn resolve(engine: &Description, format: &mut FormatInfo, config: &SessionConfig) -> Result<()> {
    for (name, labels) in &config.labels {
        let declared = format.declared.iter().flat_map(|declared| &declared.outputs);
        let own_name = declared.clone().find(|(spec, _)| spec.name == *name).map_or(name, |(_, own)| own);
        let in_option = |error: crate::Error| error.in_option(&format!("labels.{name}"));
        let Some(spec) = engine.outputs.iter().find(|spec| spec.name == *own_name) else {
            let hint = match format.declared {
                Some(_) => suggest(name, declared.map(|(spec, _)| spec.name.as_str())),
                None => suggest(name, engine.outputs.iter().map(|spec| spec.name.as_str())),
            };
            return Err(in_option(error!(BadArgument, "there is no output \"{name}\"; {hint}")));
        };
        if labels.is_empty() {
            format.named_classes.remove(own_name);
        } else {
            check_count(spec, labels.len()).map_err(in_option)?;
            if format.defers_maps && format.labels.contains_key(own_name) {
                check_keys(labels, format).map_err(in_option)?;
            }
            format.named_classes.insert(own_name.clone(), Labels::Strings(labels.clone()));
        }
    }
    for spec in &engine.outputs {
        let Some(names) = format.named_classes.get(&spec.name) else { continue };
        check_count(spec, names.count()).map_err(|error| error.with_status(crate::Status::BadModel))?;
        if let Some(keys) = format.labels.get_mut(&spec.name) {
            *keys = names.clone();
        }
    }
    Ok(())
}

/// Checks labels that are to be the keys of a classifier's maps.
fn check_keys(labels: &[String], format: &FormatInfo) -> Result<()> {
    if format.declared.is_some() {
        bail!(BadArgument, "the package declares the keys of these maps; set \"dense_maps\" too");
    }
    let mut seen = HashSet::new();
    match labels.iter().find(|label| !seen.insert(*label)) {
        Some(label) => bail!(BadArgument, "\"{label}\" comes twice, but the keys of a map must differ"),
        None => Ok(()),
    }
}

/// The classes are the last axis of the scores, or axis 1 of scores such as `[batch, classes, 1, 1]`.
fn check_count(spec: &Spec, count: usize) -> Result<()> {
    let Spec { name, ty, .. } = spec;
    let fits = |dim: &Dim| !matches!(dim, Dim::Size(size) if *size != count as i64);
    match ty {
        Type::Tensor(_, None) => Ok(()),
        Type::Tensor(_, Some(dims)) if dims.last().into_iter().chain(dims.get(1)).any(fits) => Ok(()),
        Type::Tensor(..) => bail!(BadArgument, "there are {count} labels, but output \"{name}\" is {ty}"),
        _ => bail!(BadArgument, "output \"{name}\" is {ty}, which cannot take labels"),
    }
}
