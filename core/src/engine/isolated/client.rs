//! Calls into one worker, each on a lane of its own.

use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::options::RunConfig;
use crate::sync::Mutex;
use bytes::Bytes;

use super::lane::Lane;
use super::process::{Launcher, Process};
use super::wire::{self, Answer, Order, Settings, Signal, Stop};
use crate::Blob;
use crate::engine::{Control, Description, Feed, RunSettings};
use crate::error::{Error, Result, bail, error};
use crate::interrupt::Interrupt;
use crate::sys::ipc::{SharedMemory, Socket};

/// How long a worker has to stop a run before it counts as stuck and is killed.
const GRACE: Duration = Duration::from_millis(50);
/// How often a waiting caller looks for a cancel. Deadlines are waited for exactly.
pub(super) const CANCEL_CHECK: Duration = Duration::from_millis(5);
/// How long a worker has to end once it is told to, or once its lanes have broken.
const FAREWELL: Duration = Duration::from_secs(2);
/// Of the idle lanes, only a few keep more shared memory than this.
const LARGE_LANE: usize = 1 << 20;
const KEPT_LARGE_LANES: usize = 4;

pub(super) struct Client {
    process: Arc<Process>,
    idle: Mutex<Vec<Line>>,
    serial: AtomicU64,
}

/// A lane, and what the worker remembers on it.
struct Line {
    id: u64,
    lane: Lane,
    settings: Option<(RunConfig, Vec<Bytes>)>,
}

pub(super) enum Failure {
    /// The worker was gone before the call reached it, or was killed over another call. Another may serve it.
    Blameless(Error),
    Final(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (Failure::Blameless(error) | Failure::Final(error)) = failure;
        error
    }
}

type Reply = Result<(Option<Description>, Vec<Blob>), Failure>;

impl Client {
    /// Starts a worker, and has it carry out `load`.
    pub fn start(launcher: &Launcher, load: &Order) -> Result<(Self, Description)> {
        let client = Self { process: launcher.start()?, idle: Mutex::default(), serial: 1.into() };
        // This lane is not kept, because its memory has grown to hold the whole model.
        let (description, _) = client.exchange(&mut client.open_line()?, load, &[], None)?;
        Ok((client, description.ok_or_else(|| error!(Internal, "the worker did not describe its model"))?))
    }

    /// Whether the host killed it over a run that would not stop.
    pub fn was_stuck(&self) -> bool {
        self.process.was_stuck()
    }

    pub fn is_gone(&self) -> bool {
        self.process.was_stuck() || self.process.has_ended()
    }

    pub fn run(
        &self,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
    ) -> Result<Vec<Blob>, Failure> {
        let idle = self.idle.lock().pop();
        let mut line = idle.map_or_else(|| self.open_line(), Ok)?;
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        let time_left =
            |interrupt: &Interrupt| Some(interrupt.deadline()?.saturating_duration_since(Instant::now()));
        let order = Order::Run {
            ports: inputs.iter().map(|feed| feed.port).collect(),
            outputs: outputs.to_vec(),
            settings: control.settings.map_or(Settings::Default, |settings| line.update(settings)),
            stop: control.interrupt.map(|interrupt| Stop { serial, time_left: time_left(interrupt) }),
        };
        let reply =
            self.exchange(&mut line, &order, inputs, control.interrupt.map(|interrupt| (interrupt, serial)));
        if reply.is_err() {
            // The worker may not have got as far as the settings.
            line.settings = None;
        }
        let mut idle = self.idle.lock();
        let is_large = |line: &Line| line.lane.memory.size() > LARGE_LANE;
        if !self.process.was_stuck()
            && (!is_large(&line) || idle.iter().filter(|line| is_large(line)).count() < KEPT_LARGE_LANES)
        {
            idle.push(line);
        }
        match reply? {
            (_, results) if results.len() == outputs.len() => Ok(results),
            (_, results) => {
                Err(error!(Internal, "the worker gave {} outputs for {}", results.len(), outputs.len())
                    .into())
            }
        }
    }

    /// Has the worker carry out an order that takes no input and has no deadline.
    pub fn tell(&self, order: &Order) -> Result<()> {
        Ok(self.exchange(&mut self.open_line()?, order, &[], None).map(drop)?)
    }

