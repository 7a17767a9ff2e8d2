//! `ferrule tune`

use std::time::Duration;

use ferrule_core::Result;
use serde::Serialize;

use super::{Described, describe, listing};
use crate::error::Failure;
use crate::inputs::request;
use crate::model::{Model, seconds};
use crate::sample::Sample;
use crate::terminal::{Report, Terminal, table, time};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    sample: Sample,
    /// How long to measure in all, loading aside
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    seconds: Duration,
}

#[derive(Serialize)]
struct Tuning {
    inputs: Vec<Described>,
    candidates: Vec<Candidate>,
    best: Choice,
}

#[derive(PartialEq, Serialize)]
struct Choice {
    provider: String,
    threads: usize,
}

#[derive(Serialize)]
struct Candidate {
    #[serde(flatten)]
    choice: Choice,
    median_seconds: Option<f64>,
    dropped: Option<String>,
}

pub fn main(arguments: &Arguments, terminal: &Terminal) -> Result<(), Failure> {
    let options = arguments.model.options_with_plugins()?;
    // The CPU provider opens the model even if one of the candidate providers does not work.
    let session = arguments.model.open_with(&arguments.model.options_on_cpu()?, terminal)?;
    let inputs = arguments.sample.try_on(&session, terminal)?;
    drop(session);
    terminal.step("timing each provider and thread count");
    let found =
        ferrule_core::tune(arguments.model.source(), &options, &request(&inputs), Some(arguments.seconds))?;
    let best = &found.candidates[found.best_position];
    let candidate = |candidate: ferrule_core::Candidate| Candidate {
        choice: Choice { provider: candidate.provider, threads: candidate.threads },
        median_seconds: candidate.outcome.as_ref().ok().map(Duration::as_secs_f64),
        dropped: candidate.outcome.err(),
    };
    Ok(terminal.show(&Tuning {
        inputs: describe(&inputs),
        best: Choice { provider: best.provider.clone(), threads: best.threads },
        candidates: found.candidates.into_iter().map(candidate).collect(),
    })?)
}

impl Report for Tuning {
    fn text(&self) -> Result<String> {
        let row = |candidate: &Candidate| {
            let remark = match &candidate.dropped {
                Some(reason) => format!("dropped: {reason}"),
                None if candidate.choice == self.best => "best".into(),
                None => String::new(),
            };
            let Choice { provider, threads } = &candidate.choice;
            [provider.clone(), threads.to_string(), candidate.median_seconds.map_or("-".into(), time), remark]
        };
        let heading = ["provider", "threads", "median", ""].map(String::from);
        Ok(format!(
            "Inputs\n{}\nCandidates\n{}\nUse -O provider={} -O threads={}",
            listing(&self.inputs)?,
            table("  ", [heading].into_iter().chain(self.candidates.iter().map(row)))?,
            self.best.provider,
            self.best.threads,
        ))
    }
}
