//! A session's bounded queue, and the threads that empty it.
//!
//! At most `concurrency` runs execute at once. Batches are made only of the jobs that are waiting when a run ends,
//! so a lone caller is never delayed. A blocking caller that finds spare capacity runs on its own thread.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::batch::{self, BatchShape};
use super::job::Job;
use super::stats::Stopwatch;
use super::waiting::WaitingJobs;
use super::{Current, Future, Limits, Shared};
use crate::engine::Results;
use crate::error::{Result, bail, error};
use crate::model::{CheckedRun, Model};
use crate::options::QueueOptions;
use crate::sync::{Condvar, Mutex, MutexGuard, wait_until};
use crate::sys::{self, ForkEpoch};

#[derive(Clone, Copy)]
pub(crate) struct QueueConfig {
    /// The most rows in a batch; 0 turns batching off.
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
    job_finished: Condvar,
}

#[derive(Default)]
struct State {
    waiting: WaitingJobs,
    /// The serial numbers of the submitted runs that are not done, which `drain` waits for.
    unfinished: BTreeSet<u64>,
    /// How many runs or batches are executing, on worker threads or on their callers' threads.
    executing: usize,
    /// How many jobs are in the batches that worker threads are executing.
    jobs_in_batches: usize,
    /// How many worker threads were started.
    threads: usize,
    /// How many of `threads` are executing.
    busy_threads: usize,
    /// How many callers wait in `drain`.
    drainers: usize,
    is_closed: bool,
}

/// Counts a run on its caller's thread against `concurrency`, until this is dropped.
struct Permit<'a>(&'a Arc<Queue>);

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.executing -= 1;
        self.0.dispatch(state);
    }
}

impl Queue {
    pub fn new(shared: Arc<Shared>, config: QueueConfig) -> Arc<Self> {
        let (state, has_work, job_finished) = Default::default();
        Arc::new(Self {
            shared,
            epoch: ForkEpoch::current(),
            config,
            serial: 0.into(),
            state,
            has_work,
            job_finished,
        })
    }

    pub(super) fn next_serial(&self) -> u64 {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }

    /// Does a blocking run: on this thread if there is spare capacity, and otherwise through the queue.
    pub fn run(self: &Arc<Self>, model: Current, mut work: CheckedRun, limits: &Limits) -> Result<Results> {
        let mut state = self.state.lock();
        if state.waiting.is_empty() && state.executing < self.config.concurrency {
            state.executing += 1;
            drop(state);
            let _permit = Permit(self);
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

    /// Queues an async run.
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

    /// Fails if the queue is closed or full, or has no thread. Any later failure becomes the job's result.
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
        if limits.options.is_some() || limits.timeout.is_some() {
            // This is under the lock so that a job that is stopped at once is not inserted after its removal,
            // and before the insertion so that no thread starts a job whose options are terminated.
            if let Err(error) = job.enforce(limits) {
                drop(state);
                job.fail_if_waiting(error);
                return Ok(());
            }
        }
        state.waiting.insert(job.clone());
        self.dispatch(state);
        Ok(())
    }

    pub fn check_room(&self) -> Result<()> {
        self.refuse_if_full(&self.state.lock())
    }

    fn refuse_if_full(&self, state: &State) -> Result<()> {
        // Jobs that an idle thread is about to take do not count against `max_queue`.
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

    /// Wakes or starts a worker thread if a job is waiting and `concurrency` allows another run.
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

    /// The loop of a worker thread.
    fn serve(self: Arc<Self>) {
        let mut state = self.state.lock();
        loop {
            let can_start =
                |state: &State| !state.waiting.is_empty() && state.executing < self.config.concurrency;
            state = wait_until(&self.has_work, state, None, |state| state.is_closed || can_start(state));
            if state.is_closed {
                return;
            }
            // Split the jobs evenly among the workers: equal batches give more throughput than one large and
            // several small.
            let share = (state.waiting.len() + state.jobs_in_batches).div_ceil(self.config.concurrency);
            let jobs = batch::take(&mut state.waiting, self.config.max_batch, share);
            let count = jobs.len();
            state.executing += 1;
            state.busy_threads += 1;
            state.jobs_in_batches += count;
            self.dispatch(state);
            batch::execute(&self.shared, jobs, self.config.max_batch > 0);
            state = self.state.lock();
            state.executing -= 1;
            state.busy_threads -= 1;
            state.jobs_in_batches -= count;
        }
    }

    /// Takes a job out of the queue, if it is still there.
    pub(super) fn remove(&self, serial: u64) {
        let mut state = self.state.lock();
        let job = state.waiting.remove(serial);
        drop((state, job));
    }

    /// Tells `drain` that a submitted run is done.
    pub(super) fn note_finished(&self, serial: u64) {
        let mut state = self.state.lock();
        state.unfinished.remove(&serial);
        if state.drainers > 0 {
            self.job_finished.notify_all();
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
        state = wait_until(&self.job_finished, state, timeout, |state| {
            state.unfinished.range(..end).next().is_none()
        });
        state.drainers -= 1;
        match state.unfinished.range(..end).count() {
            0 => Ok(()),
            left => Err(error!(Deadline, "{left} submitted runs were not done in time")),
        }
    }

    /// Fails the waiting jobs, and lets the worker threads end. Runs that have started still finish.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let mut waiting = std::mem::take(&mut state.waiting);
        drop(state);
        self.has_work.notify_all();
        while let Some(job) = waiting.pop_oldest() {
            job.fail_if_waiting(error!(Closed, "the session was closed before the run started"));
        }
    }
}
