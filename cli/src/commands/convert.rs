//! `ferrule convert`

use std::path::Path;

use ferrule_core::Result;

use super::{Described, Written};
use crate::model::Model;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    /// The .onnx file to write
    #[arg(value_parser = destination)]
    destination: String,
}

/// The name must end in `.onnx`, so that swapped arguments cannot overwrite a net's weights.
fn destination(text: &str) -> Result<String, &'static str> {
    text.to_lowercase().ends_with(".onnx").then(|| text.into()).ok_or("its name must end in .onnx")
}

pub fn main(arguments: &Arguments, terminal: &Terminal) -> Result<()> {
    // Saving does not involve the engine, so a load first proves that the graph is valid.
    let outputs = arguments.model.open(terminal)?.outputs();
    let model = &arguments.model;
    ferrule_core::internal::save_onnx(model.source(), &model.options()?, Path::new(&arguments.destination))?;
    let outputs = outputs.into_iter().map(|spec| Described { name: spec.name, r#type: spec.ty.to_string() });
    terminal.show(&Written::new(Path::new(&arguments.destination), outputs.collect()))
}
