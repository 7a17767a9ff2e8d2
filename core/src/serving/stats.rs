//! A session's cumulative counts and quantiles.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::Status;
use crate::error::Result;
use crate::sys::coarse_time;

/// Reading the precise clock twice would slow runs that are faster than this, so only a sample of them is timed.
const QUICK: Duration = Duration::from_micros(20);
/// One quick run in this many is timed, and is counted this many times. It is a prime, so that a caller who repeats
/// a pattern of runs does not have the same one sampled each time.
const SAMPLING: u64 = 31;
/// The low-resolution clock can measure a run this long, so each is recorded, once, whether it was sampled or not.
const OUTLIER: Duration = Duration::from_millis(11);

#[derive(Default)]
pub(crate) struct Stats {
    runs: AtomicU64,
    /// Whether the last run that was timed took less than [`QUICK`].
    is_quick: AtomicBool,
    errors: [AtomicU64; Status::ALL.len()],
    nanoseconds: Histogram,
    batch_rows: Histogram,
}

/// When a run began.
#[derive(Clone, Copy)]
pub(crate) enum Stopwatch {
    /// The run is timed by the precise clock, and counts as `weight` runs in the histogram.
    Sampled { start: Instant, weight: u64 },
    /// The run is recorded only if the cheap, low-resolution clock shows it to be an outlier.
    Unsampled { start: Duration },
}

impl Stats {
    /// Does `run`, and records its outcome and its latency.
    #[inline]
    pub fn record<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let stopwatch = self.start();
        let result = run();
        self.finish(&stopwatch, result.as_ref().err().map(crate::Error::status));
        result
    }

    #[inline]
    pub fn start(&self) -> Stopwatch {
        let serial = self.runs.fetch_add(1, Relaxed);
        let weight = if self.is_quick.load(Relaxed) { SAMPLING } else { 1 };
        if weight == 1 || serial.is_multiple_of(SAMPLING) {
            Stopwatch::Sampled { start: Instant::now(), weight }
        } else {
            Stopwatch::Unsampled { start: coarse_time() }
        }
    }

    #[inline]
    pub fn finish(&self, stopwatch: &Stopwatch, failure: Option<Status>) {
        if let Some(status) = failure {
            self.errors[status as usize - 1].fetch_add(1, Relaxed);
            return;
        }
        let (elapsed, weight) = match *stopwatch {
            Stopwatch::Sampled { start, weight } => (start.elapsed(), weight),
            Stopwatch::Unsampled { start } => (coarse_time() - start, 0),
        };
        let weight = if elapsed >= OUTLIER { 1 } else { weight };
        if weight > 0 {
            self.nanoseconds.add(elapsed.as_nanos() as u64, weight);
            self.is_quick.store(elapsed < QUICK, Relaxed);
        }
    }

    pub fn note_batch(&self, rows: usize) {
        self.note_batches(rows, 1);
    }

    pub fn note_batches(&self, rows: usize, count: u64) {
        self.batch_rows.add(rows as u64, count);
    }

    pub fn runs(&self) -> u64 {
        self.runs.load(Relaxed)
    }

    pub fn report(&self) -> Vec<(String, f64)> {
        let errors = || {
            Status::ALL.iter().zip(&self.errors).map(|(status, count)| (status, count.load(Relaxed) as f64))
        };
        let mut report = vec![
            ("runs".into(), self.runs() as f64),
            ("errors".into(), errors().map(|(_, count)| count).sum()),
            ("batches".into(), self.batch_rows.counts().iter().sum::<u64>() as f64),
        ];
        report.extend(errors().map(|(status, count)| (format!("errors.{}", status.name()), count)));
        report.extend(self.batch_rows.summary().map(|(name, rows)| (format!("batch_size.{name}"), rows)));
        report.extend(self.nanoseconds.summary().map(|(name, time)| (format!("latency.{name}"), time / 1e9)));
        report
    }
}

/// Buckets per power of two. Values up to twice this are exact, and the others within 2%.
const STEPS: u64 = 32;
/// Enough for 2^42: over an hour in nanoseconds.
const BUCKETS: usize = 38 * STEPS as usize;

struct Histogram {
    buckets: [AtomicU64; BUCKETS],
    sum: AtomicU64,
    max: AtomicU64,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { buckets: [const { AtomicU64::new(0) }; BUCKETS], sum: 0.into(), max: 0.into() }
    }
}

impl Histogram {
    fn add(&self, value: u64, weight: u64) {
        let shift = (value / STEPS).max(1).ilog2();
        let bucket = (u64::from(shift) * STEPS + (value >> shift)) as usize;
        self.buckets[bucket.min(BUCKETS - 1)].fetch_add(weight, Relaxed);
        self.sum.fetch_add(value.saturating_mul(weight), Relaxed);
        self.max.fetch_max(value, Relaxed);
    }

    fn middle_of(bucket: usize) -> f64 {
        let shift = (bucket as u64 / STEPS).saturating_sub(1);
        ((bucket as u64 - shift * STEPS) << shift) as f64 + ((1_u64 << shift) - 1) as f64 / 2.0
    }

    fn counts(&self) -> Vec<u64> {
        self.buckets.iter().map(|count| count.load(Relaxed)).collect()
    }

    fn summary(&self) -> [(&'static str, f64); 5] {
        let (counts, max) = (self.counts(), self.max.load(Relaxed) as f64);
        let total = counts.iter().sum::<u64>() as f64;
        let quantile = |share: f64| {
            let mut seen = 0;
            let reaches = |count: &u64| {
                seen += count;
                seen as f64 >= share * total
            };
            Self::middle_of(counts.iter().position(reaches).unwrap_or(0)).min(max)
        };
        let mean = self.sum.load(Relaxed) as f64 / total.max(1.0);
        [
            ("mean", mean),
            ("p50", quantile(0.5)),
            ("p90", quantile(0.9)),
            ("p99", quantile(0.99)),
            ("max", max),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::Histogram;

    #[test]
    fn quantiles_are_within_two_percent_of_the_sorted_values() {
        let mut random = fastrand::Rng::with_seed(5);
        for bits in [3, 6, 12, 24, 40] {
            let mut values: Vec<u64> = (0..1000).map(|_| random.u64(1..1 << bits)).collect();
            let histogram = Histogram::default();
            values.iter().for_each(|&value| histogram.add(value, 1));
            values.sort_unstable();
            for ((_, found), rank) in histogram.summary()[1..].iter().zip([499, 899, 989, 999]) {
                assert!((found / values[rank] as f64 - 1.0).abs() < 0.02, "{found} for {}", values[rank]);
            }
        }
    }
}
