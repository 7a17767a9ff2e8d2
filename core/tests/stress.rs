//! Threads race every kind of call on shared sessions. It is short, and is meant above all for the sanitizers.
//!
//! Odd generations of the model double their input and even ones triple it, so every result can be checked.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use fastrand::Rng;
use ferrule_core::{
    Blob, DType, Inbox, Options, Outputs, Request, Result, RunOptions, Session, Source, Status,
};

const THREADS: u64 = 4;
const CALLS_PER_THREAD: usize = 1500;

fn model(name: &str) -> PathBuf {
    std::env::var_os("FERRULE_MODELS").map_or_else(|| "../build/models".into(), PathBuf::from).join(name)
}

fn open(name: &str, max_batch: usize) -> Session {
    let settings = [("threads", 1), ("concurrency", 2), ("max_queue", 12), ("max_batch", max_batch)];
    let options =
        settings.iter().fold(Options::default(), |all, &(key, value)| all.with(key, value).unwrap());
    Session::open(Source::Path(&model(name)), &options).unwrap()
}

fn request_for(x: Blob) -> Request<'static> {
    let mut request = Request::new();
    request.input("x", x);
    request
}

struct Race {
    max_batch: usize,
    session: Mutex<Arc<Session>>,
    /// Makes reloads take turns, so that each knows which generation it will make.
    reloading: Mutex<()>,
    options: RunOptions,
    checked: AtomicUsize,
}

impl Race {
    fn check(&self, x: &[f32], y: &Blob, generation: u64) {
        let factor = if generation % 2 == 1 { 2.0 } else { 3.0 };
        let y = y.elements::<f32>().unwrap();
        assert!(y.iter().copied().eq(x.iter().map(|x| x * factor)), "generation {generation} is wrong");
        self.checked.fetch_add(1, Relaxed);
    }

    fn check_outputs(&self, x: &[f32], outputs: Result<Outputs>) -> Result<()> {
        outputs.map(|outputs| self.check(x, &outputs[0], outputs.generation()))
    }

    /// Makes one call, chosen at random.
    fn act(&self, random: &mut Rng) -> Result<()> {
        let session = self.session.lock().unwrap().clone();
        // The large inputs are over the size from which blobs come from the arena.
        let rows = if random.u8(..100) == 0 { 4100 } else { random.usize(1..4) };
        let (shape, first) = ([rows as i64, 4], random.u16(..1000));
        let x: Vec<f32> = (0..rows * 4).map(|at| f32::from(first) + at as f32).collect();
        let mut request = request_for(Blob::from_vec(&shape, x.clone())?);
        match random.u16(..1000) {
            0..4 => {
                let fresh = Arc::new(open("scale_2.onnx", self.max_batch));
                let old = std::mem::replace(&mut *self.session.lock().unwrap(), fresh);
                old.close();
            }
            4..12 => {
                let _turn = self.reloading.lock().unwrap();
                let name = if session.generation() % 2 == 1 { "scale_3.onnx" } else { "scale_2.onnx" };
                session.reload(Source::Path(&model(name)), &Options::default(), None)?;
            }
            12..16 => _ = ferrule_core::trim(),
            16..50 => [true, false].into_iter().for_each(|terminate| self.options.terminate(terminate)),
            50..70 => session.drain(None)?,
            70..80 => assert!(session.stats()["generation"] >= 1.0),
            80..150 => {
                let y = Blob::zeros(DType::Float32, &shape)?;
                let call = session.bind(&request, std::slice::from_ref(&y))?;
                call.run()?;
                self.check(&x, &y, call.generation());
            }
            150..350 => {
                // Several at once, so that they pile up and are batched.
                request.options(&self.options);
                let futures: Vec<_> = (0..4).map(|_| session.submit(&request)).collect::<Result<_>>()?;
                futures[random.usize(..4)].cancel();
                for future in futures {
                    allow_lost_race(self.check_outputs(&x, future.outputs()));
                }
            }
            350..450 => {
                let future = session.submit(request.timeout(Duration::from_micros(random.u64(1..500))))?;
                let (inbox, (sender, called)) = (Inbox::new(), mpsc::channel());
                future.post(&inbox, 7)?;
                future.on_done(move || sender.send(()).unwrap())?;
                assert_eq!(inbox.take(None, 2)?, [7]);
                called.recv().unwrap();
                assert!(future.wait(Some(Duration::ZERO))?);
                self.check_outputs(&x, future.outputs())?;
            }
            450..750 => {
                let mut memory = x.clone();
                // SAFETY: the blob is dropped with its request, before `memory` is touched again.
                let blob =
                    unsafe { Blob::borrow(DType::Float32, &shape, memory.as_mut_ptr().cast(), rows * 16)? };
                let timeout = Duration::from_micros(random.u64(1..2000));
                let outputs = session.execute(request_for(blob).options(&self.options).timeout(timeout));
                // A thread that still read the input would race with this write, and then use freed memory.
                memory.fill(f32::NAN);
                drop(std::hint::black_box(memory));
                self.check_outputs(&x, outputs)?;
            }
            _ => self.check_outputs(&x, session.execute(&request))?,
        }
        Ok(())
    }
}

fn allow_lost_race(outcome: Result<()>) {
    use Status::{Cancelled, Closed, Deadline, Overloaded};
    if let Err(error) = outcome {
        assert!(matches!(error.status(), Cancelled | Closed | Deadline | Overloaded), "{error}");
    }
}

fn in_threads(work: impl Fn(&mut Rng) + Sync) {
    std::thread::scope(|scope| {
        for seed in 0..THREADS {
            let work = &work;
            scope.spawn(move || work(&mut Rng::with_seed(seed)));
        }
    });
}

fn race(max_batch: usize) {
    let race = Race {
        max_batch,
        session: Mutex::new(Arc::new(open("scale_2.onnx", max_batch))),
        reloading: Mutex::default(),
        options: RunOptions::new(),
        checked: AtomicUsize::new(0),
    };
    in_threads(|random| (0..CALLS_PER_THREAD).for_each(|_| allow_lost_race(race.act(random))));
    race.session.lock().unwrap().drain(None).unwrap();
    assert!(race.checked.into_inner() > CALLS_PER_THREAD / 2);
}

#[test]
fn calls_race_reloads_cancels_and_closes() {
    race(0);
}

#[test]
fn batched_calls_race_reloads_cancels_and_closes() {
    race(8);
}

#[test]
fn endless_runs_are_stopped_from_other_threads() {
    let session = open("endless.onnx", 0);
    let mut endless = Request::new();
    endless.input("trips", Blob::from_slice(&[], &[i64::MAX]).unwrap());
    in_threads(|random| {
        for _ in 0..20 {
            let delay = Duration::from_micros(random.u64(1..1000));
            assert_eq!(
                session.execute(endless.clone().timeout(delay)).unwrap_err().status(),
                Status::Deadline
            );
            let future = session.submit(&endless).unwrap();
            assert!(!future.wait(Some(delay)).unwrap());
            future.cancel();
            assert_eq!(future.outputs().unwrap_err().status(), Status::Cancelled);
        }
    });
}
