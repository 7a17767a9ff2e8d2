//! A session's counts and quantiles.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::histogram::{Histogram, RecentHistogram};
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
/// The upper bounds, in microseconds, of the latency buckets that are reported.
const LATENCY_BOUNDS: [u32; 20] = [
    5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 5_000_000, 10_000_000,
];

#[derive(Default)]
pub(crate) struct Stats {
    runs: AtomicU64,
    /// Whether the last run that was timed took less than [`QUICK`].
    is_quick: AtomicBool,
    errors: [AtomicU64; Status::ALL.len()],
    nanoseconds: Box<RecentHistogram>,
    batch_rows: Histogram,
    reloads: AtomicU64,
    reload_errors: AtomicU64,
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
            self.nanoseconds.add(elapsed.as_nanos() as u64, weight, coarse_time());
            self.is_quick.store(elapsed < QUICK, Relaxed);
        }
    }

    pub fn note_batch(&self, rows: usize) {
        self.note_batches(rows, 1);
    }

    pub fn note_batches(&self, rows: usize, count: u64) {
        self.batch_rows.add(rows as u64, count);
    }

    pub fn note_reload(&self, has_succeeded: bool) {
        self.reloads.fetch_add(1, Relaxed);
        self.reload_errors.fetch_add(u64::from(!has_succeeded), Relaxed);
    }

    pub fn runs(&self) -> u64 {
        self.runs.load(Relaxed)
    }

    pub fn report(&self) -> Vec<(String, f64)> {
        let errors = || {
            Status::ALL.iter().zip(&self.errors).map(|(status, count)| (status, count.load(Relaxed) as f64))
        };
        let (batches, latency) = (self.batch_rows.read(), self.nanoseconds.read_all());
        let recent = self.nanoseconds.read_recent(coarse_time());
        let mut report = vec![
            ("runs".into(), self.runs() as f64),
            ("errors".into(), errors().map(|(_, count)| count).sum()),
            ("reloads".into(), self.reloads.load(Relaxed) as f64),
            ("reload_errors".into(), self.reload_errors.load(Relaxed) as f64),
            ("batches".into(), batches.count()),
            ("batch_size.sum".into(), batches.sum()),
            ("latency.count".into(), latency.count()),
            ("latency.sum".into(), latency.sum() / 1e9),
            ("latency.recent.count".into(), recent.count()),
        ];
        report.extend(errors().map(|(status, count)| (format!("errors.{}", status.name()), count)));
        report.extend(batches.summary().map(|(name, rows)| (format!("batch_size.{name}"), rows)));
        report.extend(latency.summary().map(|(name, time)| (format!("latency.{name}"), time / 1e9)));
        report.extend(recent.summary().map(|(name, time)| (format!("latency.recent.{name}"), time / 1e9)));
        report.extend(
            LATENCY_BOUNDS
                .map(f64::from)
                .map(|bound| (format!("latency.le.{}", bound / 1e6), latency.count_up_to(bound * 1e3))),
        );
        report
    }
}
