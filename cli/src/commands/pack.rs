//! `ferrule pack`

use std::path::PathBuf;

use ferrule_core::{Options, Result, Scope, Spec};
use serde::Serialize;

use crate::error::bail;
use crate::inputs::{Given, PACKED_INPUT, Reading};
use crate::labels;
use crate::model::{Model, pair, set_all};
use crate::terminal::{Report, Terminal, counted, printable};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    /// The package to write: a zip if this ends in .zip, and else a folder
    destination: PathBuf,
    /// The package's name [default: the model file's]
    #[arg(long)]
    name: Option<String>,
    /// A friendlier name for an input or output; may be repeated
    #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
    rename: Vec<(String, String)>,
    /// Tighter dims, such as pixels=batch,64, with ? for any size; may be repeated
    #[arg(long, value_name = "NAME=DIMS", value_parser = pair)]
    dims: Vec<(String, String)>,
    /// A text file with the name of each class on a line; may be repeated for other outputs
    #[arg(long, value_name = "[OUTPUT=]FILE")]
    labels: Vec<String>,
    /// The inputs of a test case, in any form that `run` takes; may be repeated
    #[arg(long = "test", value_name = "INPUT")]
    tests: Vec<String>,
    /// A cell of one more test case, which is a row of a table; may be repeated
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = pair)]
    row: Vec<(String, String)>,
    /// The outputs of each test case, in the same order [default: what the model gives now]
    #[arg(long = "expect", value_name = "OUTPUT")]
    expected: Vec<String>,
    /// The allowed error of a float in a test case, as a multiple of 1 + |expected| [default: 0.0001]
    #[arg(long, value_name = "NUMBER")]
    tolerance: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

pub fn main(arguments: &Arguments, terminal: &Terminal) -> Result<()> {
    let Arguments { model, destination, tests, expected, reading, .. } = arguments;
    if !expected.is_empty() && expected.len() != tests.len() {
        bail!("give one --expect for each --test, or none; there are {} and {}", expected.len(), tests.len());
    }
    let mut package = Options::new(Scope::Package);
    set_all(&mut package, "rename.", &arguments.rename)?;
    set_all(&mut package, "dims.", &arguments.dims)?;
    set_all(&mut package, "test_row.row.", &arguments.row)?;
    for (key, value) in [("name", &arguments.name), ("tolerance", &arguments.tolerance)] {
        value.as_ref().map(|value| package.set(key, value)).transpose()?;
    }

    let session = model.open(terminal)?;
    let (inputs, outputs) = (arguments.renamed(session.inputs()), arguments.renamed(session.outputs()));
    let has_transform = reading.images.are_set() || inputs.iter().any(|spec| spec.takes_images);
    let input = if has_transform { PACKED_INPUT } else { "input" };
    let sides = [("test_input", input, tests, &inputs), ("test_output", "output", expected, &outputs)];
    for (family, noun, words, specs) in sides {
        for (case, word) in words.iter().enumerate() {
            let values = match reading.open(noun, std::slice::from_ref(word), specs, &session, terminal)? {
                Given::Values(values) => values,
                Given::Table(table) => {
                    let values = table.read_whole(&session, terminal)?.into_iter();
                    values.map(|(name, blob)| (arguments.new_name(name), blob)).collect()
                }
            };
            for (name, blob) in values {
                package.set_blob(&format!("{family}.{case}.{name}"), &blob)?;
            }
        }
    }
    let image = reading.images.are_set().then(|| session.input_transform(None, &reading.images.options()?));
    let image = image.transpose()?;
    image.iter().flat_map(|image| image.warning()).for_each(|warning| terminal.note(warning));
    let mut options = model.options()?;
    let named: Vec<_> =
        session.outputs().into_iter().zip(outputs.into_iter().map(|spec| spec.name)).collect();
    arguments.labels.iter().try_for_each(|argument| labels::set(&mut options, argument, &named))?;
    drop(session);

    terminal.step(format!("writing {}", destination.display()));
    ferrule_core::pack(&model.path, destination, &package, &options, image.as_ref())?;
    let test_cases = tests.len() + usize::from(!arguments.row.is_empty());
    terminal.show(&Packed { path: destination.display().to_string(), test_cases })
}

#[derive(Serialize)]
struct Packed {
    path: String,
    test_cases: usize,
}

impl Report for Packed {
    fn text(&self) -> Result<String> {
        Ok(format!("Wrote {}, with {}", printable(&self.path), counted(self.test_cases, "test case")))
    }
}

impl Arguments {
    fn renamed(&self, mut specs: Vec<Spec>) -> Vec<Spec> {
        for spec in &mut specs {
            spec.name = self.new_name(std::mem::take(&mut spec.name));
        }
        specs
    }

    fn new_name(&self, name: String) -> String {
        self.rename.iter().rfind(|(old, _)| *old == name).map_or(name, |(_, new)| new.clone())
    }
}
