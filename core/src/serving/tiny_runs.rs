//! Which runs are short enough for a thread that must not be held up, such as the carrier of a virtual thread.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::engine::Feed;

/// Handing a run to another thread and back costs tens of microseconds, which is a small share of this.
const TINY: Duration = Duration::from_micros(500);
/// Any run is slow if its thread is preempted, so it takes this many slow ones in a row to change the verdict.
const SLOW_RUNS: u32 = 4;

/// Learns from timed runs up to which size of inputs a model's runs are tiny. At first none is.
pub(crate) struct TinyRuns {
    /// For each output, since one may cost far more than another: it is quick for inputs smaller than this.
    size_limits: Box<[AtomicUsize]>,
    /// How many runs that counted as tiny were slow, since the last one that was not.
    slow_runs: AtomicU32,
}

impl TinyRuns {
    pub fn new(output_count: usize) -> Self {
        Self { size_limits: (0..output_count).map(|_| AtomicUsize::new(0)).collect(), slow_runs: 0.into() }
    }

    /// Bytes, or elements for the values that are not dense tensors.
    #[inline]
    pub fn size_of(feeds: &[Feed]) -> usize {
        feeds.iter().map(|feed| feed.blob.size().max(feed.blob.count())).sum()
    }

    #[inline]
    pub fn includes(&self, size: usize, outputs: &[usize]) -> bool {
        outputs.iter().all(|&output| size < self.size_limits[output].load(Relaxed))
    }

    /// Notes the engine's time for one run. Threads that race here may lose a count.
    pub fn note(&self, size: usize, outputs: &[usize], time: Duration) {
        if self.includes(size, outputs) {
            let before = self.slow_runs.load(Relaxed);
            let after = if time < TINY { 0 } else { before + 1 };
            if after != before {
                self.slow_runs.store(after % SLOW_RUNS, Relaxed);
            }
            if after < SLOW_RUNS {
                return;
            }
        }
        for limit in outputs.iter().map(|&output| &self.size_limits[output]) {
            match (time < TINY, size < limit.load(Relaxed)) {
                (true, false) => limit.store(size + 1, Relaxed),
                (false, true) => limit.store(size, Relaxed),
                _ => {}
            }
        }
    }

    pub fn forget(&self) {
        self.size_limits.iter().for_each(|limit| limit.store(0, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sizes_and_outputs_that_were_quick_are_tiny() {
        let runs = TinyRuns::new(2);
        let tiny_sizes_after = |size, microseconds| {
            runs.note(size, &[0], Duration::from_micros(microseconds));
            (0..100).filter(|&size| runs.includes(size, &[0])).count()
        };
        assert_eq!(tiny_sizes_after(10, 5000), 0);
        assert_eq!(tiny_sizes_after(10, 5), 11);
        assert_eq!(tiny_sizes_after(50, 5000), 11);
        assert_eq!(tiny_sizes_after(8, 5000), 11);
        assert_eq!(tiny_sizes_after(3, 5), 11);
        assert_eq!([(); 4].map(|()| tiny_sizes_after(8, 5000)), [11, 11, 11, 8]);
        assert!(!runs.includes(1, &[0, 1]));
    }
}
