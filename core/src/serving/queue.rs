//! A session's bounded queue, and the threads that empty it.
//!
//! At most `concurrency` runs execute at once. A blocking caller that finds spare capacity runs on its own thread, so
//! a lone caller is never delayed, and a batch is made of the jobs that piled up meanwhile.
//!
//! Callers who have just had their results often come straight back. A worker that started its next batch at once
//! would run it for the first few of them only, so it first *gathers*: it waits briefly for the rest.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::batch::{self, BatchShape};
use super::job::Job;
use super::signal::Signal;
use super::stats::Stopwatch;
use super::waiting::WaitingJobs;
use super::{Current, Future, Limits, Shared};
use crate::engine::Results;
use crate::error::{Result, bail, error};
use crate::model::{CheckedRun, Model};
use crate::options::QueueOptions;
use crate::sync::{Condvar, Mutex, MutexGuard, wait_until};
use crate::sys::{self, ForkEpoch};

/// How long a worker gathers for each caller that it expects. It never gathers for longer than its batch took.
const GATHERING_TIME: Duration = Duration::from_micros(50);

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
    /// How many of `threads` are gathering.
    gathering_threads: usize,
    /// How many callers those threads still expect. It is 0 when none is gathering.
    expected: usize,
    /// The signal of the blocking runs that have arrived since a batch was last taken, and how many they are.
    signal: Option<(Arc<Signal>, usize)>,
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
        let has_company = state.expected > 1 && self.share(&state) > 1;
        if state.waiting.is_empty() && state.executing < self.config.concurrency && !has_company {
            state.executing += 1;
            state.expected = state.expected.saturating_sub(1);
            drop(state);
            let _permit = Permit(self);
            return batch::record(&self.shared, batch::rows_of(&work.feeds), || {
                limits.apply(|control| model.run(&mut work.feeds, &work.outputs, control))
            });
        }
        // The limit bounds how many callers a wake-up disturbs in vain.
        state.signal.take_if(|(_, users)| *users == self.config.max_batch);
        let (signal, users) = state.signal.get_or_insert_default();
        *users += 1;
        let signal = signal.clone();
        drop(state);
        self.shared.policy.note_wait();
        let shape = BatchShape::of(&model, &work);
        // A waiting caller must not keep a replaced model loaded.
        drop(model);
        let job = Job::new(self, work, shape, limits, None, signal);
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
        let job = Job::new(self, work, shape, limits, Some(stopwatch), Arc::default());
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
        if limits.can_stop() {
            // This is under the lock so that a job that is stopped at once is not inserted after its removal,
            // and before the insertion so that no thread starts a job whose options are terminated.
            if let Err(error) = job.enforce(limits) {
                drop(state);
                job.fail_if_waiting(error);
                return Ok(());
            }
        }
        state.waiting.insert(job.clone());
        state.expected = state.expected.saturating_sub(1);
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

    /// The most jobs for one batch. They are split evenly among the workers, because equal batches give more
    /// throughput than one large and several small.
    fn share(&self, state: &State) -> usize {
        (state.waiting.len() + state.expected + state.jobs_in_batches).div_ceil(self.config.concurrency)
    }

    /// Whether a worker should take waiting jobs now.
    fn can_start(&self, state: &State) -> bool {
        let is_gathered = state.expected == 0
            || state.waiting.len() >= self.share(state)
            || state.waiting.rows() >= self.config.max_batch;
        !state.waiting.is_empty() && state.executing < self.config.concurrency && is_gathered
    }

    /// Wakes or starts a worker thread if it would have work.
    fn dispatch(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if !self.can_start(&state) {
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
            state = self.wait_for_work(state, None);
            if state.is_closed {
                return;
            }
            state = self.run_batch(state);
        }
    }

    fn wait_for_work<'a>(
        &self,
        state: MutexGuard<'a, State>,
        timeout: Option<Duration>,
    ) -> MutexGuard<'a, State> {
        wait_until(&self.has_work, state, timeout, |state| state.is_closed || self.can_start(state))
    }

    /// Takes jobs, runs them, gives them their results, and gathers the next batch.
    fn run_batch<'a>(self: &'a Arc<Self>, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let share = self.share(&state);
        let jobs = batch::take(&mut state.waiting, self.config.max_batch, share);
        state.signal = None;
        state.executing += 1;
        state.busy_threads += 1;
        state.jobs_in_batches += jobs.len();
        self.dispatch(state);

        let start = Instant::now();
        let outcomes = batch::execute(&self.shared, &jobs, self.config.max_batch > 0);
        let is_worth_gathering = !self.shared.policy.is_cheap();
        let expected = outcomes.iter().filter(|(job, _)| is_worth_gathering && job.shape.is_some()).count();
        let timeout = start.elapsed().min(GATHERING_TIME * expected as u32);

        // The state is updated before the callers wake, so that the first to come back waits for the others.
        let mut state = self.state.lock();
        state.executing -= 1;
        state.busy_threads -= 1;
        state.jobs_in_batches -= jobs.len();
        state.expected += expected;
        state.gathering_threads += usize::from(expected > 0);
        drop(state);
        Job::finish_all(outcomes);
        drop(jobs);

        let mut state = self.state.lock();
        if expected > 0 {
            state = self.wait_for_work(state, Some(timeout));
            state.gathering_threads -= 1;
            if state.gathering_threads == 0 {
                state.expected = 0;
            } else if !self.can_start(&state) {
                state.expected = state.expected.saturating_sub(expected);
            }
        }
        state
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
