//! A worker process: how its host starts and ends it, and how it detaches itself from what it inherited.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::ptr::null;
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    ERROR_NO_SYSTEM_RESOURCES, ERROR_NOT_ENOUGH_QUOTA, ERROR_TOO_MANY_OPEN_FILES, FILETIME, HANDLE,
    STATUS_ACCESS_VIOLATION, STATUS_ILLEGAL_INSTRUCTION, STATUS_INTEGER_DIVIDE_BY_ZERO,
    STATUS_INTEGER_OVERFLOW, STATUS_STACK_BUFFER_OVERRUN, STATUS_STACK_OVERFLOW,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_PROCESS_MEMORY,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, GetCurrentProcess, GetCurrentThread, GetProcessTimes,
    GetThreadTimes, TerminateProcess,
};

use super::stream::owned;
use super::{Stream, check};
use crate::sys::{Exit, Socket};

/// A worker, as its host holds it. No method waits.
pub(crate) struct WorkerProcess {
    child: Child,
    exit: Option<Exit>,
}

impl WorkerProcess {
    /// Starts `command`, in which [`become_worker`] gives the other end of the socket.
    pub fn spawn(mut command: Command) -> io::Result<(Self, Socket)> {
        let (ours, theirs) = Stream::pair()?;
        // With a group and a hidden console of its own, the worker gets neither the host's Ctrl-C nor its Ctrl-Break.
        command
            .stdin(theirs.0)
            .stdout(Stdio::null())
            .creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
        Ok((Self { child: command.spawn()?, exit: None }, Socket::new(ours)))
    }

    /// Says how the worker ended, if it has.
    pub fn try_wait(&mut self) -> Option<&Exit> {
        let status = self.child.try_wait().transpose()?;
        Some(self.exit.insert(status.ok().and_then(|status| status.code()).map_or(Exit::Unknown, exit_of)))
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
    }
}

/// The code of a process that crashed is that of its exception.
fn exit_of(code: i32) -> Exit {
    let name = match code {
        0.. => return Exit::Code(code),
        STATUS_ACCESS_VIOLATION => " (access violation)",
        STATUS_ILLEGAL_INSTRUCTION => " (illegal instruction)",
        STATUS_INTEGER_DIVIDE_BY_ZERO => " (division by zero)",
        STATUS_INTEGER_OVERFLOW => " (integer overflow)",
        STATUS_STACK_BUFFER_OVERRUN => " (abort)",
        STATUS_STACK_OVERFLOW => " (stack overflow)",
        _ => "",
    };
    Exit::Killed(format!("exception {code:#X}{name}"))
}

/// If `cause` means that a limit of the system was reached, says which.
pub(crate) fn exhausted_limit(cause: &io::Error) -> Option<&'static str> {
    match cause.raw_os_error()? as u32 {
        ERROR_TOO_MANY_OPEN_FILES | ERROR_NO_SYSTEM_RESOURCES => Some(OUT_OF_DESCRIPTORS),
        ERROR_NOT_ENOUGH_QUOTA => Some("no more processes may be started; raise the limit of the job"),
        _ => None,
    }
}

pub(crate) const OUT_OF_DESCRIPTORS: &str = "no handles are left";

/// Has a crash end the worker instead of showing a dialog, and gives its socket to the host.
///
/// # Safety
/// Call it once, while nothing owns the standard input.
pub(crate) unsafe fn become_worker() -> Socket {
    // SAFETY: the caller vouches that the handle has no owner.
    unsafe {
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
        Socket::new(Stream(OwnedHandle::from_raw_handle(io::stdin().as_raw_handle())))
    }
}

/// Always true: no other process inherits the host's end of the socket, so the socket tells of the host's end.
pub(crate) fn is_child_of(_host: u32) -> bool {
    true
}

/// The processor time that this process has used, less that of the calling thread.
pub(crate) fn cpu_time_of_other_threads() -> Duration {
    type GetTimes =
        unsafe extern "system" fn(HANDLE, *mut FILETIME, *mut FILETIME, *mut FILETIME, *mut FILETIME) -> i32;
    let read = |get_times: GetTimes, handle| {
        let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: it only writes its results.
        unsafe { get_times(handle, &mut start, &mut end, &mut kernel, &mut user) };
        let ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
        Duration::from_nanos(100 * (ticks(kernel) + ticks(user)))
    };
    // SAFETY: they have no preconditions.
    let (thread, process) = unsafe { (GetCurrentThread(), GetCurrentProcess()) };
    let own = read(GetThreadTimes, thread);
    read(GetProcessTimes, process).saturating_sub(own)
}

/// Caps the memory that this process commits. Shared memory and code do not count.
pub(crate) fn limit_memory(bytes: u64) -> io::Result<()> {
    let mut limits =
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION { ProcessMemoryLimit: bytes as usize, ..Default::default() };
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_MEMORY;
    let (kind, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: `limits` is of that kind and size. The job outlives its handle, for as long as it has a process.
    unsafe {
        let job = owned(CreateJobObjectW(null(), null()))?;
        check(SetInformationJobObject(job.as_raw_handle(), kind, (&raw const limits).cast(), size))?;
        check(AssignProcessToJobObject(job.as_raw_handle(), GetCurrentProcess()))
    }
}

/// Ends the process at once, with no destructor run under the threads that are still working.
pub(crate) fn exit_now(code: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { TerminateProcess(GetCurrentProcess(), code as u32) };
    unreachable!("a process may always end itself")
}
