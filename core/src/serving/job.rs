//! One queued run, from its submission to its result.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::batch::BatchShape;
use super::limits::{LimitGuard, Limits, Stop};
use super::queue::Queue;
use super::signal::Signal;
use super::stats::Stopwatch;
use crate::engine::{Control, Results, RunSettings};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::model::{CheckedRun, Feeds, Model, Positions};
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicUsize, Ordering};
use crate::{Blob, Status};

type Listener = Box<dyn FnOnce() + Send>;

/// Jobs that have run, with the results that they are yet to be given.
pub(super) type Outcomes<'a> = Vec<(&'a Job, Result<Results>)>;

pub(super) struct Job {
    /// Counts up within a queue, so a lower number is an older job.
    pub serial: u64,
    pub outputs: Positions,
    pub settings: Option<Arc<RunSettings>>,
    /// `None` if the job cannot be batched.
    pub shape: Option<BatchShape>,
    pub queue: Arc<Queue>,
    interrupt: Interrupt,
    /// Set only for an async run, because a blocking caller records its own statistics.
    stopwatch: Option<Stopwatch>,
    state: Mutex<State>,
    finished: Arc<Signal>,
}

struct State {
    stage: Stage,
    limit_guard: Option<LimitGuard>,
    listeners: Vec<Listener>,
    /// See [`CheckedRun::pinned`]. A job that is done lets go of it.
    pinned: Option<Arc<Model>>,
}

enum Stage {
    /// The job holds its inputs, until a thread claims them in order to run it or to fail it.
    Waiting(Feeds),
    /// One thread has taken the inputs. Only that thread may finish the job, and it drops the inputs first,
    /// because a blocking caller may free their memory as soon as the job is done.
    Claimed,
    /// The job is in a batch, which has its own copy of the inputs. Any thread may finish it at any time.
    Joined(Arc<Group>),
    Done(Result<Results>),
}

/// The stop signal of a batch. A member that is cancelled or times out fails at once, and the batch goes on for
/// the others.
pub(super) struct Group {
    /// How many more members must be stopped before the whole batch is.
    stops_needed: AtomicUsize,
    pub interrupt: Interrupt,
}

impl Group {
    /// A batch is normally stopped once all of its members are. In a model that may have a loop, one caller's
    /// input can make the batch endless, so it is stopped as soon as any member is.
    pub fn new(members: &[&Job], may_loop: bool) -> Arc<Self> {
        // Some engines can be stopped only by a deadline that they are given when the run starts.
        let deadlines = members.iter().map(|job| job.interrupt.deadline());
        let (stops_needed, deadline) = match may_loop {
            true => (1, deadlines.flatten().min()),
            false => (members.len(), deadlines.reduce(|a, b| Some(a?.max(b?))).flatten()),
        };
        Arc::new(Self { stops_needed: AtomicUsize::new(stops_needed), interrupt: Interrupt::new(deadline) })
    }

    fn note_stopped_member(&self, reason: Status) {
        if self.stops_needed.fetch_sub(1, Ordering::AcqRel) == 1 {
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
        finished: Arc<Signal>,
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
                limit_guard: None,
                listeners: Vec::new(),
                pinned: work.pinned,
            }),
            finished,
        })
    }

    /// Has the job stopped when its timeout passes or its options are terminated.
    pub fn enforce(self: &Arc<Self>, limits: &Limits) -> Result<()> {
        let limit_guard =
            limits.enforce(self.interrupt.deadline(), Arc::downgrade(self) as Weak<dyn Stop>)?;
        let mut state = self.state.lock();
        if !matches!(state.stage, Stage::Done(_)) {
            state.limit_guard = Some(limit_guard);
        }
        Ok(())
    }

    pub fn control(&self) -> Control<'_> {
        Control { settings: self.settings.as_deref(), interrupt: Some(&self.interrupt) }
    }

    pub fn pinned_model(&self) -> Option<Arc<Model>> {
        self.state.lock().pinned.clone()
    }

    /// Takes the inputs of a waiting job. The thread that gets them must finish the job.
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

    /// Makes the job a member of a batch, once its inputs are copied and dropped. If it was stopped while it was
    /// claimed, it fails now.
    pub fn join(&self, group: &Arc<Group>) {
        let mut state = self.state.lock();
        if matches!(state.stage, Stage::Done(_)) {
            return group.note_stopped_member(Status::Cancelled);
        }
        state.stage = Stage::Joined(group.clone());
        drop(state);
        if let Err(error) = self.interrupt.check() {
            self.stop(error.status());
        }
    }

    /// Fails the job and takes it out of the queue, unless another thread has claimed it.
    pub fn fail_if_waiting(&self, error: Error) {
        if let Some(feeds) = self.claim() {
            // Dropping an adopted blob may run the caller's deleter. A deadline arrives on the timer thread, which
            // all sessions share and which must not wait for that.
            let adopted: Vec<Blob> =
                feeds.iter().filter(|feed| feed.blob.holds_adopted()).map(|feed| feed.blob.clone()).collect();
            drop(feeds);
            if error.status() == Status::Deadline && self.stopwatch.is_some() && !adopted.is_empty() {
                super::callbacks::drop_on_callback_thread(adopted);
            } else {
                drop(adopted);
            }
            self.queue.remove(self.serial);
            self.finish(Err(error));
        }
    }

    /// The job's rows, or 0 if it cannot be batched.
    pub fn rows(&self) -> usize {
        self.shape.as_ref().map_or(0, |shape| shape.rows)
    }

    /// Gives the job its result, unless it has one.
    pub fn finish(&self, result: Result<Results>) {
        self.finish_without_waking(result);
        self.finished.wake_all();
    }

    /// Finishes the jobs of a batch, with one wake-up for all that share a signal.
    pub fn finish_all(outcomes: Outcomes<'_>) {
        let mut signals = Vec::new();
        for (job, result) in outcomes {
            job.finish_without_waking(result);
            signals.push(&job.finished);
        }
        signals.dedup_by(|a, b| Arc::ptr_eq(a, b));
        signals.iter().for_each(|signal| signal.wake_all());
    }

    fn finish_without_waking(&self, result: Result<Results>) {
        let mut state = self.state.lock();
        if matches!(state.stage, Stage::Done(_)) {
            return;
        }
        let failure = result.as_ref().err().map(Error::status);
        if let Some(stopwatch) = &self.stopwatch {
            self.queue.shared.stats.finish(stopwatch, failure);
        }
        let before = std::mem::replace(&mut state.stage, Stage::Done(result));
        let (limit_guard, listeners) = (state.limit_guard.take(), std::mem::take(&mut state.listeners));
        let _pinned = state.pinned.take();
        drop(state);
        drop(limit_guard);
        if let (Stage::Joined(group), Some(reason)) = (before, failure) {
            group.note_stopped_member(reason);
        }
        listeners.into_iter().for_each(|listener| listener());
        if self.stopwatch.is_some() {
            self.queue.note_finished(self.serial);
        }
    }

    /// Calls `listener` when the job is done, or now if it already is. The listener must be quick.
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
        let is_done = || matches!(self.state.lock().stage, Stage::Done(_));
        self.finished.wait(timeout, is_done)
    }

    /// Waits for the result. With `take`, the outputs are moved out of the job rather than shared with it.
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
        // For a claimed job the signal is enough: either its engine sees it, or `join` does.
        self.interrupt.fire(reason);
        let Err(error) = self.interrupt.check() else { return };
        if matches!(self.state.lock().stage, Stage::Joined(_)) {
            return self.finish(Err(error));
        }
        self.fail_if_waiting(error);
    }
}
