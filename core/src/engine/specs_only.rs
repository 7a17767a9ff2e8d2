//! The engine for packages whose specs can be shown, but whose model cannot run here.

use super::{Control, Description, Engine, Feed, Results};
use crate::error::{Error, Result};
use crate::format::SpecsOnly;

struct SpecsOnlyEngine {
    description: Description,
    error: Error,
}

pub(super) fn open(code: &SpecsOnly) -> Box<dyn Engine> {
    let SpecsOnly { inputs, outputs, error } = code.clone();
    let description = Description {
        inputs,
        outputs,
        engine: "none".into(),
        engine_reason: error.to_string(),
        threads: 1,
        survives_fork: true,
        ..Description::default()
    };
    Box::new(SpecsOnlyEngine { description, error })
}

impl Engine for SpecsOnlyEngine {
    fn description(&self) -> &Description {
        &self.description
    }

    fn run(&self, _: &[Feed], _: &[usize], _: Control<'_>, _: &mut Results) -> Result<()> {
        Err(self.error.clone())
    }
}
