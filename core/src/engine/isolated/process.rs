//! One worker process, seen from the host: starting it, monitoring it, and ending it.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::channel::Channel;
use super::interpreter::{Interpreter, Resources};
use super::pool::ChannelPool;
use super::timeouts::{
    DRAIN_TIMEOUT, EXIT_TIMEOUT, HEARTBEAT_TIMEOUT, IDLE_CHANNEL_TIMEOUT, MONITOR_INTERVAL,
    RETIRED_HEARTBEAT_TIMEOUT,
};
use super::wire::{self, Report};
use crate::error::{Error, Result, error};
use crate::sync::Mutex;
use crate::sys::{self, Exit, Socket, WorkerProcess};
use crate::{Status, log};

const WORKER_PROGRAM: &str = "ferrule-worker";

/// How a worker is started. It is fixed when the session opens, so that a restart is like the first start.
#[derive(Clone)]
pub(in crate::engine) struct Launcher {
    program: PathBuf,
    interpreter: Option<Interpreter>,
    environment: Vec<(OsString, OsString)>,
    working_directory: Option<PathBuf>,
}

/// Why the host killed a worker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KillReason {
    /// A run did not stop when it was told to.
    StuckRun,
    NoHeartbeat(Duration),
    /// A load, or another request without a deadline, did no work for this long.
    NoProgress(Duration),
    /// Such a request took this long.
    TooSlow(Duration),
    SessionClosed,
}

pub(super) struct Process {
    /// The socket on which the host opens channels and cancels runs, and the worker sends its [`Report`]s.
    pub control: Socket,
    pub channels: ChannelPool,
    /// The channels that were offered to the worker and not confirmed. It may yet take their handles.
    pub unconfirmed: Mutex<Vec<(Socket, Channel)>>,
    child: Mutex<WorkerProcess>,
    kill_reason: OnceLock<KillReason>,
    /// The processor time that the worker has spent on requests, as of its last heartbeat.
    cpu_time: Mutex<Duration>,
    /// For a worker that is an interpreter.
    resources: Option<Resources>,
}

/// The limit error for `cause`, if it means that the system has run out of something.
pub(super) fn limit_error(action: &str, cause: &io::Error) -> Option<Error> {
    sys::exhausted_limit(cause).map(|advice| error!(Limit, "cannot {action}: {advice}"))
}

impl Launcher {
    pub fn new() -> Self {
        let program = match std::env::var_os("FERRULE_WORKER").filter(|path| !path.is_empty()) {
            Some(path) => std::path::absolute(&path).unwrap_or(path.into()),
            None => sys::shipped_file(&sys::program_name(WORKER_PROGRAM)),
        };
        let runtime = ("FERRULE_ONNXRUNTIME".into(), crate::engine::runtime_path().into());
        let environment = std::env::vars_os().chain([runtime]).collect();
        Self { program, interpreter: None, environment, working_directory: std::env::current_dir().ok() }
    }

    pub fn of_interpreter(interpreter: Interpreter) -> Self {
        Self { program: interpreter.program.clone(), interpreter: Some(interpreter), ..Self::new() }
    }

    pub(super) fn start(&self) -> Result<Arc<Process>> {
        let mut command = Command::new(&self.program);
        command.env_clear().envs(self.environment.iter().cloned());
        let resources = self.interpreter.as_ref().map(|it| it.prepare(&mut command)).transpose()?;
        command.args([super::VERSION, &std::process::id().to_string()]);
        if let Some(folder) = self.working_directory.as_ref().filter(|folder| folder.is_dir()) {
            command.current_dir(folder);
        }
        let (child, control) = WorkerProcess::spawn(command).map_err(|cause| {
            limit_error("start the worker", &cause).unwrap_or_else(|| {
                let error = Error::io("start the worker", &self.program, &cause);
                match &self.interpreter {
                    Some(it) => error.followed_by(format_args!("; {}", it.advice)).with_option("python"),
                    None => error.followed_by(format_args!(
                        "; keep {WORKER_PROGRAM} beside Ferrule's library, or name it in FERRULE_WORKER"
                    )),
                }
            })
        })?;
        let (channels, unconfirmed, kill_reason, cpu_time) = Default::default();
        let process = Arc::new(Process {
            control,
            channels,
            unconfirmed,
            child: child.into(),
            kill_reason,
            cpu_time,
            resources,
        });
        let monitored = process.clone();
        sys::spawn("ferrule-monitor", move || monitored.monitor())
            .inspect_err(|_| _ = process.reap(Duration::ZERO))?;
        Ok(process)
    }
}

