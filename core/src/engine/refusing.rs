//! The engine for packages whose specs can be shown, but whose model cannot run here.

use serde::{Deserialize, Serialize};

use super::{Control, Description, Engine, Feed, Results};
use crate::Spec;
use crate::error::{Result, bail};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub inputs: Vec<Spec>,
    pub outputs: Vec<Spec>,
    /// Why it cannot run, and what to do instead.
    pub reason: String,
}

struct Refusing {
    description: Description,
    reason: String,
}

pub(super) fn open(refusal: &Refusal) -> Box<dyn Engine> {
    let Refusal { inputs, outputs, reason } = refusal.clone();
    let description =
        Description { inputs, outputs, threads: 1, survives_fork: true, ..Description::default() };
    Box::new(Refusing { description, reason })
}

impl Engine for Refusing {
    fn description(&self) -> &Description {
        &self.description
    }

    fn run(&self, _: &[Feed], _: &[usize], _: Control<'_>, _: &mut Results) -> Result<()> {
        bail!(Unsupported, "{}", self.reason)
    }
}
