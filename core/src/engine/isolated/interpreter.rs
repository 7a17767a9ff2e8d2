//! A worker that is an interpreter, which has loaded Ferrule's library.
//!
//! It differs from `ferrule-worker` in three ways. It runs one call at a time, on its main thread, where interpreted
//! code expects to be. It gets a temporary folder for the model's files. And what it prints goes to the log.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::channel::Channel;
use super::wire::Response;
use super::worker::{Canceller, forward_logs, serve_channel, serve_control};
use super::{EXIT_BAD_PROTOCOL, VERSION};
use crate::error::{Result, error};
use crate::options::LogThreshold;
use crate::sync::Mutex;
use crate::{log, sys};

/// Names the worker's temporary folder to it.
const FOLDER_VARIABLE: &str = "FERRULE_WORKER_FOLDER";
/// A longer line of output becomes several log messages.
const MAX_LINE_BYTES: u64 = 8 << 10;
/// How long the error of a worker that has died waits for the rest of its output.
const LAST_LINE_TIMEOUT: Duration = Duration::from_millis(100);

/// How to start an interpreter as a worker.
#[derive(Clone)]
pub(in crate::engine) struct Interpreter {
    pub program: PathBuf,
    /// Those that come before the host's version and process id.
    pub arguments: Vec<OsString>,
    /// What to do if the program cannot be started.
    pub advice: &'static str,
    pub log_threshold: LogThreshold,
}

/// What the host holds for one running interpreter.
pub(super) struct Resources {
    /// The worker removes it when it exits, and the host does if the worker was killed.
    _folder: TempDir,
    output_reader: JoinHandle<()>,
    last_line: Arc<Mutex<String>>,
}

impl Interpreter {
    /// Gives `command` its arguments, its folder, and a standard error that leads to the log.
    pub(super) fn prepare(&self, command: &mut Command) -> Result<Resources> {
        let failed = |action: &str, cause: io::Error| {
            super::process::limit_error(action, &cause)
                .unwrap_or_else(|| error!(Io, "cannot {action}: {cause}"))
        };
        let folder = sys::private_temp_dir().map_err(|cause| failed("make the worker's folder", cause))?;
        let (output, writer) = io::pipe().map_err(|cause| failed("make a pipe for the worker", cause))?;
        command.args(&self.arguments).env(FOLDER_VARIABLE, folder.path()).stderr(writer);
        let last_line = Arc::new(Mutex::default());
        let (threshold, kept) = (self.log_threshold, Arc::clone(&last_line));
        let output_reader = sys::spawn("ferrule-output", move || log_lines(output, threshold, &kept))?;
        Ok(Resources { _folder: folder, output_reader, last_line })
    }
}

fn log_lines(output: impl Read, threshold: LogThreshold, last_line: &Mutex<String>) {
    let (mut output, mut bytes) = (BufReader::new(output), Vec::new());
    while output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).is_ok_and(|size| size > 0) {
        let line = String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned();
        bytes.clear();
        if !line.is_empty() {
            last_line.lock().clone_from(&line);
            log::warn(threshold, line);
        }
    }
}

impl Resources {
    /// The last line that a worker printed before it ended, which often says why it did.
    pub fn last_line(&self) -> Option<String> {
        let start = Instant::now();
        // The output does not end while a child of the worker lives.
        while !self.output_reader.is_finished() && start.elapsed() < LAST_LINE_TIMEOUT {
            std::thread::sleep(Duration::from_millis(1));
        }
        Some(self.last_line.lock().clone()).filter(|line| !line.is_empty())
    }
}

/// The inside of such a worker: the channels that the host has opened, for the main thread to serve.
pub(in crate::engine) struct Calls(mpsc::Receiver<(Channel, Arc<Mutex<Canceller>>)>);

/// The worker's temporary folder.
pub(in crate::engine) fn worker_folder() -> PathBuf {
    std::env::var_os(FOLDER_VARIABLE).unwrap_or_default().into()
}

impl Calls {
    /// Makes this process a worker. A new thread sends its heartbeats, and ends it when the host has gone.
    ///
    /// # Safety
    /// Call it once, on the main thread, while nothing in the process owns a descriptor.
    pub unsafe fn start(host_version: &[u8], host_id: u32) -> Self {
        let refuse = |why: &str| -> ! {
            eprintln!("{why}");
            sys::exit_now(EXIT_BAD_PROTOCOL)
        };
        if host_version != VERSION.as_bytes() {
            refuse(&format!("it found the library of Ferrule {VERSION}, which is not the host's version"));
        }
        if !sys::is_child_of(host_id) {
            refuse("the host is not the interpreter's parent; a script that starts it must use `exec`");
        }
        // SAFETY: the caller vouches for the descriptors.
        let control = Arc::new(unsafe { sys::become_worker() });
        forward_logs(control.clone());
        let (folder, (sender, receiver)) = (worker_folder(), mpsc::channel());
        let started = sys::spawn("ferrule-control", move || {
            serve_control(&control, host_id, |mut channel, canceller| {
                if matches!(channel.send(&Response::Ok(None), []), Ok(Ok(()))) {
                    _ = sender.send((channel, canceller));
                }
            });
            _ = std::fs::remove_dir_all(folder);
            sys::exit_now(0)
        });
        started.map_or_else(|error| refuse(error.message()), |_| Self(receiver))
    }

    /// Serves one channel after another. The host makes one call at a time, so it has only one channel open.
    pub fn serve(self) -> ! {
        self.0.iter().for_each(|(channel, canceller)| serve_channel(channel, &canceller));
        sys::exit_now(EXIT_BAD_PROTOCOL)
    }
}
