//! One worker process, seen from the host: starting it, hearing it die, and reaping it.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar};
use std::time::Duration;

use super::wire;
use crate::error::{Error, Result, error};
use crate::sync::{Mutex, wait_until};
use crate::sys::{self, ipc::Socket};
use crate::{Status, log};

const PROGRAM: &str = sys::WORKER_PROGRAM;

/// Where a worker is started from, fixed when the session opens so that a restart is like the first start.
pub(super) struct Launcher {
    program: PathBuf,
    runtime: PathBuf,
    folder: Option<PathBuf>,
}

pub(super) struct Process {
    pub control: Socket,
    /// Whether the host killed it for being stuck, in which case the other calls on it were blameless.
    was_stuck: AtomicBool,
    life: Mutex<Life>,
    ended: Condvar,
}

enum Life {
    Running(Child),
    /// How it ended, in words.
    Ended(String),
}

/// Where the worker program is looked for: `FERRULE_WORKER`, or else beside the library.
fn worker_path() -> PathBuf {
    match std::env::var_os("FERRULE_WORKER").filter(|path| !path.is_empty()) {
        Some(path) => std::path::absolute(&path).unwrap_or(path.into()),
        None => sys::shipped_file(PROGRAM),
    }
}

impl Launcher {
    pub fn new() -> Self {
        Self {
            program: worker_path(),
            runtime: crate::engine::runtime_path(),
            folder: std::env::current_dir().ok(),
        }
    }

    pub fn start(&self) -> Result<Arc<Process>> {
        let failed = |cause| {
            let error = Error::io("start the worker", &self.program, &cause);
            Error::new(
                error.status(),
                format!("{error}; keep {PROGRAM} beside Ferrule's library, or name it in FERRULE_WORKER"),
            )
        };
        let (control, theirs) = Socket::pair().map_err(failed)?;
        let mut command = Command::new(&self.program);
        command
            .args([super::VERSION, &std::process::id().to_string()])
            .env("FERRULE_ONNXRUNTIME", &self.runtime);
        // In a group of its own, a Ctrl-C meant for the host does not reach it.
        command.stdin(theirs.0).stdout(Stdio::null()).process_group(0);
        if let Some(folder) = self.folder.as_ref().filter(|folder| folder.is_dir()) {
            command.current_dir(folder);
        }
        let child = command.spawn().map_err(failed)?;
        drop(command);
        let life = Mutex::new(Life::Running(child));
        let process = Arc::new(Process { control, was_stuck: false.into(), life, ended: Condvar::new() });
        let watched = process.clone();
        sys::spawn("ferrule-watch", move || watched.watch()).inspect_err(|_| process.reap())?;
        Ok(process)
    }
}

impl Process {
    /// Passes on log records until the worker's end of the socket closes, which is when it dies.
    fn watch(&self) {
        let mut buffer = vec![0; super::MAX_LOG_BYTES];
        while let Ok(message) = self.control.receive(&mut buffer) {
            wire::from_bytes(message).into_iter().for_each(log::emit);
        }
        self.reap();
    }

    /// Kills the worker, unless it is dying anyway, and collects its exit status.
    fn reap(&self) {
        let mut life = self.life.lock();
        if let Life::Running(child) = &mut *life {
            // Asking first keeps the kill from a recycled id, where the host reaps every child itself.
            let status =
                child.try_wait().transpose().unwrap_or_else(|| child.kill().and_then(|()| child.wait()));
            *life = Life::Ended(status.map_or("ended, and the host collected its status".into(), describe));
            self.ended.notify_all();
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(*self.life.lock(), Life::Ended(_))
    }

    pub fn kill_as_stuck(&self) {
        self.was_stuck.store(true, Ordering::Release);
        let mut life = self.life.lock();
        // The watcher reaps it, because a large process takes a while to go.
        if let Life::Running(child) = &mut *life {
            _ = child.kill();
        }
    }

    pub fn was_stuck(&self) -> bool {
        self.was_stuck.load(Ordering::Acquire)
    }

    /// Gives the worker `timeout` to end by itself, makes sure that it has, and says how.
    pub fn bury(&self, timeout: Duration) -> Error {
        drop(wait_until(&self.ended, self.life.lock(), Some(timeout), |life| matches!(life, Life::Ended(_))));
        self.reap();
        let Life::Ended(how) = &*self.life.lock() else {
            return error!(Internal, "the worker outlived its reaping");
        };
        Error::new(Status::WorkerDied, format!("the session's worker process {how}"))
    }
}

fn describe(status: ExitStatus) -> String {
    match (status.signal(), status.code()) {
        // The standard library knows the signals' names: "signal: 8 (SIGFPE)".
        (Some(_), _) => format!("was killed by {}", status.to_string().replace(':', "")),
        (_, Some(super::NO_THREAD)) => "could not start a thread; raise worker_memory if it is set".into(),
        (_, code) => format!("exited with code {}", code.unwrap_or(-1)),
    }
}
