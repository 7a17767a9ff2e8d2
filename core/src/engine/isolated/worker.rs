//! The inside of a worker process: one engine, and a thread for each lane.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::sync::Mutex;

use super::lane::Lane;
use super::wire::{self, Answer, Order, Settings, Signal};
use crate::blob::ReadGuard;
use crate::engine::{self, Control, Engine, Feed, Results, RunSettings};
use crate::error::{Error, Result, bail, error};
use crate::interrupt::Interrupt;
use crate::sys::ipc::{self, SharedMemory, Socket};
use crate::{Blob, DType, Status, sys};

/// How often the worker looks whether its host is still there. The socket alone cannot tell, because children
/// that the host forked hold it open; nor can `PR_SET_PDEATHSIG`, which follows a thread.
const HOST_CHECK: Duration = Duration::from_millis(200);

static ENGINE: OnceLock<Box<dyn Engine>> = OnceLock::new();

/// A cancel can overtake the run that it is for, so the latest one is remembered.
#[derive(Default)]
struct Stops {
    cancelled: u64,
    running: Option<(u64, Arc<Interrupt>)>,
}

/// The whole of the `ferrule-worker` program.
#[doc(hidden)]
pub fn worker_main() -> ! {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let host = match arguments.as_slice() {
        [version, host] if version == super::VERSION => host.parse().ok(),
        _ => None,
    };
    let Some((host, Ok(control))) = host.map(|host: u32| (host, ipc::become_worker())) else {
        eprintln!(
            "ferrule-worker {} runs isolated sessions, and only that version of Ferrule starts it",
            super::VERSION
        );
        ipc::exit_now(2);
    };
    let control = Arc::new(control);
    let log = control.clone();
    _ = crate::set_logger(Some(Box::new(move |record| {
        let message = record.message.chars().take(super::MAX_LOG_BYTES / 8).collect();
        _ = wire::to_bytes(&crate::LogRecord { message, ..record.clone() }).map(|bytes| log.send(&bytes));
    })));
    let mut lanes: HashMap<u64, Arc<Mutex<Stops>>> = HashMap::new();
    let mut buffer = [0; 32];
    while std::os::unix::process::parent_id() == host {
        if !control.is_readable(HOST_CHECK) {
            continue;
        }
        let Ok((message, files)) = control.receive_files(&mut buffer) else { break };
        match (wire::from_bytes(message), files) {
            (Ok(Signal::OpenLane(id)), Some([socket, memory])) => {
                lanes.retain(|_, stops| Arc::strong_count(stops) > 1);
                let stops = lanes.entry(id).or_default().clone();
                let lane = Lane { socket: Socket(socket), memory: SharedMemory::from_file(memory) };
                if sys::spawn("ferrule-lane", move || serve(lane, &stops)).is_err() {
                    ipc::exit_now(super::NO_THREAD);
                }
            }
            (Ok(Signal::Cancel { lane, serial }), _) => {
                let Some(mut stops) = lanes.get(&lane).map(|stops| stops.lock()) else { continue };
                stops.cancelled = serial;
                stops
                    .running
                    .iter()
                    .filter(|run| run.0 == serial)
                    .for_each(|run| run.1.fire(Status::Cancelled));
            }
            _ => ipc::exit_now(2),
        }
    }
    _ = ENGINE.get().map(|engine| engine.end_profiling());
    ipc::exit_now(0)
}

fn serve(mut lane: Lane, stops: &Mutex<Stops>) {
    // SAFETY: the inputs are dropped before the lane's memory is touched again, and no result shares them.
    let borrow = |dtype: DType, shape: &[i64], bytes: &[u8]| unsafe {
        Blob::borrow(dtype, shape, bytes.as_ptr().cast_mut(), bytes.len())
    };
    let mut settings = None;
    while let Ok(received) = lane.receive::<Order>(borrow) {
        let mut results = Results::new();
        let work =
            || received.and_then(|(order, inputs)| obey(order, inputs, &mut settings, stops, &mut results));
        let answer: Answer =
            catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
        let sent = match lane.send(&answer, results.iter().filter(|_| answer.is_ok())) {
            Ok(Err(error)) => lane.send(&Answer::Err(error), []),
            other => other,
        };
        if !matches!(sent, Ok(Ok(()))) {
            return;
        }
    }
}

fn obey(
    order: Order,
    inputs: Vec<Blob>,
    kept: &mut Option<RunSettings>,
    stops: &Mutex<Stops>,
    results: &mut Results,
) -> Answer {
    let engine = || ENGINE.get().ok_or_else(|| error!(Internal, "the worker has no model"));
    match order {
        Order::Load { code, session, process } => {
            process.iter().try_for_each(|(key, value)| crate::configure(key, value))?;
            if let Some(cap) = session.worker_memory {
                ipc::limit_memory(cap as u64)
                    .map_err(|cause| error!(Limit, "cannot set worker_memory: {cause}"))?;
            }
            if ENGINE.set(crate::arena::without_reuse(|| engine::open_in_process(&code, &session))?).is_err()
            {
                bail!(Internal, "the worker already has a model");
            }

            Ok(Some(engine()?.description().clone()))
        }
        Order::Run { ports, outputs, settings, stop } => {
            let is_default = matches!(settings, Settings::Default);
            if let Settings::New(config, adapters) = settings {
                *kept = Some(RunSettings { config, adapters, prepared: OnceLock::new() });
            }
            let interrupt = stop.map(|stop| {
                let interrupt = Arc::new(Interrupt::new(
                    stop.time_left.and_then(|left| Instant::now().checked_add(left)),
                ));
                let mut stops = stops.lock();
                if stops.cancelled == stop.serial {
                    interrupt.fire(Status::Cancelled);
                }
                stops.running = Some((stop.serial, interrupt.clone()));
                interrupt
            });
            let feed = |(port, blob)| Ok(Feed { position: port, port, blob: ReadGuard::new(blob)? });
            let feeds: Vec<Feed> = ports.into_iter().zip(inputs).map(feed).collect::<Result<_>>()?;
            let control =
                Control { settings: kept.as_ref().filter(|_| !is_default), interrupt: interrupt.as_deref() };
            engine()?.run(&feeds, &outputs, control, results).map(|()| None)
        }
        Order::Prepare { outputs } => engine()?.prepare(&outputs).map(|()| None),
        Order::EndProfiling => engine()?.end_profiling().map(|()| None),
    }
}
