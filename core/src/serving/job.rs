//! One queued run, from its submission to its result.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Weak};
use std::time::Duration;

use super::batch::BatchShape;
use super::limits::{Armed, Limits, Stop};
use super::queue::Queue;
use super::stats::Stopwatch;
use crate::engine::{Control, Results, RunSettings};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::model::{CheckedRun, Feeds, Positions};
use crate::sync::{Mutex, wait_until};
use crate::{Blob, Status};

type Listener = Box<dyn FnOnce() + Send>;

pub(super) struct Job {
    pub serial: u64,
    pub outputs: Positions,
    pub settings: Option<Arc<RunSettings>>,
    /// `None` if it cannot be joined with others.
    pub shape: Option<BatchShape>,
    pub queue: Arc<Queue>,
    interrupt: Interrupt,
    /// Set for an async run. A blocking caller keeps its own record.
    stopwatch: Option<Stopwatch>,
    state: Mutex<State>,
    finished: Condvar,
}

struct State {
    stage: Stage,
    armed: Option<Armed>,
    listeners: Vec<Listener>,
}

enum Stage {
    Waiting(Feeds),
    /// One thread has the inputs, and only that thread may finish the job, once it has let go of them.
    Claimed,
    /// The engine works on a copy of the inputs, so the job can be finished at any time.
    Joined(Arc<Group>),
    Done(Result<Results>),
}

/// The jobs that share one run of the engine, which stops once enough of them have left.
pub(super) struct Group {
    departures_to_stop: AtomicUsize,
    pub interrupt: Interrupt,
}

impl Group {
    /// With `may_not_end`, whoever leaves may be why the run does not end, so it stops for the first.
    pub fn new(members: &[&Job], may_not_end: bool) -> Arc<Self> {
        // Some engines can be stopped only by a deadline that they are told beforehand.
        let deadlines = members.iter().map(|job| job.interrupt.deadline());
        let (departures, deadline) = match may_not_end {
            true => (1, deadlines.flatten().min()),
            false => (members.len(), deadlines.reduce(|a, b| Some(a?.max(b?))).flatten()),
        };
        Arc::new(Self { departures_to_stop: departures.into(), interrupt: Interrupt::new(deadline) })
    }

    fn leave(&self, reason: Status) {
        if self.departures_to_stop.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.interrupt.fire(reason);
        }
    }
}

impl Job {
    pub fn new(
        queue: &Arc<Queue>,
        work: CheckedRun,
        shape: Option<BatchShape>,
        limits: &Limits,
        stopwatch: Option<Stopwatch>,
    ) -> Arc<Self> {
        Arc::new(Self {
            serial: queue.next_serial(),
            outputs: work.outputs,
            settings: limits.settings(),
            shape,
            queue: queue.clone(),
            interrupt: limits.interrupt(),
            stopwatch,
            state: Mutex::new(State {
                stage: Stage::Waiting(work.feeds),
                armed: None,
                listeners: Vec::new(),
            }),
            finished: Condvar::new(),
        })
    }

    pub fn arm(self: &Arc<Self>, limits: &Limits) -> Result<()> {
        let armed = limits.arm(self.interrupt.deadline(), Arc::downgrade(self) as Weak<dyn Stop>)?;
        let mut state = self.state.lock();
        if !matches!(state.stage, Stage::Done(_)) {
            state.armed = Some(armed);
        }
        Ok(())
    }

    pub fn control(&self) -> Control<'_> {
        Control { settings: self.settings.as_deref(), interrupt: Some(&self.interrupt) }
    }

    /// Takes the inputs of a waiting job, and with them the duty to finish it.
    pub fn claim(&self) -> Option<Feeds> {
        let mut state = self.state.lock();
        match std::mem::replace(&mut state.stage, Stage::Claimed) {
            Stage::Waiting(feeds) => Some(feeds),
            other => {
                state.stage = other;
                None
            }
        }
    }

    /// Moves a job whose inputs were copied into a group. It leaves again at once if it was stopped.
    pub fn join(&self, group: &Arc<Group>) {
        let mut state = self.state.lock();
        if matches!(state.stage, Stage::Done(_)) {
            return group.leave(Status::Cancelled);
        }
        state.stage = Stage::Joined(group.clone());
        drop(state);
        if let Err(error) = self.interrupt.check() {
            self.stop(error.status());
        }
    }

    /// Ends a job that is still waiting.
    pub fn refuse(&self, error: Error) {
        if let Some(feeds) = self.claim() {
            // This may be the one timer thread, which must not wait for a caller's deleter.
            let adopted: Vec<Blob> =
                feeds.iter().filter(|feed| feed.blob.holds_adopted()).map(|feed| feed.blob.clone()).collect();
            drop(feeds);
            if error.status() == Status::Deadline && self.stopwatch.is_some() && !adopted.is_empty() {
                super::future::drop_elsewhere(adopted);
            } else {
                drop(adopted);
            }
            self.queue.withdraw(self.serial);
            self.finish(Err(error));
        }
    }

    /// Gives the job its result, unless it has one.
    pub fn finish(&self, result: Result<Results>) {
        let mut state = self.state.lock();
        if matches!(state.stage, Stage::Done(_)) {
            return;
        }
        let failure = result.as_ref().err().map(Error::status);
        if let Some(stopwatch) = &self.stopwatch {
            self.queue.shared.stats.finish(stopwatch, failure);
        }
        let before = std::mem::replace(&mut state.stage, Stage::Done(result));
        let (armed, listeners) = (state.armed.take(), std::mem::take(&mut state.listeners));
        drop(state);
        self.finished.notify_all();
        drop(armed);
        if let (Stage::Joined(group), Some(reason)) = (before, failure) {
            group.leave(reason);
        }
        listeners.into_iter().for_each(|listener| listener());
        if self.stopwatch.is_some() {
            self.queue.note_finished(self.serial);
        }
    }

    /// Has `listener`, which must be quick, called when the job is done, or now if it is.
    pub fn listen(&self, listener: Listener) {
        let mut state = self.state.lock();
        if matches!(state.stage, Stage::Done(_)) {
            drop(state);
            return listener();
        }
        state.listeners.push(listener);
    }

    /// Whether the job is done, after waiting for at most `timeout`.
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        let is_done = |state: &State| matches!(state.stage, Stage::Done(_));
        is_done(&wait_until(&self.finished, self.state.lock(), timeout, is_done))
    }

    /// Waits for the result. With `take`, the job lets go of the outputs.
    pub fn result(&self, take: bool) -> Result<Results> {
        self.wait(None);
        match &mut self.state.lock().stage {
            Stage::Done(Ok(results)) if take => Ok(std::mem::take(results)),
            Stage::Done(result) => result.clone(),
            _ => unreachable!("a job stays done"),
        }
    }
}

impl Stop for Job {
    fn stop(&self, reason: Status) {
        // A claimed job is stopped by this alone: its engine is listening, or `join` will look.
        self.interrupt.fire(reason);
        let Err(error) = self.interrupt.check() else { return };
        if matches!(self.state.lock().stage, Stage::Joined(_)) {
            return self.finish(Err(error));
        }
        self.refuse(error);
    }
}
