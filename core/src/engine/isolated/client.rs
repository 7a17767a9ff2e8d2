//! Calls into one worker, each on a channel of its own.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::channel::Channel;
use super::pool::{PooledChannel, Retired};
use super::process::{KillReason, Process, limit_error};
use super::timeouts::{CANCEL_POLL_INTERVAL, CANCEL_TIMEOUT, EXIT_TIMEOUT, MONITOR_INTERVAL, Watchdog};
use super::wire::{self, Cancellation, ControlMessage, Request, Response, Settings};
use crate::engine::{Control, Description, Feed};
use crate::error::{Error, Result, error};
use crate::interrupt::Interrupt;
use crate::sys::{SharedMemory, Socket};
use crate::{Blob, Status};

pub(super) struct Client {
    pub process: Arc<Process>,
    /// Numbers the channels and the runs.
    next_id: AtomicU64,
}

#[derive(Clone)]
pub(super) enum Failure {
    /// The worker was gone before the call reached it, or the host killed it. Another worker may serve the call.
    Retryable(Error),
    /// The call was past its deadline or cancelled, and the worker did not stop it.
    Stuck(Error),
    Final(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (Failure::Retryable(error) | Failure::Stuck(error) | Failure::Final(error)) = failure;
        error
    }
}

impl Client {
    pub fn new(process: Arc<Process>) -> Self {
        Self { process, next_id: 1.into() }
    }

    /// Runs the model. If the run gets stuck the worker is retired, and the last call to leave it kills it.
    pub fn run(
        &self,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
    ) -> Result<Vec<Blob>, Failure> {
        self.with_channel(control.interrupt, |pooled| {
            let run_id = self.next_id.fetch_add(1, Ordering::Relaxed);
            let request = Request::Run {
                ports: inputs.iter().map(|feed| feed.port).collect(),
                outputs: outputs.to_vec(),
                settings: control.settings.map_or(Settings::Default, |new| pooled.settings_to_send(new)),
                cancellation: control
                    .interrupt
                    .map(|interrupt| Cancellation { run_id, time_left: time_left(interrupt) }),
            };
            let response = self.send(pooled, &request, inputs).and_then(|()| {
                self.await_response(pooled, control.interrupt, run_id)?;
                self.receive(pooled, control.interrupt)
            });
            // After a failure the worker may not have got as far as the settings.
            let (_, results) = response.inspect_err(|_| pooled.sent_settings = None)?;
            if results.len() != outputs.len() {
                let (given, wanted) = (results.len(), outputs.len());
                return Err(error!(Internal, "the worker gave {given} outputs for {wanted}").into());
            }
            Ok(results)
        })
    }

    /// Sends a request that has no inputs and no caller's deadline. The worker is killed if it takes longer
    /// than `timeout`, or stops making progress.
    pub fn request(&self, request: &Request, timeout: Duration) -> Result<Option<Description>, Failure> {
        self.with_channel(None, |pooled| {
            self.send(pooled, request, &[])?;
            let (mut watchdog, mut previous) = (Watchdog::new(timeout), Instant::now());
            while !pooled.channel.socket.is_readable(MONITOR_INTERVAL) {
                // A longer step means that the host was suspended, and probably the worker with it.
                let step = std::mem::replace(&mut previous, Instant::now()).elapsed().min(MONITOR_INTERVAL);
                if let Err(reason) = watchdog.check(step, self.process.cpu_time()) {
                    self.process.kill(reason);
                }
            }
            Ok(self.receive(pooled, None)?.0)
        })
    }

    /// Has a new worker load its model.
    pub fn load(&self, request: &Request, timeout: Duration) -> Result<Description, Failure> {
        let description = self.request(request, timeout)?;
        // The channel is not kept, because its memory has grown to hold the whole model.
        self.process.channels.close_idle();
        Ok(description.ok_or_else(|| error!(Internal, "the worker did not describe its model"))?)
    }

    /// Makes a call on an idle channel, or else on a new one.
    fn with_channel<T>(
        &self,
        interrupt: Option<&Interrupt>,
        call: impl FnOnce(&mut PooledChannel) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let channels = &self.process.channels;
        let idle = channels.begin_call().map_err(|Retired| {
            Failure::Retryable(if self.process.is_alive() {
                error!(WorkerDied, "the session's worker process is being replaced")
            } else {
                self.process.death_error()
            })
        })?;
        let (outcome, channel) = match idle.map_or_else(|| self.open_channel(interrupt), Ok) {
            Ok(mut channel) => (call(&mut channel), Some(channel)),
            Err(failure) => (Err(failure), None),
        };
        if matches!(outcome, Err(Failure::Stuck(_))) {
            channels.retire();
        }
        // A channel that failed belongs to a retired worker by now, so the pool does not keep it.
        if channels.end_call(channel) && self.process.is_alive() {
            self.process.kill(KillReason::StuckRun);
        }
        outcome
    }

