//! `ferrule bench`

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ferrule_core::{Error, Request, Result, Session, Status};
use hdrhistogram::Histogram;
use serde::Serialize;

use super::{Described, describe, listing};
use crate::error::{Failure, caused_by};
use crate::inputs::request;
use crate::model::{Model, seconds};
use crate::sample::Sample;
use crate::terminal::{Report, Terminal, counted, table, time};

const BINS: usize = 12;
const BAR_WIDTH: u64 = 40;
/// The length of the warm-up, as a fraction of the measured time.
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

pub fn main(arguments: &Arguments, terminal: &Terminal) -> Result<(), Failure> {
    let begun = Instant::now();
    let session = arguments.model.open(terminal)?;
    let load_seconds = begun.elapsed().as_secs_f64();
    let inputs = arguments.sample.try_on(&session, terminal)?;
    let request = request(&inputs);

    terminal.step(format!("measuring for {:?}", arguments.seconds));
    measure_callers(&session, &request, 1, arguments.seconds.mul_f64(WARM_UP))?;
    let begun = Instant::now();
    let nanoseconds = measure_callers(&session, &request, arguments.callers, arguments.seconds)?;

    let at = |quantile| nanoseconds.value_at_quantile(quantile) as f64 / 1e9;
    Ok(terminal.show(&Measurement {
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
    })?)
}

fn empty_histogram() -> Histogram<u64> {
    Histogram::new(3).expect("three significant digits are allowed")
}

/// The nanoseconds of each run, when this thread and `callers - 1` others call the session for about `span`.
fn measure_callers(
    session: &Session,
    request: &Request<'_>,
    callers: u16,
    span: Duration,
) -> Result<Histogram<u64>> {
    let stop = AtomicBool::new(false);
    let call = || measure(session, request, span, &stop);
    std::thread::scope(|scope| {
        let start = |started| {
            std::thread::Builder::new().spawn_scoped(scope, call).map_err(|cause| {
                stop.store(true, Ordering::Relaxed);
                let message =
                    format!("only {started} of {callers} callers could start: {cause}; lower --callers");
                Error::new(Status::Limit, message)
            })
        };
        let others = (1..callers).map(start).collect::<Result<Vec<_>>>()?;
        let mut times = call()?;
        for other in others {
            times
                .add(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
                .map_err(caused_by)?;
        }
        Ok(times)
    })
}

/// The nanoseconds of each run, for about `span` or until `stop` is set. It runs at least once.
fn measure(
    session: &Session,
    request: &Request<'_>,
    span: Duration,
    stop: &AtomicBool,
) -> Result<Histogram<u64>> {
    let (begun, mut times) = (Instant::now(), empty_histogram());
    loop {
        let start = Instant::now();
        session.execute(request)?;
        times.record(start.elapsed().as_nanos() as u64).map_err(caused_by)?;
        if begun.elapsed() >= span || stop.load(Ordering::Relaxed) {
            return Ok(times);
        }
    }
}

/// Bins on a logarithmic scale up to the 99th percentile. The slowest 1% share a last bin, so that outliers
/// do not stretch the scale.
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
