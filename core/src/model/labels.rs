//! Gives a classifier's scores the class names that come from outside its graph.

use std::collections::HashSet;

use crate::engine::Description;
use crate::error::{Result, bail, error, suggest};
use crate::format::FormatInfo;
use crate::options::SessionConfig;
use crate::{Dim, Labels, Spec, Status, Type};

/// Lays the `labels.<output>` options over the names that the model's files give.
///
/// The names become the keys of a classifier's maps, so this comes before the stage that builds those.
pub(super) fn take_options(format: &mut FormatInfo, config: &SessionConfig) -> Result<()> {
    for (name, labels) in &config.labels {
        let own_name = own_name(format, name).to_owned();
        if labels.is_empty() {
            format.named_classes.remove(&own_name);
            continue;
        }
        if format.defers_maps && format.labels.contains_key(&own_name) {
            check_keys(labels, format).map_err(|error| error.in_option(&format!("labels.{name}")))?;
        }
        format.named_classes.insert(own_name, Labels::Strings(labels.clone()));
    }
    for (name, names) in &format.named_classes {
        if let Some(keys) = format.labels.get_mut(name).filter(|keys| keys.count() == names.count()) {
            *keys = names.clone();
        }
    }
    Ok(())
}

/// Finds the output for a model folder's labels, and checks that all names fit the outputs of the `staged` engine.
pub(super) fn place(staged: &Description, format: &mut FormatInfo, config: &SessionConfig) -> Result<()> {
    let check = |own_name: &str| match staged.outputs.iter().find(|spec| spec.name == own_name) {
        Some(spec) => check_count(spec, format),
        None => {
            let declared = format.declared.iter().flat_map(|declared| &declared.outputs);
            let hint = match format.declared {
                Some(_) => suggest(own_name, declared.map(|(spec, _)| spec.name.as_str())),
                None => suggest(own_name, staged.outputs.iter().map(|spec| spec.name.as_str())),
            };
            Err(error!(BadArgument, "there is no output \"{own_name}\"; {hint}"))
        }
    };
    for name in config.labels.keys() {
        check(own_name(format, name)).map_err(|error| error.in_option(&format!("labels.{name}")))?;
    }
    for name in format.named_classes.keys() {
        check(name).map_err(|error| error.context("the package's labels").with_status(Status::BadModel))?;
    }
    if let Some(labels) = format.logit_labels.take() {
        let logits = staged.outputs.iter().filter(|spec| holds_logits(spec, staged, labels.count()));
        for spec in logits.filter(|spec| !config.labels.contains_key(&spec.name)) {
            format.named_classes.insert(spec.name.clone(), labels.clone());
        }
    }
    Ok(())
}

/// The engine's name for an output that a package may have renamed.
fn own_name<'a>(format: &'a FormatInfo, name: &'a str) -> &'a str {
    let mut declared = format.declared.iter().flat_map(|declared| &declared.outputs);
    declared.find(|(spec, _)| spec.name == name).map_or(name, |(_, own)| own)
}

/// Whether this is the output `logits`, or else the only output, and its last axis has a score for each class. A
/// folder names labels even for a model that has no classifier, so they need not fit.
fn holds_logits(spec: &Spec, engine: &Description, classes: usize) -> bool {
    let is_only = engine.outputs.len() == 1 && spec.name != "embedding";
    match spec.ty.dims().and_then(<[Dim]>::last) {
        Some(&Dim::Size(size)) => size == classes as i64 && (is_only || spec.name == "logits"),
        _ => spec.name == "logits",
    }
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
fn check_count(Spec { name, ty, .. }: &Spec, format: &FormatInfo) -> Result<()> {
    let Some(count) = format.named_classes.get(name).map(Labels::count) else { return Ok(()) };
    let fits = |dim: &Dim| !matches!(dim, Dim::Size(size) if *size != count as i64);
    match (ty, format.labels.get(name).map(Labels::count)) {
        (_, Some(classes)) if classes != count => {
            bail!(BadArgument, "there are {count} labels, but output \"{name}\" has {classes} classes")
        }
        (_, Some(_)) if format.defers_maps => Ok(()),
        (Type::Tensor(_, None), _) => Ok(()),
        (Type::Tensor(_, Some(dims)), _) if dims.last().into_iter().chain(dims.get(1)).any(fits) => Ok(()),
        (Type::Tensor(..), _) => {
            bail!(BadArgument, "there are {count} labels, but output \"{name}\" is {ty}")
        }
        _ => bail!(BadArgument, "output \"{name}\" is {ty}, which cannot take labels"),
    }
}
