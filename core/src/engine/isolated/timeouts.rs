//! How long the host waits for a worker. The "Isolation" section of `docs/reliability.md` states these limits.

use std::time::Duration;

use super::process::KillReason;

/// How often a worker sends a heartbeat, and checks that its host is alive.
pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(200);
/// The longest that the host goes without looking at a worker.
pub(super) const MONITOR_INTERVAL: Duration = Duration::from_millis(500);
/// A worker that is silent for this long is stopped or frozen. Its heartbeat has a thread to itself, so a slow
/// load or run does not delay it.
pub(super) const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
/// The same for a retired worker, which has already failed to answer once.
pub(super) const RETIRED_HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(2);

/// How often a waiting caller looks for a cancel. Deadlines are waited for exactly.
pub(super) const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// How long a worker has to stop a run before the run counts as stuck.
pub(super) const CANCEL_TIMEOUT: Duration = Duration::from_millis(50);
/// How long a retired worker has to finish its other runs, which may be waiting for the stuck one.
pub(super) const DRAIN_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a worker has to exit once it is told to, or once its connection has ended.
pub(super) const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// A channel is closed when it has been idle for between one and two times this.
pub(super) const IDLE_CHANNEL_TIMEOUT: Duration = Duration::from_secs(1);

/// The limit on a request whose normal duration is unknown, such as the first load. A provider that compiles
/// the model can take very long.
pub(super) const LONGEST_REQUEST: Duration = Duration::from_secs(4 * 3600);
/// Such a request is deadlocked if it uses less than [`MIN_PROGRESS`] of processor time in this long.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(60);
const MIN_PROGRESS: Duration = Duration::from_millis(10);

/// The limit on a new worker's load, given how long the first worker's took.
pub(super) fn restart_timeout(first_load: Duration) -> Duration {
    Duration::from_secs(10) + first_load * 10
}

/// Decides when to give up on a request that has no deadline from a caller.
pub(super) struct Watchdog {
    timeout: Duration,
    waited: Duration,
    /// The values of `waited` and of the worker's processor time when it last made progress.
    last_progress: (Duration, Duration),
}

impl Watchdog {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, waited: Duration::ZERO, last_progress: Default::default() }
    }

    /// Notes that the wait went on for `step`, and that the worker has used `cpu_time` in all.
    pub fn check(&mut self, step: Duration, cpu_time: Duration) -> Result<(), KillReason> {
        self.waited += step;
        if cpu_time >= self.last_progress.1 + MIN_PROGRESS {
            self.last_progress = (self.waited, cpu_time);
        }
        if self.waited >= self.timeout {
            Err(KillReason::TooSlow(self.timeout))
        } else if self.waited - self.last_progress.0 >= PROGRESS_TIMEOUT {
            Err(KillReason::NoProgress(PROGRESS_TIMEOUT))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After how many seconds a request is given up, if it uses `cpu_per_second` of processor time.
    fn seconds_allowed(cpu_per_second: Duration) -> Option<u32> {
        let mut watchdog = Watchdog::new(LONGEST_REQUEST);
        (1..100_000).find(|&second| watchdog.check(Duration::from_secs(1), cpu_per_second * second).is_err())
    }

    #[test]
    fn a_request_that_only_sleeps_gets_a_minute_and_one_that_works_gets_hours() {
        assert_eq!(seconds_allowed(Duration::ZERO), Some(60));
        assert_eq!(seconds_allowed(Duration::from_micros(50)), Some(60));
        assert_eq!(seconds_allowed(Duration::from_millis(1)), Some(4 * 3600));
    }
}
