//! One module for each subcommand.

pub mod bench;
pub mod check;
pub mod convert;
pub mod doctor;
pub mod inspect;
pub mod pack;
pub mod run;
pub mod tune;

use std::collections::BTreeMap;
use std::path::Path;

use ferrule_core::{Blob, Options, Result};
use serde::Serialize;

use crate::terminal::{Report, printable, table};

/// A value's name and type, without its contents.
#[derive(Serialize)]
pub struct Described {
    name: String,
    r#type: String,
}

pub fn describe(values: &[(String, Blob)]) -> Vec<Described> {
    values.iter().map(|(name, blob)| Described { name: name.clone(), r#type: blob.to_string() }).collect()
}

pub fn listing(values: &[Described]) -> Result<String> {
    table("  ", values.iter().map(|value| [value.name.clone(), value.r#type.clone()]))
}

fn entries(options: &Options) -> BTreeMap<String, String> {
    options.entries().map(|(key, value)| (key.into(), value)).collect()
}

/// The report of a command whose result is a file.
#[derive(Serialize)]
struct Written {
    path: String,
    outputs: Vec<Described>,
}

impl Written {
    fn new(path: &Path, outputs: Vec<Described>) -> Self {
        Self { path: path.display().to_string(), outputs }
    }
}

impl Report for Written {
    fn text(&self) -> Result<String> {
        Ok(format!("Wrote {}, with the outputs\n{}", printable(&self.path), listing(&self.outputs)?))
    }
}
