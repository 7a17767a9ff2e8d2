//! A worker process: how its host starts and ends it, and how it detaches itself from what it inherited.

use std::ffi::c_int;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

use super::signals::{all_signals, set_signal_mask, signal_set, without_signals};
use super::{Stream, variant};
use crate::sys::{Exit, Socket};

/// The signals that keep their default action in a worker, because they report on the worker itself. It ignores
/// all others: a service manager sends those to every process of a service, and means them for the host.
const OWN_SIGNALS: [c_int; 9] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGABRT,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGXCPU,
    libc::SIGCHLD,
];

/// A worker, as its host holds it. No method waits.
pub(crate) struct WorkerProcess {
    child: Child,
    exit: Option<Exit>,
}

impl WorkerProcess {
    /// Starts `command`, in which [`become_worker`] gives the other end of the socket.
    pub fn spawn(mut command: Command) -> io::Result<(Self, Socket)> {
        let (ours, theirs) = Stream::pair()?;
        // Writes to a pipe's reading end go nowhere, as those to `/dev/null` would, which may not exist.
        let (discard, _) = io::pipe()?;
        // In a process group of its own, the worker is out of reach of the terminal's job control.
        command.stdin(OwnedFd::from(theirs.0)).stdout(discard).process_group(0);
        // The worker inherits this mask, which protects it until `become_worker` has it ignore the signals.
        let child = without_signals(|| command.spawn())?;
        Ok((Self { child, exit: None }, Socket::new(ours)))
    }

    /// Reaps the worker if it has ended, and says how it did.
    pub fn try_wait(&mut self) -> Option<&Exit> {
        if self.exit.is_none() {
            self.exit = self.child.try_wait().transpose().map(|status| match status {
                // The standard library knows the signals' names: "signal: 8 (SIGFPE)".
                Ok(status) if status.signal().is_some() => Exit::Killed(status.to_string().replace(':', "")),
                Ok(status) => status.code().map_or(Exit::Unknown, Exit::Code),
                Err(_) => Exit::Unknown,
            });
        }
        self.exit.as_ref()
    }

    pub fn kill(&mut self) {
        // If the host program reaped the worker, its id may belong to another process by now.
        if self.try_wait().is_none() {
            _ = self.child.kill();
        }
    }
}

/// If `cause` means that a limit of the system was reached, says which and how to raise it.
pub(crate) fn exhausted_limit(cause: &io::Error) -> Option<&'static str> {
    match Errno::from_io_error(cause)? {
        Errno::MFILE | Errno::NFILE | Errno::TOOMANYREFS => Some(OUT_OF_DESCRIPTORS),
        Errno::AGAIN => Some("no more processes may be started; raise the limit (ulimit -u, or pids.max)"),
        _ => None,
    }
}

pub(crate) const OUT_OF_DESCRIPTORS: &str = "no file descriptors are left; raise the limit (ulimit -n)";

/// Closes the descriptors that a worker inherited, sets its signals, and gives its socket to the host.
///
/// # Safety
/// Call it once, first thing in the process, while nothing owns a descriptor.
pub(crate) unsafe fn become_worker() -> Socket {
    // SAFETY: no handler is installed, and the caller vouches that the descriptors have no owner.
    unsafe {
        for signal in all_signals() {
            // This also removes Rust's handlers, which would swallow a SIGSEGV that another process sends.
            libc::signal(signal, if OWN_SIGNALS.contains(&signal) { libc::SIG_DFL } else { libc::SIG_IGN });
        }
        set_signal_mask(&signal_set([]));
        if !variant::close_all_from(3) {
            // The loop is capped, since the limit can be a billion.
            let end = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 16);
            (3..end as c_int).for_each(|descriptor| _ = libc::close(descriptor));
        }
        Socket::new(Stream(OwnedFd::from_raw_fd(0).into()))
    }
}

/// Whether the process that started this one is still alive. Its socket cannot tell, because children that it
/// forked hold that open; nor can `PR_SET_PDEATHSIG`, which follows the thread that started this process.
pub(crate) fn is_child_of(host: u32) -> bool {
    std::os::unix::process::parent_id() == host
}

/// The processor time that this process has used, less that of the calling thread.
pub(crate) fn cpu_time_of_other_threads() -> Duration {
    let read = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
    let own = read(ClockId::ThreadCPUTime);
    read(ClockId::ProcessCPUTime).saturating_sub(own)
}

/// Caps this process's private writable memory. Shared memory and code do not count.
pub(crate) fn limit_memory(bytes: u64) -> io::Result<()> {
    // macOS counts reserved addresses against this limit, and every process there has hundreds of gigabytes of those.
    if cfg!(target_os = "macos") {
        return Err(io::Error::new(io::ErrorKind::Unsupported, "macOS cannot cap the memory of a process"));
    }
    Ok(setrlimit(Resource::Data, Rlimit { current: Some(bytes), maximum: Some(bytes) })?)
}

/// Ends the process at once, with no destructor run under the threads that are still working.
pub(crate) fn exit_now(code: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(code) }
}
