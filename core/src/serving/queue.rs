//! A session's bounded queue, and the threads that empty it.
//!
//! At most `concurrency` runs execute at once. Batches form only from what has piled up behind them, so a lone
//! caller never waits, and a blocking caller that finds room runs on its own thread.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, MutexGuard};
use std::time::Duration;

use super::batch::{self, BatchShape};
use super::job::Job;
use super::stats::Stopwatch;
use super::{Current, Future, Limits, Shared};
use crate::engine::Results;
use crate::error::{Result, bail, error};
use crate::model::{CheckedRun, Model};
use crate::options::QueueOptions;
use crate::sync::{Mutex, wait_until};
use crate::sys::{self, ForkEpoch};

#[derive(Clone, Copy)]
pub(crate) struct QueueConfig {
    /// 0 when runs are not joined.
    pub max_batch: usize,
    pub max_queue: usize,
    pub concurrency: usize,
}

impl QueueConfig {
    pub fn new(model: &Model) -> Self {
        let QueueOptions { max_batch, max_queue, concurrency } = model.info.config.queue;
        let by_cpus = || (sys::usable_cpus() / model.info.threads.max(1)).max(1);
        Self {
            max_batch: max_batch.unwrap_or(0),
            max_queue,
            concurrency: concurrency.unwrap_or_else(by_cpus),
        }
    }
}

pub(crate) struct Queue {
    pub(super) shared: Arc<Shared>,
    pub(super) epoch: ForkEpoch,
    config: QueueConfig,
    serial: AtomicU64,
    state: Mutex<State>,
    has_work: Condvar,
    progressed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Arc<Job>>,
    /// The serials of async runs that are not done.
    unfinished: BTreeSet<u64>,
    executing: usize,
    /// The jobs in the batches that threads are executing.
    taken: usize,
    threads: usize,
    /// Those of `threads` that are executing.
    busy_threads: usize,
    drainers: usize,
    is_closed: bool,
}

/// One of the `concurrency` places, taken by a blocking caller.
struct Place<'a>(&'a Arc<Queue>);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.executing -= 1;
        self.0.dispatch(state);
    }
}

impl Queue {
    pub fn new(shared: Arc<Shared>, config: QueueConfig) -> Arc<Self> {
        let (state, has_work, progressed) = Default::default();
        Arc::new(Self {
            shared,
            epoch: ForkEpoch::current(),
            config,
            serial: 0.into(),
            state,
            has_work,
            progressed,
        })
    }

    pub(super) fn next_serial(&self) -> u64 {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }

    /// A blocking run that may be joined with others.
    pub fn run(self: &Arc<Self>, model: Current, mut work: CheckedRun, limits: &Limits) -> Result<Results> {
        let mut state = self.state.lock();
        if state.waiting.is_empty() && state.executing < self.config.concurrency {
            state.executing += 1;
            drop(state);
            let _place = Place(self);
            self.shared.stats.note_batch(batch::rows_of(&work.feeds));
            return limits.apply(|control| model.run(&mut work.feeds, &work.outputs, control));
        }
        drop(state);
        let shape = BatchShape::of(&model, &work);
        // A waiting caller must not keep a replaced model loaded.
        drop(model);
        let job = Job::new(self, work, shape, limits, None);
        self.enqueue(&job, limits, false)?;
        job.result(true)
    }

    pub fn submit(
        self: &Arc<Self>,
        model: &Model,
        work: CheckedRun,
        limits: &Limits,
        stopwatch: Stopwatch,
    ) -> Result<Future> {
        let shape = if self.config.max_batch > 0 { BatchShape::of(model, &work) } else { None };
        let job = Job::new(self, work, shape, limits, Some(stopwatch));
        self.enqueue(&job, limits, true)?;
        Ok(Future(job))
    }