    fn open_line(&self) -> Result<Line, Failure> {
        let failed = |cause| error!(Io, "cannot open a channel to the worker: {cause}");
        let ((socket, theirs), memory) =
            (Socket::pair().map_err(failed)?, SharedMemory::new().map_err(failed)?);
        let id = self.serial.fetch_add(1, Ordering::Relaxed);
        let (signal, files) =
            (wire::to_bytes(&Signal::OpenLane(id))?, [theirs.0.as_raw_fd(), memory.descriptor()]);
        let deadline = Instant::now() + FAREWELL;
        loop {
            match self.process.control.post(&signal, Some(files)).map_err(|cause| (cause.kind(), cause)) {
                Ok(()) => return Ok(Line { id, lane: Lane { socket, memory }, settings: None }),
                // A burst of new callers can outrun the worker for a moment.
                Err((std::io::ErrorKind::WouldBlock, _)) if Instant::now() < deadline => {
                    std::thread::sleep(CANCEL_CHECK)
                }
                Err((std::io::ErrorKind::BrokenPipe | std::io::ErrorKind::ConnectionReset, _)) => {
                    return Err(Failure::Blameless(self.process.bury(FAREWELL)));
                }
                Err((_, cause)) => return Err(failed(cause).into()),
            }
        }
    }

    fn exchange(
        &self,
        line: &mut Line,
        order: &Order,
        inputs: &[Feed],
        stop: Option<(&Interrupt, u64)>,
    ) -> Reply {
        let sent = line.lane.send(order, inputs.iter().map(|feed| &*feed.blob));
        sent.map_err(|_| Failure::Blameless(self.process.bury(FAREWELL)))??;
        if let Some((interrupt, serial)) = stop {
            self.await_answer(line, interrupt, serial)?;
        }
        let (answer, blobs): (Answer, _) = line.lane.receive(Blob::from_bytes).map_err(|cause| {
            // A reset means that the worker died with the order still unread.
            let is_blameless =
                self.process.was_stuck() || cause.kind() == std::io::ErrorKind::ConnectionReset;
            let death = self.process.bury(FAREWELL);
            if is_blameless { Failure::Blameless(death) } else { Failure::Final(death) }
        })??;
        // The worker knows only that it was cancelled; the host knows why.
        let answer =
            answer.or_else(|error| stop.map_or(Ok(()), |(interrupt, _)| interrupt.check()).and(Err(error)));
        Ok((answer?, blobs))
    }

    /// Returns when an answer is there, or fails after killing a worker that would not stop.
    fn await_answer(&self, line: &Line, interrupt: &Interrupt, serial: u64) -> Result<()> {
        let stopped = loop {
            let left =
                interrupt.deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if line.lane.socket.is_readable(left.map_or(CANCEL_CHECK, |left| left.min(CANCEL_CHECK))) {
                return Ok(());
            }
            if let Err(stopped) = interrupt.check() {
                break stopped;
            }
        };
        _ = self.process.control.post(&wire::to_bytes(&Signal::Cancel { lane: line.id, serial })?, None);
        let end = Instant::now() + GRACE;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            if line.lane.socket.is_readable(left) {
                return Ok(());
            }
        }
        self.process.kill_as_stuck();
        if stopped.status() == crate::Status::Deadline {
            bail!(Deadline, "{stopped}; its worker did not stop, and was killed");
        }
        Err(stopped)
    }
}

impl Line {
    fn update(&mut self, settings: &RunSettings) -> Settings {
        let same_bytes = |kept: &[Bytes]| {
            kept.iter().map(|bytes| bytes.as_ptr()).eq(settings.adapters.iter().map(|bytes| bytes.as_ptr()))
        };
        if self.settings.as_ref().is_some_and(|kept| kept.0 == settings.config && same_bytes(&kept.1)) {
            return Settings::AsBefore;
        }
        self.settings = Some((settings.config.clone(), settings.adapters.clone()));
        Settings::New(settings.config.clone(), settings.adapters.clone())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // The watcher reaps a killed worker, and the caller whose deadline killed it must not wait for that.
        if !self.process.was_stuck() {
            self.process.control.finish();
            self.process.bury(FAREWELL);
        }
    }
}
