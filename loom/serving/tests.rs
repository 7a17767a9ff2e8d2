//! The races. `loom` runs each in every interleaving with up to [`PREEMPTIONS`] preemptions, and fails one in
//! which a thread waits for ever. `LOOM_MAX_PREEMPTIONS` overrides that number.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use loom::thread::JoinHandle;

use crate::Status::{Cancelled, Closed, Deadline, Engine, Overloaded};
use crate::blob::{Blob, ReadGuard};
use crate::engine::{Feed, Results};
use crate::error::Result;
use crate::model::{BLOCKING, CheckedRun, FAILING, Model, ModelInfo, RowIndependence};
use crate::serving::{
    BatchPolicy, Future, Limits, ModelSlot, Queue, QueueConfig, RunOptions, Shared, Stopwatch, timer,
};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::{Status, sys};

const PREEMPTIONS: usize = 2;
const NO_LIMITS: Limits = Limits { options: None, timeout: None };
/// It passes only through `timer::expire`.
const TIMEOUT: Limits = Limits { options: None, timeout: Some(Duration::from_secs(3600)) };

const ONE_AT_A_TIME: QueueConfig = QueueConfig { max_batch: 0, max_queue: 8, concurrency: 1 };
const BATCHING: QueueConfig = QueueConfig { max_batch: 8, ..ONE_AT_A_TIME };

type Outcome = std::result::Result<i32, Status>;

/// Uses a queue as `core/src/session/mod.rs` does.
struct Session {
    model: Arc<Model>,
    shared: Arc<Shared>,
    queue: Arc<Queue>,
    submitted: AtomicUsize,
    notified: Arc<AtomicUsize>,
}

fn work(blob: Blob) -> CheckedRun {
    CheckedRun {
        feeds: vec![Feed { position: 0, port: 0, blob: ReadGuard::new(blob).unwrap() }],
        outputs: vec![0],
        pinned: None,
    }
}

fn outcome(results: Result<Results>) -> Outcome {
    results.map(|results| results[0].values[0]).map_err(|error| error.status())
}

impl Session {
    fn submit(&self, value: i32, limits: &Limits) -> Result<Future> {
        let future = self.queue.submit(&self.model, work(Blob::new(vec![value])), limits, Stopwatch)?;
        self.submitted.fetch_add(1, Relaxed);
        let notified = self.notified.clone();
        future.on_done(move || _ = notified.fetch_add(1, Relaxed));
        Ok(future)
    }

    fn submit_all<const N: usize>(&self, values: [i32; N]) -> [Future; N] {
        values.map(|value| self.submit(value, &NO_LIMITS).unwrap())
    }

    fn run(&self, value: i32, limits: &Limits) -> Outcome {
        let input = Blob::borrowed(vec![value]);
        let results =
            self.shared.current().and_then(|model| self.queue.run(model, work(input.clone()), limits));
        assert!(!input.is_being_read(), "a blocking run returned while its input was in use");
        outcome(results)
    }

    fn close(&self) {
        self.shared.model.is_closed.store(true, Ordering::Release);
        self.queue.close();
    }

    fn spawn<T: 'static>(self: &Arc<Self>, work: impl FnOnce(&Self) -> T + 'static) -> JoinHandle<T> {
        let session = self.clone();
        loom::thread::spawn(move || work(&session))
    }
}

/// Explores `race`, and checks that each job ends exactly once and that nothing is left behind.
fn explore(config: QueueConfig, info: fn() -> ModelInfo, race: fn(&Arc<Session>)) -> usize {
    let largest_run = Arc::new(AtomicUsize::new(0));
    let (mut builder, largest) = (loom::model::Builder::new(), largest_run.clone());
    builder.preemption_bound.get_or_insert(PREEMPTIONS);
    builder.check(move || {
        let mut model = Model::default();
        model.info = info();
        let model = Arc::new(model);
        let slot = ModelSlot { model: model.clone(), is_closed: AtomicBool::new(false) };
        let shared = Arc::new(Shared { model: slot, stats: Default::default(), policy: BatchPolicy });
        let queue = Queue::new(shared.clone(), config);
        let session =
            Arc::new(Session { model, shared, queue, submitted: 0.into(), notified: Arc::default() });
        race(&session);
        session.close();
        sys::join_workers();
        let submitted = session.submitted.load(Relaxed);
        assert_eq!(session.shared.stats.finished.load(Relaxed), submitted);
        assert_eq!(session.notified.load(Relaxed), submitted);
        session.queue.drain(Some(Duration::ZERO)).unwrap();
        assert_eq!(Arc::strong_count(&session.queue), 1, "a job was leaked");
        largest.fetch_max(session.model.largest_run.load(Relaxed), Relaxed);
    });
    largest_run.load(Relaxed)
}