    /// Fails, with the job untouched, if there is no room. Any later failure is the job's result.
    fn enqueue(self: &Arc<Self>, job: &Arc<Job>, limits: &Limits, is_async: bool) -> Result<()> {
        let mut state = self.state.lock();
        if state.is_closed || self.shared.model.load().is_none() {
            bail!(Closed, "the session is closed");
        }
        self.refuse_if_full(&state)?;
        if state.threads == 0 {
            self.add_thread(&mut state)?;
        }
        if is_async {
            state.unfinished.insert(job.serial);
        }
        state.waiting.push_back(job.clone());
        if limits.options.is_some() || limits.timeout.is_some() {
            // Armed under the lock, so that no thread starts a job whose options are already terminated.
            if let Err(error) = job.arm(limits) {
                state.waiting.pop_back();
                drop(state);
                job.refuse(error);
                return Ok(());
            }
        }
        self.dispatch(state);
        Ok(())
    }

    pub fn check_room(&self) -> Result<()> {
        self.refuse_if_full(&self.state.lock())
    }

    fn refuse_if_full(&self, state: &State) -> Result<()> {
        // Jobs that a free place is about to take are not waiting in the caller's sense.
        if state.waiting.len() >= self.config.max_queue + (self.config.concurrency - state.executing) {
            bail!(
                Overloaded,
                "{} runs are already waiting; retry later or raise max_queue",
                self.config.max_queue
            );
        }
        Ok(())
    }

    fn add_thread(self: &Arc<Self>, state: &mut State) -> Result<()> {
        let queue = self.clone();
        sys::spawn("ferrule-run", move || queue.serve()).map(|_| state.threads += 1)
    }

    /// Sets a thread going if there is work and a place for it.
    fn dispatch(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if state.waiting.is_empty() || state.executing >= self.config.concurrency {
            return;
        }
        if state.threads == state.busy_threads {
            // If this fails, one of the busy threads will come back for the work.
            _ = self.add_thread(&mut state);
        }
        drop(state);
        self.has_work.notify_one();
    }

    fn serve(self: Arc<Self>) {
        let mut state = self.state.lock();
        loop {
            let has_turn =
                |state: &State| !state.waiting.is_empty() && state.executing < self.config.concurrency;
            state = wait_until(&self.has_work, state, None, |state| state.is_closed || has_turn(state));
            if state.is_closed {
                return;
            }
            // Equal batches in all places do more than a large one beside small ones.
            let share = (state.waiting.len() + state.taken).div_ceil(self.config.concurrency);
            let jobs = batch::take(&mut state.waiting, self.config.max_batch, share);
            let count = jobs.len();
            state.executing += 1;
            state.busy_threads += 1;
            state.taken += count;
            self.dispatch(state);
            batch::execute(&self.shared, jobs, self.config.max_batch > 0);
            state = self.state.lock();
            state.executing -= 1;
            state.busy_threads -= 1;
            state.taken -= count;
        }
    }

    pub(super) fn withdraw(&self, serial: u64) {
        let mut state = self.state.lock();
        let job =
            state.waiting.iter().position(|job| job.serial == serial).and_then(|at| state.waiting.remove(at));
        drop((state, job));
    }

    pub(super) fn note_finished(&self, serial: u64) {
        let mut state = self.state.lock();
        state.unfinished.remove(&serial);
        if state.drainers > 0 {
            self.progressed.notify_all();
        }
    }

    pub fn depth(&self) -> usize {
        self.state.lock().waiting.len()
    }

    /// Waits for the async runs that were submitted before now.
    pub fn drain(&self, timeout: Option<Duration>) -> Result<()> {
        let end = self.serial.load(Ordering::Relaxed);
        let mut state = self.state.lock();
        state.drainers += 1;
        state = wait_until(&self.progressed, state, timeout, |state| {
            state.unfinished.range(..end).next().is_none()
        });
        state.drainers -= 1;
        match state.unfinished.range(..end).count() {
            0 => Ok(()),
            left => Err(error!(Deadline, "{left} submitted runs were not done in time")),
        }
    }

    /// Fails what waits, and lets the threads end.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let waiting = std::mem::take(&mut state.waiting);
        drop(state);
        self.has_work.notify_all();
        for job in waiting {
            job.refuse(error!(Closed, "the session was closed before the run started"));
        }
    }
}
