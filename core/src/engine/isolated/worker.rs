//! The inside of a worker process: one engine, and a thread for each channel. The main thread only reads the
//! control socket and sends heartbeats, so that no load or run can delay either.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Instant;

use super::channel::Channel;
use super::timeouts::HEARTBEAT_INTERVAL;
use super::wire::{self, Cancellation, ControlMessage, Report, Request, Response, Settings};
use super::{EXIT_BAD_PROTOCOL, EXIT_NO_DESCRIPTORS, VERSION};
use crate::blob::ReadGuard;
use crate::engine::{self, Control, Engine, Feed, Results, RunSettings};
use crate::error::{Error, Result, bail, error};
use crate::interrupt::Interrupt;
use crate::sync::Mutex;
use crate::sys::{self, Socket};
use crate::{Blob, DType, LogRecord, Status};

static ENGINE: OnceLock<Box<dyn Engine>> = OnceLock::new();

/// Lets the main thread cancel the run on one channel.
#[derive(Default)]
pub(super) struct Canceller {
    /// A cancel can overtake the run that it is for, so the latest one is remembered.
    cancelled_id: u64,
    running: Option<(u64, Arc<Interrupt>)>,
}

impl Canceller {
    fn begin_run(&mut self, Cancellation { run_id, time_left }: Cancellation) -> Arc<Interrupt> {
        let interrupt = Arc::new(Interrupt::new(time_left.and_then(|left| Instant::now().checked_add(left))));
        self.running = Some((run_id, interrupt.clone()));
        self.cancel(self.cancelled_id);
        interrupt
    }

    fn cancel(&mut self, run_id: u64) {
        self.cancelled_id = run_id;
        if let Some((_, interrupt)) = self.running.as_ref().filter(|(running, _)| *running == run_id) {
            interrupt.fire(Status::Cancelled);
        }
    }
}

/// The whole of the `ferrule-worker` program.
#[doc(hidden)]
pub fn worker_main() -> ! {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let host_id = match arguments.as_slice() {
        [version, host_id] if version == VERSION => host_id.parse().ok(),
        _ => None,
    };
    let Some(host_id) = host_id else {
        eprintln!(
            "ferrule-worker {VERSION} runs isolated sessions, and only that version of Ferrule starts it"
        );
        sys::exit_now(EXIT_BAD_PROTOCOL);
    };
    // SAFETY: the program has opened nothing yet.
    let control = Arc::new(unsafe { sys::become_worker() });
    forward_logs(control.clone());
    serve_control(&control, host_id, accept);
    _ = ENGINE.get().map(|engine| engine.end_profiling());
    sys::exit_now(0)
}

pub(super) fn forward_logs(control: Arc<Socket>) {
    _ = crate::set_logger(Some(Box::new(move |record| {
        // A character takes up to four bytes, and the other half of the room is left for the tag.
        let message = record.message.chars().take(wire::MAX_REPORT_BYTES / 8).collect();
        let report = Report::Log(LogRecord { message, ..record.clone() });
        _ = wire::to_bytes(&report).map(|bytes| control.send(&bytes));
    })));
}

/// Passes each new channel to `accept`. Returns when the host has closed the session, or has died.
pub(super) fn serve_control(control: &Socket, host_id: u32, accept: impl Fn(Channel, Arc<Mutex<Canceller>>)) {
    let mut cancellers: HashMap<u64, Arc<Mutex<Canceller>>> = HashMap::new();
    let (mut buffer, mut next_heartbeat) = ([0; 32], Instant::now());
    while sys::is_child_of(host_id) {
        if next_heartbeat <= Instant::now() {
            let heartbeat = Report::Heartbeat { cpu_time: sys::cpu_time_of_other_threads() };
            _ = wire::to_bytes(&heartbeat).map(|bytes| control.try_send(&bytes));
            next_heartbeat = Instant::now() + HEARTBEAT_INTERVAL;
        }
        if !control.is_readable(next_heartbeat.saturating_duration_since(Instant::now())) {
            continue;
        }
        let Ok((message, attachment)) = control.receive_attached(&mut buffer) else { return };
        match wire::from_bytes(message) {
            Ok(ControlMessage::OpenChannel { channel_id }) => {
                let Some((socket, memory)) = attachment else { sys::exit_now(EXIT_NO_DESCRIPTORS) };
                // Forget the channels whose threads have ended.
                cancellers.retain(|_, canceller| Arc::strong_count(canceller) > 1);
                accept(Channel::new(socket, memory), cancellers.entry(channel_id).or_default().clone());
            }
            Ok(ControlMessage::Cancel { channel_id, run_id }) => {
                cancellers.get(&channel_id).inspect(|canceller| canceller.lock().cancel(run_id));
            }
            Err(_) => sys::exit_now(EXIT_BAD_PROTOCOL),
        }
    }
}