impl Process {
    /// The body of the worker's monitor thread. Until the worker ends, it passes on log records, closes idle
    /// channels, and kills a worker that is silent or has been retired for too long.
    fn monitor(&self) {
        let mut buffer = vec![0; wire::MAX_REPORT_BYTES];
        let (mut silent_for, mut retired_for, mut since_shrink) = <(Duration, Duration, Duration)>::default();
        let mut previous = Instant::now();
        loop {
            let has_report = self.control.is_readable(MONITOR_INTERVAL);
            // A longer step means that the host was suspended, and probably the worker with it.
            let step = std::mem::replace(&mut previous, Instant::now()).elapsed().min(MONITOR_INTERVAL);
            if has_report {
                let Ok(message) = self.control.receive(&mut buffer) else { break };
                match wire::from_bytes(message) {
                    Ok(Report::Log(record)) => log::emit(record),
                    Ok(Report::Heartbeat { cpu_time }) => *self.cpu_time.lock() = cpu_time,
                    Err(_) => {}
                }
            } else if self.child.lock().try_wait().is_some() {
                // A forked child holds the worker's end of the socket open.
                break;
            }

            let is_retired = self.channels.is_retired();
            silent_for = if has_report { Duration::ZERO } else { silent_for + step };
            retired_for += if is_retired { step } else { Duration::ZERO };
            since_shrink += step;
            let heartbeat_timeout = if is_retired { RETIRED_HEARTBEAT_TIMEOUT } else { HEARTBEAT_TIMEOUT };
            if silent_for >= heartbeat_timeout {
                self.kill(KillReason::NoHeartbeat(heartbeat_timeout));
            } else if retired_for >= DRAIN_TIMEOUT {
                self.kill(KillReason::StuckRun);
            } else if since_shrink >= IDLE_CHANNEL_TIMEOUT {
                since_shrink = Duration::ZERO;
                self.channels.shrink();
            }
        }
        self.channels.retire();
        self.reap(Duration::ZERO);
        // A large process can take long to go, and must not remain as a zombie.
        self.wait_for_exit(Duration::MAX);
    }

    pub fn cpu_time(&self) -> Duration {
        *self.cpu_time.lock()
    }

    /// Kills the worker and ends every wait on it. The monitor thread reaps it, so this does not wait.
    pub fn kill(&self, reason: KillReason) {
        _ = self.kill_reason.set(reason);
        self.child.lock().kill();
        self.disconnect();
    }

    pub fn kill_reason(&self) -> Option<KillReason> {
        self.kill_reason.get().copied()
    }

    /// Whether it has neither ended nor been killed.
    pub fn is_alive(&self) -> bool {
        self.kill_reason().is_none() && self.child.lock().try_wait().is_none()
    }

    fn disconnect(&self) {
        self.channels.close();
        self.control.shut_down();
    }

    fn wait_for_exit(&self, timeout: Duration) -> Option<Exit> {
        let start = Instant::now();
        loop {
            let (exit, waited) = (self.child.lock().try_wait().cloned(), start.elapsed());
            if exit.is_some() || waited >= timeout {
                return exit;
            }
            std::thread::sleep((waited / 8).clamp(Duration::from_micros(100), MONITOR_INTERVAL));
        }
    }

    /// Gives the worker `timeout` to exit by itself, and then kills it. `None` if even that takes too long.
    pub fn reap(&self, timeout: Duration) -> Option<Exit> {
        let exit = self.wait_for_exit(timeout).or_else(|| {
            self.child.lock().kill();
            self.wait_for_exit(EXIT_TIMEOUT)
        });
        self.disconnect();
        exit
    }

    /// The error for a call whose connection to the worker has ended.
    pub fn death_error(&self) -> Error {
        let how = match self.kill_reason() {
            Some(KillReason::StuckRun) => "was killed, because another run on it did not stop".into(),
            Some(KillReason::NoHeartbeat(time)) => {
                format!("did not respond for {} s, and was killed", time.as_secs())
            }
            Some(KillReason::NoProgress(time)) => {
                format!("made no progress for {} s, and was killed", time.as_secs())
            }
            Some(KillReason::TooSlow(time)) => {
                format!("did not finish within {} s, and was killed", time.as_secs())
            }
            Some(KillReason::SessionClosed) => "was killed, because the session was closed".into(),
            None => match self.reap(EXIT_TIMEOUT) {
                Some(Exit::Code(super::EXIT_NO_DESCRIPTORS)) => {
                    return error!(Limit, "the worker cannot open a channel: {}", sys::OUT_OF_DESCRIPTORS);
                }
                Some(Exit::Code(code)) => format!("exited with code {code}"),
                Some(Exit::Killed(cause)) => format!("was killed by {cause}"),
                Some(Exit::Unknown) => "ended, and the host collected its status".into(),
                None => "closed its connection, and was killed".into(),
            },
        };
        let last_line =
            self.resources.as_ref().filter(|_| self.kill_reason().is_none()).and_then(Resources::last_line);
        let output = last_line.map(|line| format!("; it last printed: {line}")).unwrap_or_default();
        Error::new(Status::WorkerDied, format!("the session's worker process {how}{output}"))
    }
}
