//! Reads a classifier's class names from a text file.

use std::path::Path;

use ferrule_core::{DType, Options, Result, Spec};

use crate::error::{bail, caused_by};
use crate::model::list_item;

/// Sets the `labels.<output>` option from an argument `[OUTPUT=]FILE`. Each output comes with its packaged name.
pub fn set(options: &mut Options, argument: &str, outputs: &[(Spec, String)]) -> Result<()> {
    let (output, file) = match argument.split_once('=').filter(|_| !Path::new(argument).exists()) {
        Some((name, file)) => {
            (outputs.iter().find(|(_, packaged)| packaged == name).map_or(name, |(own, _)| &own.name), file)
        }
        None => (only_scores(outputs)?, argument),
    };
    let list = read(file).map_err(|error| error.context(format_args!("\"{file}\"")).with_file(file))?;
    options.set(&format!("labels.{output}"), &list).map(drop)
}

/// The name of the one output that can hold scores. A classifier's other output is usually its label.
fn only_scores(outputs: &[(Spec, String)]) -> Result<&str> {
    let is_label = |spec: &Spec| matches!(spec.ty.dtype(), Some(DType::String | DType::Int64));
    match Vec::from_iter(outputs.iter().filter(|(spec, _)| !is_label(spec)))[..] {
        [(spec, _)] => Ok(&spec.name),
        _ => {
            let names: Vec<_> = outputs.iter().take(8).map(|(_, name)| format!("{name}=")).collect();
            bail!(
                "--labels: say which output has the scores, by writing one of these first: {}",
                names.join(", ")
            )
        }
    }
}

/// The lines of a file, as an option's list.
fn read(file: &str) -> Result<String> {
    let bytes = std::fs::read(file).map_err(caused_by)?;
    let (text, _, false) = encoding_rs::UTF_8.decode(&bytes) else { bail!("it is not text in UTF-8") };
    let lines: Vec<&str> = text.trim_end().lines().collect();
    match lines.iter().position(|line| line.trim().is_empty()) {
        _ if lines.is_empty() => bail!("it is empty"),
        Some(blank) => bail!("line {} is blank, but each line must name a class", blank + 1),
        None => Ok(lines.into_iter().map(list_item).collect::<Vec<_>>().join(",")),
    }
}
