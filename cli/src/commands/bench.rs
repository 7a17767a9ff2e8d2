//! `ferrule bench`

use std::time::{Duration, Instant};

use ferrule_core::{Request, Result, Session};
use hdrhistogram::Histogram;
use serde::Serialize;

use super::{Described, describe, listing};
use crate::error::caused_by;
use crate::inputs::{Sample, request};
use crate::model::{Model, seconds};
use crate::terminal::{Report, Terminal, counted, table, time};

const BINS: usize = 12;
const BAR_WIDTH: u64 = 40;
/// The share of the time that is spent first on runs that do not count.
const WARM_UP: f64 = 0.1;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    sample: Sample,
    /// How long to measure
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    seconds: Duration,
    /// How many threads call the session at once
    #[arg(long, value_name = "COUNT", default_value = "1", value_parser = clap::value_parser!(u16).range(1..=1024))]
    callers: u16,
}

/// All times are in seconds.
#[derive(Serialize)]
struct Measurement {
    inputs: Vec<Described>,
    providers: Vec<String>,
    threads: usize,
    callers: u16,
    load_seconds: f64,
    runs: u64,
    runs_per_second: f64,
    latency: Latency,
    histogram: Vec<Bin>,
}

#[derive(Serialize)]
struct Latency {
    min: f64,
    p50: f64,
    p90: f64,
    p99: f64,
    max: f64,
    mean: f64,
}

#[derive(Serialize)]
struct Bin {
    up_to: f64,
    runs: u64,
}

pub fn main(arguments: &Arguments, terminal: &Terminal) -> Result<()> {
    let begun = Instant::now();
    let session = arguments.model.open(terminal)?;
    let load_seconds = begun.elapsed().as_secs_f64();
    let inputs = arguments.sample.prove(&session, terminal)?;
    let request = request(&inputs);

    terminal.step(format!("measuring for {:?}", arguments.seconds));
    measure(&session, &request, arguments.seconds.mul_f64(WARM_UP))?;
    let (begun, mut nanoseconds) = (Instant::now(), empty_histogram());
    std::thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| measure(&session, &request, arguments.seconds));
        let callers: Vec<_> = (0..arguments.callers).map(spawn).collect();
        callers.into_iter().try_for_each(|caller| {
            let own = caller.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            nanoseconds.add(own).map_err(caused_by)
        })
    })?;

    let at = |quantile| nanoseconds.value_at_quantile(quantile) as f64 / 1e9;
    terminal.show(&Measurement {
        inputs: describe(&inputs),
        providers: session.providers(),
        threads: session.stats()["threads"] as usize,
        callers: arguments.callers,
        load_seconds,
        runs: nanoseconds.len(),
        runs_per_second: nanoseconds.len() as f64 / begun.elapsed().as_secs_f64(),
        latency: Latency {
            min: at(0.0),
            p50: at(0.5),
            p90: at(0.9),
            p99: at(0.99),
            max: at(1.0),
            mean: nanoseconds.mean() / 1e9,
        },
        histogram: bins(&nanoseconds),
    })
}

fn empty_histogram() -> Histogram<u64> {
    Histogram::new(3).expect("three significant digits are allowed")
}

/// The nanoseconds of each run over about `span`; at least one.
fn measure(session: &Session, request: &Request<'_>, span: Duration) -> Result<Histogram<u64>> {
    let (begun, mut times) = (Instant::now(), empty_histogram());
    loop {
        let start = Instant::now();
        session.execute(request)?;
        times.record(start.elapsed().as_nanos() as u64).map_err(caused_by)?;
        if begun.elapsed() >= span {
            return Ok(times);
        }
    }
}

/// Bins that grow by one factor up to the 99th percentile, and one for the rest, which would squash them.
fn bins(times: &Histogram<u64>) -> Vec<Bin> {
    let (least, usual) = (times.min().max(1) as f64, times.value_at_quantile(0.99) as f64);
    let edge = |step| (least * (usual / least).powf(step as f64 / (BINS - 1) as f64)).round() as u64;
    let mut edges: Vec<_> =
        (1..BINS).map(edge).chain([times.max()]).map(|at| times.highest_equivalent(at)).collect();
    edges.dedup();
    let mut below = 0;
    let bin = |edge| {
        let total = times.count_between(0, edge);
        Bin { up_to: edge as f64 / 1e9, runs: total - std::mem::replace(&mut below, total) }
    };
    edges.into_iter().map(bin).collect()
}

impl Report for Measurement {
    fn text(&self) -> Result<String> {
        let Latency { min, p50, p90, p99, max, mean } = self.latency;
        let latency = [
            ["min", "p50", "p90", "p99", "max", "mean"].map(String::from),
            [min, p50, p90, p99, max, mean].map(time),
        ];
        let tallest = self.histogram.iter().map(|bin| bin.runs).fold(1, u64::max);
        let digits = tallest.to_string().len();
        let bar = |bin: &Bin| {
            let length = (bin.runs * BAR_WIDTH).div_ceil(tallest) as usize;
            [format!("up to {:>7}", time(bin.up_to)), format!("{:digits$}", bin.runs), "#".repeat(length)]
        };
        Ok(format!(
            "Inputs\n{}\nLoaded in {}, on {} with {}\n{} from {}: {:.*} a second\n\nLatency\n{}\n{}",
            listing(&self.inputs)?,
            time(self.load_seconds),
            self.providers.join(", "),
            counted(self.threads, "thread"),
            counted(self.runs as usize, "run"),
            counted(self.callers.into(), "caller"),
            if self.runs_per_second < 100.0 { 2 } else { 0 },
            self.runs_per_second,
            table("  ", latency)?,
            table("  ", self.histogram.iter().map(bar))?,
        ))
    }
}
