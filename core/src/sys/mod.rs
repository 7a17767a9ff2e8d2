//! All that the core needs from the operating system. `unix` and `windows` have the same items, and the other
//! modules are built on those.

mod cpu;
#[cfg_attr(windows, expect(dead_code, reason = "Windows cannot fork, so nothing calls the handlers"))]
mod fork;
mod heap;
mod per_process;
mod shared_memory;
mod shipped_files;
mod socket;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

pub(crate) use cpu::{cpu_identity, usable_cpus};
pub(crate) use fork::{ForkEpoch, GlobalMutex, between_forks};
pub use fork::{ForkRegistration, postpone_forks};
pub(crate) use heap::{heap_allocate, heap_free, release_free_heap};
pub(crate) use per_process::PerProcess;
pub(crate) use shared_memory::SharedMemory;
pub(crate) use shipped_files::{library_name, program_name, shipped_file};
pub(crate) use socket::Socket;
pub use system::*;

/// Whether ONNX Runtime reports to the system's own telemetry, which no variable turns off.
pub(crate) const HAS_SYSTEM_TELEMETRY: bool = cfg!(windows);

/// How a worker ended.
#[derive(Clone)]
pub(crate) enum Exit {
    Code(i32),
    /// In words, such as "signal 8 (SIGFPE)".
    Killed(String),
    /// The host program collects the statuses of all its children itself.
    Unknown,
}

/// Engines recurse over graphs, so our threads get the stack of a main thread.
const STACK_SIZE: usize = 8 << 20;
/// What must be left beside a new stack. A thread that cannot make its first allocations aborts the process.
const THREAD_HEADROOM: usize = 4 << 20;

/// Starts a helper thread that receives none of the host's signals.
pub(crate) fn spawn(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> crate::Result<std::thread::JoinHandle<()>> {
    let room = map_memory(STACK_SIZE + THREAD_HEADROOM).ok_or_else(|| {
        crate::error::error!(Limit, "cannot start a thread: no memory is left for its stack")
    })?;
    // SAFETY: it was mapped just now, and only to see that it can be.
    unsafe { unmap_memory(room.as_ptr(), STACK_SIZE + THREAD_HEADROOM) };
    let builder = std::thread::Builder::new().name(name.into()).stack_size(STACK_SIZE);
    between_forks(|| without_signals(|| builder.spawn(work)))
        .map_err(|cause| crate::error::error!(Limit, "cannot start a thread: {cause}"))
}