/// Starts the thread of a new channel, and tells the host whether that worked.
fn accept(mut channel: Channel, canceller: Arc<Mutex<Canceller>>) {
    let (sender, receiver) = mpsc::sync_channel(1);
    let started = sys::spawn("ferrule-channel", move || {
        _ = receiver.recv().map(|channel| serve_channel(channel, &canceller));
    });
    let response: Response = started.map(|_| None).map_err(|error| {
        error.context("the worker").followed_by("; raise worker_memory if it is set, or the limit on threads")
    });
    if matches!(channel.send(&response, []), Ok(Ok(()))) {
        _ = sender.send(channel);
    }
}

pub(super) fn serve_channel(mut channel: Channel, canceller: &Mutex<Canceller>) {
    // SAFETY: the inputs are dropped before the channel's memory is touched again, and no result shares them.
    let borrow = |dtype: DType, shape: &[i64], bytes: &[u8]| unsafe {
        Blob::borrow(dtype, shape, bytes.as_ptr().cast_mut(), bytes.len())
    };
    let mut settings = None;
    while let Ok(received) = channel.receive::<Request>(borrow) {
        let mut results = Results::new();
        let work = || {
            let (request, inputs) = received?;
            handle_request(request, inputs, &mut settings, canceller, &mut results)
        };
        let response: Response =
            catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
        let sent = match channel.send(&response, results.iter().filter(|_| response.is_ok())) {
            Ok(Err(error)) => channel.send(&Response::Err(error), []),
            other => other,
        };
        if !matches!(sent, Ok(Ok(()))) {
            return;
        }
    }
}

fn handle_request(
    request: Request,
    inputs: Vec<Blob>,
    last_settings: &mut Option<RunSettings>,
    canceller: &Mutex<Canceller>,
    results: &mut Results,
) -> Response {
    let engine = || ENGINE.get().ok_or_else(|| error!(Internal, "the worker has no model"));
    match request {
        Request::Load { code, session, process } => {
            process.iter().try_for_each(|(key, value)| engine::configure(key, value))?;
            if let Some(cap) = session.worker_memory {
                sys::limit_memory(cap as u64).map_err(|cause| {
                    let status = if cause.kind() == ErrorKind::Unsupported {
                        Status::Unsupported
                    } else {
                        Status::Limit
                    };
                    Error::new(status, format!("cannot set worker_memory: {cause}"))
                        .with_option("worker_memory")
                })?;
            }
            if ENGINE.set(crate::arena::without_reuse(|| engine::open_in_process(&code, &session))?).is_err()
            {
                bail!(Internal, "the worker already has a model");
            }
            Ok(Some(engine()?.description().clone()))
        }
        Request::Run { ports, outputs, settings, cancellation } => {
            let is_default = matches!(settings, Settings::Default);
            if let Settings::New(config, adapters) = settings {
                *last_settings = Some(RunSettings { config, adapters, prepared: OnceLock::new() });
            }
            let interrupt = cancellation.map(|cancellation| canceller.lock().begin_run(cancellation));
            let feed = |(port, blob)| Ok(Feed { position: port, port, blob: ReadGuard::new(blob)? });
            let feeds: Vec<Feed> = ports.into_iter().zip(inputs).map(feed).collect::<Result<_>>()?;
            let settings = last_settings.as_ref().filter(|_| !is_default);
            let control = Control { settings, interrupt: interrupt.as_deref() };
            engine()?.run(&feeds, &outputs, control, results).map(|()| None)
        }
        Request::Prepare { outputs } => engine()?.prepare(&outputs).map(|()| None),
        Request::EndProfiling => engine()?.end_profiling().map(|()| None),
    }
}
