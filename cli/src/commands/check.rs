//! `ferrule check`

use ferrule_core::Result;
use serde::Serialize;

use super::{Described, describe, listing};
use crate::error::Failure;
use crate::model::Model;
use crate::sample::Sample;
use crate::terminal::{Report, Terminal, counted};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    sample: Sample,
}

#[derive(Serialize)]
struct Verdict {
    test_cases: usize,
    /// What the model was run on besides its test cases.
    inputs: Option<Vec<Described>>,
}

pub fn main(arguments: &Arguments, terminal: &Terminal) -> Result<(), Failure> {
    let session = arguments.model.open(terminal)?;
    terminal.step("replaying the test cases");
    let test_cases = session.check()?;
    let inputs =
        (test_cases == 0 || arguments.sample.is_set()).then(|| arguments.sample.try_on(&session, terminal));
    Ok(terminal.show(&Verdict { test_cases, inputs: inputs.transpose()?.as_deref().map(describe) })?)
}

impl Report for Verdict {
    fn text(&self) -> Result<String> {
        let tests = match self.test_cases {
            0 => "The model loads. It carries no test cases, so its outputs were not compared.".into(),
            count => format!("The model loads, and passes its {}.", counted(count, "test case")),
        };
        match &self.inputs {
            Some(inputs) => Ok(format!("{tests}\nIt runs on the inputs\n{}", listing(inputs)?)),
            None => Ok(tests),
        }
    }
}
