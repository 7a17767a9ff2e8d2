//! `ferrule tune`

use std::time::Duration;

use ferrule_core::{Options, Result};
use serde::Serialize;

use super::{Described, describe, listing};
use crate::inputs::{Sample, request};
use crate::model::{Model, seconds};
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

pub fn main(arguments: &Arguments, terminal: &Terminal) -> Result<()> {
    let mut options = arguments.model.options()?;
    let inputs =
        arguments.sample.prove(&arguments.model.open_with(&on_cpu(&options)?, terminal)?, terminal)?;
    arguments.model.add_plugins(&mut options)?;
    terminal.step("timing each provider and thread count");
    let found =
        ferrule_core::tune(arguments.model.source(), &options, &request(&inputs), Some(arguments.seconds))?;
    let candidate = |candidate: ferrule_core::Candidate| Candidate {
        choice: Choice { provider: candidate.provider, threads: candidate.threads },
        median_seconds: candidate.outcome.as_ref().ok().map(Duration::as_secs_f64),
        dropped: candidate.outcome.err(),
    };
    terminal.show(&Tuning {
        inputs: describe(&inputs),
        best: Choice {
            provider: found.best.get("provider")?,
            threads: found.best.get("threads")?.parse().unwrap_or_default(),
        },
        candidates: found.candidates.into_iter().map(candidate).collect(),
    })
}

/// Options that open the model even if a provider among the candidates does not work.
fn on_cpu(options: &Options) -> Result<Options> {
    let mut kept = options.entries().filter(|(key, _)| !key.starts_with("provider"));
    kept.try_fold(Options::default(), |options, (key, value)| options.with(key, value))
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
