//! Linux and macOS. On Linux nothing here needs `/proc`, `/dev`, a shell or a locale.
//!
//! `linux.rs` has what only Linux can do, and `portable.rs` does the same jobs with POSIX alone. The feature
//! `portable-unix` builds Linux with the latter, so that the tests run the code that macOS gets.

mod files;
mod libraries;
mod locale;
mod memory;
pub(crate) mod memory_checker;
mod signals;
mod stream;
#[cfg_attr(all(target_os = "linux", not(feature = "portable-unix")), path = "linux.rs")]
#[cfg_attr(any(not(target_os = "linux"), feature = "portable-unix"), path = "portable.rs")]
mod variant;
mod worker_process;

pub(crate) use files::{
    FileId, PathUnit, exchange, file_size_limit, lock_folder, path_units, private_temp_dir, read_exact_at,
};
pub use files::{PATH_LIST_SEPARATOR, path_from_bytes};
pub(crate) use libraries::{
    LIBRARY_ADVICE, PYTHON_PROGRAM, TENSORFLOW_LIBRARIES, open_library, package_folders,
};
pub(crate) use locale::{DEFAULT_LOCALE, UNICODE_LOCALE, has_locale};
pub(crate) use memory::*;
pub(crate) use signals::{without_file_size_signal, without_signals};
pub(crate) use stream::Stream;
pub(crate) use variant::{coarse_time, library_from_bytes, set_environment, shared_file};
pub(crate) use worker_process::{
    OUT_OF_DESCRIPTORS, WorkerProcess, become_worker, cpu_time_of_other_threads, exhausted_limit, exit_now,
    is_child_of, limit_memory,
};

use super::{fork, shipped_files};

/// The loader calls this when it has loaded the library, before any other of its code can run.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        if cfg!(miri) {
            return;
        }
        shipped_files::remember_own_folder(libraries::own_file());
        memory_checker::detect();
        // SAFETY: the handlers live as long as the process, because the library is never unloaded.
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
