//! Signal masks.

use std::ffi::c_int;
use std::ptr;

/// Calls `work` with the signals in `blocked` added to this thread's mask.
fn while_blocking<T>(blocked: &libc::sigset_t, work: impl FnOnce() -> T) -> T {
    let mut before = signal_set([]);
    // SAFETY: both sets are initialised.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, blocked, &mut before) };
    let result = work();
    set_signal_mask(&before);
    result
}

pub(super) fn set_signal_mask(blocked: &libc::sigset_t) {
    // SAFETY: the set is initialised.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, blocked, ptr::null_mut()) };
}

pub(super) fn signal_set(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: a set is plain data, which these functions only write.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// The numbers of all signals.
pub(super) fn all_signals() -> impl Iterator<Item = c_int> {
    1..=if cfg!(target_os = "linux") { 64 } else { 31 }
}

/// Calls `start`, whose new thread or process inherits a mask that blocks all signals but those of its own faults.
pub(crate) fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    let faults = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGPROF];
    while_blocking(&signal_set(all_signals().filter(|signal| !faults.contains(signal))), start)
}

/// Does `write`, in which passing `ulimit -f` is an error. It would otherwise raise a signal that ends the host.
pub(crate) fn without_file_size_signal<T>(write: impl FnOnce() -> T) -> T {
    let (file_size, mut pending) = (signal_set([libc::SIGXFSZ]), signal_set([]));
    while_blocking(&file_size, || {
        let result = write();
        // Takes the signal, if it was raised, so that unblocking does not deliver it.
        // SAFETY: both sets are initialised.
        unsafe {
            if libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, libc::SIGXFSZ) == 1 {
                libc::sigwait(&file_size, &mut 0);
            }
        }
        result
    })
}
