//! Whether the blocking runs of a session with `max_batch` go through its queue, or run at once.
//!
//! Joining runs costs each caller a sleep and a wake-up, and not every model earns that back. Runs that are cheaper
//! than a wake-up are never queued. For other models the gain depends on the engine, the machine and the callers, so
//! the session measures its throughput, tries the other way now and then, and keeps the faster.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::sync::Mutex;

/// About what a caller's sleep and wake-up cost.
const WAKE_UP: Duration = Duration::from_micros(10);
/// How many runs in a row must be cheaper than a wake-up before runs count as cheap.
const CHEAP_RUNS: u32 = 16;
/// How many of those one costly run cancels. A single run that is preempted must not change the verdict.
const COSTLY_RUN_WEIGHT: u32 = 4;

/// Throughput is measured over windows that last at least this long, and have at least [`WINDOW_RUNS`].
const WINDOW: Duration = Duration::from_millis(10);
const WINDOW_RUNS: u64 = 128;
/// The fewest windows between two trials.
const MIN_HOLD: u32 = 4;
/// The share of the throughput that trials of the slower way may cost.
const TRIAL_BUDGET: f64 = 0.01;
/// Running at once must be this much faster to win, because the queue gives steadier latencies.
const MARGIN: f64 = 1.02;

/// Every run reads it, so it shares no cache line with counters that every run writes.
#[repr(align(128))]
pub(crate) struct BatchPolicy {
    /// From 0 to [`CHEAP_RUNS`]. `is_cheap` changes when this reaches either end.
    cheapness: AtomicU32,
    is_cheap: AtomicBool,
    /// The opposite of [`Trials::is_batching`], for reading without its lock.
    skips_queue: AtomicBool,
    /// How many runs have had to wait in the queue.
    waits: AtomicU64,
    /// `None` if the host has set `concurrency`, which a trial would exceed.
    trials: Option<Mutex<Trials>>,
}

impl BatchPolicy {
    pub fn new(allows_trials: bool) -> Self {
        Self {
            cheapness: 0.into(),
            is_cheap: false.into(),
            skips_queue: false.into(),
            waits: 0.into(),
            trials: allows_trials.then(|| Mutex::new(Trials::new(Instant::now()))),
        }
    }

    /// Whether runs cost less than a wake-up.
    #[inline]
    pub fn is_cheap(&self) -> bool {
        self.is_cheap.load(Relaxed)
    }

    #[inline]
    pub fn runs_at_once(&self) -> bool {
        self.is_cheap() || self.skips_queue.load(Relaxed)
    }

    /// Notes how long the engine took for one run or batch. Threads that race here may lose a count.
    pub fn note_run_time(&self, time: Duration) {
        let before = self.cheapness.load(Relaxed);
        let after = match time < WAKE_UP {
            true => (before + 1).min(CHEAP_RUNS),
            false => before.saturating_sub(COSTLY_RUN_WEIGHT),
        };
        if after != before {
            self.cheapness.store(after, Relaxed);
            if after == 0 || after == CHEAP_RUNS {
                self.is_cheap.store(after > 0, Relaxed);
            }
        }
    }

    pub fn note_wait(&self) {
        self.waits.fetch_add(1, Relaxed);
    }

    /// Notes that the session has started `runs` runs by `now`.
    pub fn note_progress(&self, now: Instant, runs: u64) {
        if !self.is_cheap()
            && let Some(mut trials) = self.trials.as_ref().and_then(Mutex::try_lock)
            && trials.advance(Progress { time: now, runs, waits: self.waits.load(Relaxed) })
        {
            self.skips_queue.store(!trials.is_batching, Relaxed);
        }
    }
}

#[derive(Clone, Copy)]
struct Progress {
    time: Instant,
    runs: u64,
    waits: u64,
}

/// Compares the throughput of the two ways.
struct Trials {
    is_batching: bool,
    phase: Phase,
    window_start: Progress,
    /// Runs a second in the last two windows before the trial. The higher counts, as a stall can only lower one.
    held_rates: [f64; 2],
    /// How many windows the latest hold was given.
    hold: u32,
}

enum Phase {
    /// The way that won is used for this many more windows.
    Holding(u32),
    /// A trial's first window is not measured, because runs that began the other way end in it.
    Settling,
    Measuring,
}

impl Trials {
    fn new(now: Instant) -> Self {
        Self {
            is_batching: true,
            phase: Phase::Holding(2),
            window_start: Progress { time: now, runs: 0, waits: 0 },
            held_rates: [0.0; 2],
            hold: MIN_HOLD,
        }
    }

