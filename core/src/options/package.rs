//! The options of `pack`, parsed. The option table says what each field means.

use std::collections::BTreeMap;

use super::Options;
use crate::Blob;

pub(crate) struct PackageConfig {
    pub name: Option<String>,
    pub renames: BTreeMap<String, String>,
    pub dims: BTreeMap<String, Vec<String>>,
    /// By keys such as `0.x`: the case, and the input's name.
    pub test_inputs: BTreeMap<String, Blob>,
    pub test_outputs: BTreeMap<String, Blob>,
    /// By keys such as `0.age`: the case, and the column.
    pub test_rows: BTreeMap<String, String>,
    pub tolerance: f64,
}

impl PackageConfig {
    pub fn parse(options: &Options) -> Self {
        Self {
            name: options.text("name"),
            renames: options.text_family("rename."),
            dims: options.family("dims.", |key| Some(options.list(key))),
            test_inputs: options.family("test_input.", |key| options.get_blob(key).ok()),
            test_outputs: options.family("test_output.", |key| options.get_blob(key).ok()),
            test_rows: options.text_family("test_row."),
            tolerance: options.number("tolerance"),
        }
    }
}