    fn open_channel(&self, interrupt: Option<&Interrupt>) -> Result<PooledChannel, Failure> {
        let failed = |cause: io::Error| {
            limit_error("open a channel to the worker", &cause)
                .unwrap_or_else(|| error!(Io, "cannot open a channel to the worker: {cause}"))
        };
        let (socket, theirs) = Socket::pair().map_err(failed)?;
        let channel = Channel::new(socket, SharedMemory::new().map_err(failed)?);
        self.process.channels.register(&channel);
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let message = wire::to_bytes(&ControlMessage::OpenChannel { channel_id: id })?;
        while let Err(cause) = self.process.control.try_send_attached(&message, &theirs, &channel.memory) {
            match cause.kind() {
                // A burst of new callers can outrun the worker. If it never catches up, the monitor kills it.
                ErrorKind::WouldBlock => std::thread::sleep(CANCEL_POLL_INTERVAL),
                ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
                    return Err(Failure::Retryable(self.process.death_error()));
                }
                _ => return Err(failed(cause).into()),
            }
            interrupt.map_or(Ok(()), Interrupt::check)?;
        }
        // The worker answers whether it could start a thread for the channel.
        let mut pooled = PooledChannel { id, channel, sent_settings: None };
        if let Err(stuck) = self.await_response(&pooled, interrupt, id) {
            self.process.unconfirmed.lock().push((theirs, pooled.channel));
            return Err(stuck);
        }
        let opened = pooled.channel.receive::<Response>(Blob::from_bytes);
        opened.map_err(|_| Failure::Retryable(self.process.death_error()))??.0?;
        Ok(pooled)
    }

    fn send(&self, pooled: &mut PooledChannel, request: &Request, inputs: &[Feed]) -> Result<(), Failure> {
        let sent = pooled.channel.send(request, inputs.iter().map(|feed| &*feed.blob));
        Ok(sent.map_err(|_| Failure::Retryable(self.process.death_error()))??)
    }

    /// Waits for the response, or for the end of the connection, which the monitor brings about if the worker
    /// falls silent.
    fn receive(
        &self,
        pooled: &mut PooledChannel,
        interrupt: Option<&Interrupt>,
    ) -> Result<(Option<Description>, Vec<Blob>), Failure> {
        let (response, blobs): (Response, _) =
            pooled.channel.receive(Blob::from_bytes).map_err(|cause| {
                let was_unread = cause.kind() == ErrorKind::ConnectionReset;
                let is_retryable = was_unread || self.process.kill_reason().is_some();
                let death = self.process.death_error();
                if is_retryable { Failure::Retryable(death) } else { Failure::Final(death) }
            })??;
        // The worker knows only that the run was cancelled; the host knows why.
        let response = response.or_else(|error| interrupt.map_or(Ok(()), Interrupt::check).and(Err(error)));
        Ok((response?, blobs))
    }

    /// With an `interrupt`, waits until a response can be read, and cancels the run if it fires first.
    fn await_response(
        &self,
        pooled: &PooledChannel,
        interrupt: Option<&Interrupt>,
        run_id: u64,
    ) -> Result<(), Failure> {
        let (Some(interrupt), socket) = (interrupt, &pooled.channel.socket) else { return Ok(()) };
        let reason = loop {
            let wait =
                time_left(interrupt).map_or(CANCEL_POLL_INTERVAL, |left| left.min(CANCEL_POLL_INTERVAL));
            if socket.is_readable(wait) {
                return Ok(());
            }
            if let Err(reason) = interrupt.check() {
                break reason;
            }
        };
        let cancel = wire::to_bytes(&ControlMessage::Cancel { channel_id: pooled.id, run_id })?;
        _ = self.process.control.try_send(&cancel);
        let end = Instant::now() + CANCEL_TIMEOUT;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            if socket.is_readable(left) {
                return Ok(());
            }
        }
        Err(Failure::Stuck(match reason.status() {
            Status::Deadline => reason.followed_by("; its worker did not stop, so it is killed and replaced"),
            _ => reason,
        }))
    }
}

fn time_left(interrupt: &Interrupt) -> Option<Duration> {
    Some(interrupt.deadline()?.saturating_duration_since(Instant::now()))
}

impl Drop for Client {
    fn drop(&mut self) {
        // The monitor reaps a killed worker, so that the caller whose deadline killed it need not wait.
        if self.process.kill_reason().is_none() {
            self.process.control.finish_sending();
            self.process.reap(EXIT_TIMEOUT);
        }
    }
}
