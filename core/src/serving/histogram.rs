//! Histograms that any number of threads add to, without a lock or an allocation.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

/// Buckets per power of two. Values up to twice this are exact, and the others within 2%.
const STEPS: u64 = 32;
/// Enough for 2^42: over an hour in nanoseconds.
const BUCKETS: usize = 38 * STEPS as usize;
/// Recent values are those of the current period and the one before it.
const PERIOD: Duration = Duration::from_secs(30);

pub(super) struct Histogram {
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
    pub fn add(&self, value: u64, weight: u64) {
        let shift = (value / STEPS).max(1).ilog2();
        let bucket = (u64::from(shift) * STEPS + (value >> shift)) as usize;
        self.buckets[bucket.min(BUCKETS - 1)].fetch_add(weight, Relaxed);
        self.sum.fetch_add(value.saturating_mul(weight), Relaxed);
        self.max.fetch_max(value, Relaxed);
    }

    pub fn read(&self) -> Counts {
        let buckets = self.buckets.iter().map(|count| count.load(Relaxed)).collect();
        Counts { buckets, sum: self.sum.load(Relaxed), max: self.max.load(Relaxed) as f64 }
    }

    fn copy_counts_from(&self, other: &Self) {
        self.buckets.iter().zip(&other.buckets).for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
        self.sum.store(other.sum.load(Relaxed), Relaxed);
    }
}

/// A histogram that also tells its recent values apart. The first value of each period saves a copy of the counts,
/// and a reader subtracts that, so the other values cost no more than in a plain histogram.
#[derive(Default)]
pub(super) struct RecentHistogram {
    all: Histogram,
    /// The latest period that has had a value.
    latest_period: AtomicU64,
    /// For even and for odd periods: the latest one's number, and the counts at its start.
    starts: [(AtomicU64, Histogram); 2],
}

/// Periods count from 2, so that the 0 of an unused copy is neither the current one nor the one before.
fn period_of(now: Duration) -> u64 {
    now.as_secs() / PERIOD.as_secs() + 2
}

impl RecentHistogram {
    pub fn add(&self, value: u64, weight: u64, now: Duration) {
        let period = period_of(now);
        if self.latest_period.load(Relaxed) < period && self.latest_period.fetch_max(period, Relaxed) < period
        {
            let (number, start) = &self.starts[period as usize % 2];
            start.copy_counts_from(&self.all);
            number.store(period, Release);
        }
        self.all.add(value, weight);
    }

    pub fn read_all(&self) -> Counts {
        self.all.read()
    }

    pub fn read_recent(&self, now: Duration) -> Counts {
        let start_of = |period: u64| {
            let (number, start) = &self.starts[period as usize % 2];
            (number.load(Acquire) == period).then(|| start.read())
        };
        let period = period_of(now);
        let start = start_of(period - 1).or_else(|| start_of(period));
        start.map_or_else(Counts::default, |start| self.all.read().since(&start))
    }
}

/// What a histogram held at one moment.
#[derive(Default)]
pub(super) struct Counts {
    buckets: Vec<u64>,
    sum: u64,
    max: f64,
}

fn middle_of(bucket: usize) -> f64 {
    let shift = (bucket as u64 / STEPS).saturating_sub(1);
    ((bucket as u64 - shift * STEPS) << shift) as f64 + ((1_u64 << shift) - 1) as f64 / 2.0
}

impl Counts {
    fn since(mut self, start: &Self) -> Self {
        self.buckets.iter_mut().zip(&start.buckets).for_each(|(now, &then)| *now = now.saturating_sub(then));
        self.sum = self.sum.saturating_sub(start.sum);
        self.max = self.buckets.iter().rposition(|&count| count > 0).map_or(0.0, middle_of).min(self.max);
        self
    }

    pub fn count(&self) -> f64 {
        self.buckets.iter().sum::<u64>() as f64
    }

    pub fn count_up_to(&self, bound: f64) -> f64 {
        let within = self.buckets.iter().enumerate().take_while(|&(bucket, _)| middle_of(bucket) <= bound);
        within.map(|(_, count)| count).sum::<u64>() as f64
    }

    pub fn sum(&self) -> f64 {
        self.sum as f64
    }

    pub fn summary(&self) -> [(&'static str, f64); 5] {
        let total = self.count();
        let quantile = |share: f64| {
            let mut seen = 0;
            let reaches = |count: &u64| {
                seen += count;
                seen as f64 >= share * total
            };
            middle_of(self.buckets.iter().position(reaches).unwrap_or(0)).min(self.max)
        };
        [
            ("mean", self.sum() / total.max(1.0)),
            ("p50", quantile(0.5)),
            ("p90", quantile(0.9)),
            ("p99", quantile(0.99)),
            ("max", self.max),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_and_bounds_are_within_two_percent_of_the_sorted_values() {
        let mut random = fastrand::Rng::with_seed(5);
        for bits in [3, 6, 12, 24, 40] {
            let mut values: Vec<u64> = (0..1000).map(|_| random.u64(1..1 << bits)).collect();
            let histogram = Histogram::default();
            values.iter().for_each(|&value| histogram.add(value, 1));
            values.sort_unstable();
            let counts = histogram.read();
            let up_to = |bound: f64| values.partition_point(|&value| value as f64 <= bound) as f64;
            for ((_, found), rank) in counts.summary()[1..].iter().zip([499, 899, 989, 999]) {
                let exact = values[rank] as f64;
                assert!((found / exact - 1.0).abs() < 0.02, "{found} for {exact}");
                assert!((up_to(0.98 * exact)..=up_to(1.02 * exact)).contains(&counts.count_up_to(exact)));
            }
        }
    }

    #[test]
    fn recent_values_are_those_of_this_period_and_the_one_before() {
        let mut random = fastrand::Rng::with_seed(6);
        let (histogram, mut now, mut added) = (RecentHistogram::default(), 0, Vec::new());
        for _ in 0..500 {
            now += random.choice([0, 1, 7, 29, 31, 100]).unwrap();
            if random.bool() {
                let value = random.u64(1..64);
                histogram.add(value, 1, Duration::from_secs(now));
                added.push((now, value));
            }
            let recent =
                || added.iter().filter(|(time, _)| time / 30 + 1 >= now / 30).map(|&(_, value)| value);
            let counts = histogram.read_recent(Duration::from_secs(now));
            assert_eq!((counts.count(), counts.sum), (recent().count() as f64, recent().sum()));
            assert_eq!(counts.max, recent().max().unwrap_or(0) as f64);
        }
        assert_eq!(histogram.read_all().count(), added.len() as f64);
    }
}