fn check(config: QueueConfig, race: fn(&Arc<Session>)) {
    explore(config, loop_free, race);
}

/// Also checks that some interleaving did make a batch.
fn check_batch(info: fn() -> ModelInfo, race: fn(&Arc<Session>)) {
    assert!(explore(BATCHING, info, race) > 1);
}

fn loop_free() -> ModelInfo {
    let mut info = ModelInfo::default();
    info.format.is_loop_free = true;
    info
}

#[track_caller]
fn assert_among(found: Outcome, allowed: &[Outcome]) {
    assert!(allowed.contains(&found), "{found:?} is not among {allowed:?}");
}

#[test]
fn a_cancel_and_a_deadline_race_a_run() {
    check(ONE_AT_A_TIME, |session| {
        let future = session.submit(1, &TIMEOUT).unwrap();
        let timer = session.spawn(|_| timer::expire());
        future.cancel();
        let first = outcome(future.results());
        assert_among(first, &[Ok(2), Err(Cancelled), Err(Deadline)]);
        timer.join().unwrap();
        assert_eq!(outcome(future.results()), first);
    });
}

#[test]
fn a_cancel_reaches_an_endless_run_at_any_stage() {
    check(ONE_AT_A_TIME, |session| {
        let [endless, next] = session.submit_all([BLOCKING, 1]);
        endless.cancel();
        assert_eq!([endless, next].map(|future| outcome(future.results())), [Err(Cancelled), Ok(2)]);
    });
}

#[test]
fn a_terminate_that_races_a_submit_stops_the_run() {
    check(ONE_AT_A_TIME, |session| {
        let options = RunOptions::default();
        let limits = Limits { options: Some(options.clone()), timeout: None };
        let other = session.spawn(move |_| options.terminate());
        assert_eq!(outcome(session.submit(BLOCKING, &limits).unwrap().results()), Err(Cancelled));
        other.join().unwrap();
        assert_eq!(session.queue.depth(), 0);
    });
}

#[test]
fn a_close_that_races_a_submit_strands_nothing() {
    check(ONE_AT_A_TIME, |session| {
        let other = session.spawn(Session::close);
        let results = session.submit(1, &NO_LIMITS).and_then(|future| future.results());
        assert_among(outcome(results), &[Ok(2), Err(Closed)]);
        other.join().unwrap();
    });
}

#[test]
fn a_drain_waits_for_runs_however_they_end() {
    check(ONE_AT_A_TIME, |session| {
        let futures = session.submit_all([1, 2]);
        let last = futures[1].clone();
        let other = session.spawn(move |session| {
            last.cancel();
            session.close();
        });
        session.queue.drain(None).unwrap();
        assert!(futures.iter().all(Future::is_done));
        other.join().unwrap();
    });
}

#[test]
fn a_second_worker_takes_the_job_behind_a_long_run() {
    check(QueueConfig { concurrency: 2, ..ONE_AT_A_TIME }, |session| {
        let [long, quick] = session.submit_all([BLOCKING, 1]);
        assert_eq!(outcome(quick.results()), Ok(2));
        session.model.unblock();
        assert_eq!(outcome(long.results()), Ok(2 * BLOCKING));
    });
}

#[test]
fn a_run_on_its_callers_thread_wakes_a_worker_when_it_ends() {
    check(BATCHING, |session| {
        let other = session.spawn(|session| session.run(1, &NO_LIMITS));
        assert_eq!((session.run(2, &NO_LIMITS), other.join().unwrap()), (Ok(4), Ok(2)));
    });
}