    /// Ends the current window if it is complete, and returns whether it did.
    fn advance(&mut self, now: Progress) -> bool {
        let start = self.window_start;
        let (elapsed, runs) = (now.time.duration_since(start.time), now.runs.saturating_sub(start.runs));
        if elapsed < WINDOW || runs < WINDOW_RUNS {
            return false;
        }
        self.window_start = now;
        let rate = runs as f64 / elapsed.as_secs_f64();
        // A queue in which nobody waits costs nothing, so there is nothing to compare.
        let is_free = self.is_batching && now.waits == start.waits;
        self.phase = match self.phase {
            Phase::Holding(windows) => {
                self.held_rates = [self.held_rates[1], rate];
                if windows > 1 || is_free {
                    Phase::Holding(windows.saturating_sub(1))
                } else {
                    self.is_batching = !self.is_batching;
                    Phase::Settling
                }
            }
            Phase::Settling => Phase::Measuring,
            Phase::Measuring => {
                self.conclude(rate, is_free);
                Phase::Holding(self.hold)
            }
        };
        true
    }

    /// Keeps the way that was tried or goes back to the other, and chooses when to try again.
    fn conclude(&mut self, tried_rate: f64, is_free: bool) {
        let held_rate = self.held_rates[0].max(self.held_rates[1]);
        let tried_way_wins = match self.is_batching {
            true => is_free || tried_rate * MARGIN >= held_rate,
            false => tried_rate > held_rate * MARGIN,
        };
        if tried_way_wins {
            // The win may be noise, so it is soon put to the test again.
            self.hold = MIN_HOLD;
            return;
        }
        self.is_batching = !self.is_batching;
        let lost_windows = 2.0 * (1.0 - tried_rate / held_rate);
        self.hold = ((lost_windows / TRIAL_BUDGET) as u32).clamp(MIN_HOLD, 8 * self.hold);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Callers who keep a session busy, on a simulated clock.
    struct Load {
        policy: BatchPolicy,
        now: Instant,
        runs: u64,
        random: fastrand::Rng,
    }

    impl Load {
        fn new(allows_trials: bool) -> Self {
            let (policy, random) = (BatchPolicy::new(allows_trials), fastrand::Rng::with_seed(15));
            Self { policy, now: Instant::now(), runs: 0, random }
        }

        /// The throughput over 20 seconds, given each way's, on a machine whose speed varies by 10%.
        fn rate(&mut self, batched: f64, at_once: f64, do_callers_wait: bool) -> f64 {
            let (end, runs_before) = (self.now + Duration::from_secs(20), self.runs);
            while self.now < end {
                let rate = if self.policy.runs_at_once() { at_once } else { batched };
                if do_callers_wait && !self.policy.runs_at_once() {
                    self.policy.note_wait();
                }
                self.runs += 64;
                self.now += Duration::from_secs_f64(64.0 / rate * (0.9 + 0.2 * self.random.f64()));
                self.policy.note_progress(self.now, self.runs);
            }
            (self.runs - runs_before) as f64 / 20.0
        }
    }

    #[test]
    fn throughput_stays_near_that_of_the_faster_way_even_when_that_changes() {
        let mut load = Load::new(true);
        for (batched, at_once) in [(5e4, 1e4), (5e4, 5e4), (4e4, 5e4), (1e4, 5e4), (4.7e4, 5e4), (2e4, 1e4)] {
            // The first period includes the time that it takes to notice the change.
            let (first, second) = (load.rate(batched, at_once, true), load.rate(batched, at_once, true));
            let best = f64::max(batched, at_once);
            assert!(first > 0.9 * best && second > 0.97 * best, "{first} and {second} of {best}");
        }
    }

    #[test]
    fn nothing_is_tried_while_nobody_waits_or_if_the_host_has_set_the_concurrency() {
        assert!(Load::new(true).rate(1e4, 5e4, false) < 1.01e4);
        assert!(Load::new(false).rate(1e4, 5e4, true) < 1.01e4);
    }

    #[test]
    fn cheap_runs_skip_the_queue_until_several_are_costly() {
        let policy = BatchPolicy::new(false);
        let runs_at_once_after = |count, microseconds| {
            (0..count).for_each(|_| policy.note_run_time(Duration::from_micros(microseconds)));
            policy.runs_at_once()
        };
        assert!(!runs_at_once_after(100, 50));
        assert!(!runs_at_once_after(3, 2));
        assert!(runs_at_once_after(20, 2));
        assert!(runs_at_once_after(1, 5000));
        assert!(!runs_at_once_after(4, 50));
    }
}
