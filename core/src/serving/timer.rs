//! The one thread that fires the deadlines of all runs.

use std::collections::BTreeMap;
use std::sync::{Condvar, Weak};
use std::time::Instant;

use super::limits::Stop;
use crate::Status;
use crate::error::Result;
use crate::sync::{Mutex, wait_until};
use crate::sys::{self, PerProcess};

#[derive(Default)]
struct Timer {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The key is the deadline, and a serial number that tells equal deadlines apart.
    alarms: BTreeMap<(Instant, u64), Weak<dyn Stop>>,
    serial: u64,
    is_started: bool,
    /// When the thread will next wake; `None` is never. This stays set when its alarm is cancelled, so that a
    /// series of runs that end in time does not wake the thread once for each.
    wakes_at: Option<Instant>,
}

static TIMER: PerProcess<Timer> = PerProcess::new();

/// A pending deadline, which is cancelled when this is dropped.
pub(super) struct Alarm(&'static Timer, (Instant, u64));

/// Has `target` stopped at `deadline`. The thread is started at the first call.
pub(super) fn set(deadline: Instant, target: Weak<dyn Stop>) -> Result<Alarm> {
    let timer = TIMER.get_or_init(Timer::default);
    let mut state = timer.state.lock();
    if !state.is_started {
        sys::spawn("ferrule-timer", || timer.serve())?;
        state.is_started = true;
    }
    state.serial += 1;
    let key = (deadline, state.serial);
    state.alarms.insert(key, target);
    if state.wakes_at.is_none_or(|planned| deadline < planned) {
        state.wakes_at = Some(deadline);
        timer.changed.notify_one();
    }
    Ok(Alarm(timer, key))
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.0.state.lock().alarms.remove(&self.1);
    }
}

impl Timer {
    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            let now = Instant::now();
            if let Some(due) = state.alarms.first_entry().filter(|alarm| alarm.key().0 <= now) {
                let target = due.remove();
                drop(state);
                if let Some(target) = target.upgrade() {
                    target.stop(Status::Deadline);
                }
                state = self.state.lock();
                continue;
            }
            let first = state.alarms.first_key_value().map(|(key, _)| key.0);
            let planned = first.into_iter().chain(state.wakes_at.filter(|&at| at > now)).min();
            state.wakes_at = planned;
            state = wait_until(&self.changed, state, planned.map(|at| at - now), |state| {
                state.wakes_at != planned
            });
        }
    }
}