#[test]
fn callers_who_share_a_signal_are_woken_whether_they_run_together_or_apart() {
    check_batch(loop_free, |session| {
        session.submit_all([1]);
        let other = session.spawn(|session| session.run(FAILING, &NO_LIMITS));
        assert_eq!((session.run(2, &NO_LIMITS), other.join().unwrap()), (Ok(4), Err(Engine)));
    });
}

#[test]
fn a_caller_who_comes_back_while_a_worker_gathers_does_not_wait_for_one_who_never_does() {
    check_batch(loop_free, |session| {
        let [first, _] = session.submit_all([1, 2]);
        assert_eq!(outcome(first.results()), Ok(2));
        assert_eq!(session.run(3, &NO_LIMITS), Ok(6));
    });
}

#[test]
fn a_full_queue_refuses_and_a_cancel_makes_room() {
    check(QueueConfig { max_queue: 1, ..ONE_AT_A_TIME }, |session| {
        let [endless, waiting] = session.submit_all([BLOCKING, 1]);
        assert_eq!(session.submit(2, &NO_LIMITS).err().unwrap().status(), Overloaded);
        waiting.cancel();
        let [admitted] = session.submit_all([3]);
        endless.cancel();
        assert_eq!(outcome(admitted.results()), Ok(6));
    });
}

#[test]
fn a_blocking_caller_that_times_out_in_a_batch_gets_its_input_back() {
    check_batch(loop_free, |session| {
        let [other] = session.submit_all([1]);
        let timer = session.spawn(|_| timer::expire());
        assert_among(session.run(2, &TIMEOUT), &[Ok(4), Err(Deadline)]);
        assert_eq!(outcome(other.results()), Ok(2));
        timer.join().unwrap();
    });
}

#[test]
fn a_blocking_caller_gets_its_input_back_when_a_close_races_its_deadline() {
    check(BATCHING, |session| {
        session.submit_all([1]);
        let others = [session.spawn(|_| timer::expire()), session.spawn(Session::close)];
        assert_among(session.run(2, &TIMEOUT), &[Ok(4), Err(Deadline), Err(Closed)]);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}

#[test]
fn a_cancelled_member_does_not_wait_for_its_batch_or_stop_it() {
    check_batch(loop_free, |session| {
        let [staying, leaving] = session.submit_all([BLOCKING, 1]);
        leaving.cancel();
        assert_eq!(outcome(leaving.results()), Err(Cancelled));
        session.model.unblock();
        assert_eq!(outcome(staying.results()), Ok(2 * BLOCKING));
    });
}

#[test]
fn a_batch_stops_once_all_its_members_are_cancelled() {
    check_batch(loop_free, |session| {
        let [first, second] = session.submit_all([BLOCKING, BLOCKING]);
        let other = session.spawn(move |_| second.cancel());
        first.cancel();
        other.join().unwrap();
        assert_eq!(outcome(session.submit(1, &NO_LIMITS).unwrap().results()), Ok(2));
    });
}

#[test]
fn a_member_that_makes_a_batch_endless_does_not_take_the_others_with_it() {
    check_batch(ModelInfo::default, |session| {
        let [endless, innocent] = session.submit_all([BLOCKING, 1]);
        endless.cancel();
        assert_eq!([endless, innocent].map(|future| outcome(future.results())), [Err(Cancelled), Ok(2)]);
    });
}

#[test]
fn a_cancel_races_the_separate_runs_after_a_batch_fails() {
    check_batch(loop_free, |session| {
        let futures = session.submit_all([FAILING, 1, 2]);
        futures[1].cancel();
        let [failing, cancelled, innocent] = futures.map(|future| outcome(future.results()));
        assert_among(cancelled, &[Ok(2), Err(Cancelled)]);
        assert_eq!((failing, innocent), (Err(Engine), Ok(4)));
    });
}

#[test]
fn a_cancel_races_a_probe() {
    let unknown = || ModelInfo { rows: RowIndependence::Unknown, ..loop_free() };
    check_batch(unknown, |session| {
        let [first, second] = session.submit_all([1, 2]);
        second.cancel();
        assert_among(outcome(second.results()), &[Ok(4), Err(Cancelled)]);
        assert_eq!(outcome(first.results()), Ok(2));
    });
}
