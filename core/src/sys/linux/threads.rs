//! Threads and clocks.

use std::ptr;
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::error::{Result, error};

/// A clock that moves only every few milliseconds, and costs a fraction of the exact one.
#[inline]
pub(crate) fn coarse_time() -> Duration {
    let time = clock_gettime(ClockId::MonotonicCoarse);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Starts a helper thread that receives none of the host's signals.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    // SAFETY: both sets are initialised before use, and the caller's mask is put back.
    let spawned = unsafe {
        let (mut blocked, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGPROF] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        // Engines recurse over graphs, so they get the stack of a main thread.
        let spawned = std::thread::Builder::new().name(name.into()).stack_size(8 << 20).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        spawned
    };
    spawned.map_err(|cause| error!(Limit, "cannot start a thread: {cause}"))
}
