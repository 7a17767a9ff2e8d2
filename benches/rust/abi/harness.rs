//! Times two sides in turn within each of criterion's samples, and records the rows of the table.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use criterion::Criterion;
use ferrule_benches::{ferrule, folder, median, raw};

pub struct Bench {
    criterion: Criterion,
    rows: File,
}

/// A bound on the ratio or, in a row without a peer, on Ferrule's own figure.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// No bound, on a figure of which less is better.
    None,
    /// No bound, on a figure of which more is better.
    Higher,
}

pub fn check_equal(ours: &ferrule::Blob, peer: &raw::Value) {
    let expected = peer.floats();
    assert!(
        ours.floats(expected.len()).iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-5),
        "the results differ"
    );
}

fn time(calls: u64, work: &mut impl FnMut()) -> Duration {
    let start = Instant::now();
    (0..calls).for_each(|_| work());
    start.elapsed()
}

impl Bench {
    pub fn new() -> Self {
        let out = folder("FERRULE_BENCH_OUT", "bench");
        std::fs::create_dir_all(&out).unwrap();
        let criterion = Criterion::default()
            .sample_size(SAMPLES)
            .nresamples(2000)
            .warm_up_time(Duration::from_millis(200));
        let criterion = criterion.output_directory(&out.join("criterion"));
        Self { criterion, rows: File::create(out.join("c.jsonl")).unwrap() }
    }

    /// The seconds a call of each side, over about `seconds` for each: the peer's median, and that times the
    /// median ratio of adjacent turns.
    pub fn compare(
        &mut self,
        name: &str,
        seconds: f64,
        mut ours: impl FnMut(),
        mut peer: impl FnMut(),
    ) -> (f64, f64) {
        let mut turns: Vec<(f64, f64)> = Vec::new();
        let (_, once) = (time(1, &mut ours), time(3, &mut peer) / 3);
        let turn = (TURN.div_duration_f64(once) as u64).max(1);
        let mut group = self.criterion.benchmark_group("abi");
        group
            .sampling_mode(criterion::SamplingMode::Flat)
            .measurement_time(Duration::from_secs_f64(2.0 * seconds));
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|calls| {
                let mut total = Duration::ZERO;
                for done in (0..calls).step_by(turn as usize) {
                    let calls = turn.min(calls - done);
                    let peer_first = turns.len().is_multiple_of(2).then(|| time(calls, &mut peer));
                    let own = time(calls, &mut ours);
                    let other = peer_first.unwrap_or_else(|| time(calls, &mut peer));
                    turns.push((own.div_duration_f64(other), other.as_secs_f64() / calls as f64));
                    total += own;
                }
                total
            });
        });
        group.finish();
        let (mut ratios, mut peer_times): (Vec<f64>, Vec<f64>) = turns.into_iter().unzip();
        let other = median(&mut peer_times);
        (median(&mut ratios) * other, other)
    }

    pub fn row(
        &mut self,
        work: &str,
        against: &str,
        (ours, peer): (f64, Option<f64>),
        unit: &str,
        target: Target,
        note: &str,
    ) {
        let (bound, better) = match target {
            Target::AtMost(bound) => (Some(bound), "lower"),
            Target::AtLeast(bound) => (Some(bound), "higher"),
            Target::None => (None, "lower"),
            Target::Higher => (None, "higher"),
        };
        let row = serde_json::json!({
            "work": work, "against": against, "ours": ours, "peer": peer, "unit": unit,
            "ratio": peer.map(|peer| ours / peer), "target": bound, "better": better, "note": note,
        });
        println!("{row}");
        writeln!(self.rows, "{row}").unwrap();
    }

    /// A row for two times in seconds.
    pub fn times(&mut self, work: &str, against: &str, (ours, peer): (f64, f64), target: Target) {
        let (scale, unit) = if peer < 1e-3 { (1e6, "µs") } else { (1e3, "ms") };
        self.row(work, against, (ours * scale, Some(peer * scale)), unit, target, "");
    }
}

const SAMPLES: usize = 40;
/// Short, so that both sides meet a shared machine in the same state.
const TURN: Duration = Duration::from_millis(1);
