//! Linux. Nothing here needs `/proc`, `/dev`, a shell or a locale.

mod cpu;
mod environment;
mod files;
mod libraries;
mod memory;
pub(crate) mod memory_checker;
mod shared_memory;
mod socket;
mod threads;
mod worker_process;

pub(crate) use cpu::{cpu_identity, usable_cpus};
pub(crate) use environment::{has_locale, set_environment};
pub use files::path_from_bytes;
pub(crate) use files::{
    FileId, exchange, lock_folder, private_temp_dir, read_exact_at, without_file_size_signal,
};
pub(crate) use libraries::{
    ONNX_RUNTIME_LIBRARY, TENSORFLOW_LIBRARIES, WORKER_PROGRAM, library_from_bytes, shipped_file,
};
pub(crate) use memory::*;
pub(crate) use shared_memory::SharedMemory;
pub(crate) use socket::Socket;
pub(crate) use threads::{coarse_time, spawn};
pub(crate) use worker_process::{
    Exit, OUT_OF_DESCRIPTORS, WorkerProcess, become_worker, cpu_time_of_other_threads, exhausted_limit,
    exit_now, is_child_of, limit_memory,
};

use super::fork;

/// The loader calls this when it has loaded the library, before any other of its code can run.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        libraries::remember_own_folder();
        memory_checker::detect();
        // SAFETY: the handlers live as long as the process, because the library is never unloaded.
        #[cfg(not(miri))]
        unsafe {
            libc::pthread_atfork(
                Some(fork::before_fork),
                Some(fork::after_fork_in_parent),
                Some(fork::after_fork_in_child),
            );
        }
    }
    on_load
};
