//! What belongs to the whole process: versions, options, logs and counters.

use std::ffi::{CString, c_char, c_void};

use ferrule_core::{Blob, LogRecord};

use crate::args::{self, Context};
use crate::handles::{self, create};
use crate::{FERRULE_ABI_VERSION, ferrule_blob, ferrule_error, ferrule_status, guard};

/// Receives a log message. `level` is a `FERRULE_LOG_` value, and `tag` is the run option of that name, or
/// empty. Both strings are valid only during the call. It may be called from any thread, and from several at
/// once.
pub type ferrule_log_callback = Option<
    unsafe extern "C" fn(context: *mut c_void, level: i32, tag: *const c_char, message: *const c_char),
>;

/// Counts of the handles and memory that Ferrule holds in this process, for finding leaks.
#[repr(C)]
pub struct ferrule_counters {
    /// Set it to `sizeof(ferrule_counters)` before the call.
    pub struct_size: usize,
    /// The number of handles that have not been released, or that a call is still using.
    pub live_handles: usize,
    /// The bytes that blobs own or have adopted.
    pub live_bytes: usize,
    /// The bytes of the arena's large blocks that are in use by blobs, weights and runs.
    pub arena_used_bytes: usize,
    /// The bytes that the arena keeps for reuse, and that `ferrule_trim` would return.
    pub arena_idle_bytes: usize,
}

/// Returns the `FERRULE_ABI_VERSION` of the library that is loaded. The version rises when something is
/// added, and nothing is ever changed or removed. So a program works with any library whose version is at
/// least that of the header it was built with.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_abi_version() -> u32 {
    FERRULE_ABI_VERSION
}

/// Copies out Ferrule's own version, such as `0.1.0`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_version(
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || args::give_text(env!("CARGO_PKG_VERSION"), buffer, capacity, length)) }
}

/// Copies out the version of ONNX Runtime, loading it first if necessary.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_runtime_version(
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || args::give_text(&ferrule_core::runtime_version()?, buffer, capacity, length)) }
}

/// Sets an option of the process scope, which applies to the whole process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_configure(
    key: *const c_char,
    value: *const c_char,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || ferrule_core::configure(args::text(key, "key")?, args::text(value, "value")?)) }
}

/// Gives the providers that are available in this process, registered plugins included, as a string tensor.
/// These are the names that the `provider` option accepts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_providers(
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Blob::from_texts(ferrule_core::providers()?)) }
}

/// Sends log messages to `callback`. If that is null, messages are kept for `ferrule_take_logs` instead. When
/// this function returns, the previous callback is not running and will not be called again. Because it waits
/// for that, a log callback must not call it. Nothing is logged until a `log_level` option turns logging on,
/// and an error that a function returns is not logged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_set_log_callback(
    callback: ferrule_log_callback,
    context: *mut c_void,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        let context = Context(context);
        let forward = |callback: unsafe extern "C" fn(_, _, _, _)| -> Box<dyn Fn(&LogRecord) + Send + Sync> {
            Box::new(move |record| {
                let [tag, message] = [&record.tag, &record.message]
                    .map(|text| CString::new(text.as_str()).unwrap_or_default());
                // SAFETY: the caller keeps `callback` and `context` valid, for any thread, until they are replaced,
                // and `set_logger` waits for calls in progress. Both strings outlive the call.
                callback(context.get(), record.level as i32, tag.as_ptr(), message.as_ptr());
            })
        };
        guard(error, || ferrule_core::set_logger(callback.map(forward)))
    }
}

/// Removes and gives the messages that were logged while no callback was set, as a string tensor [messages,
/// 3] whose columns are level, tag and message. Only the latest 1,024 are kept.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_take_logs(
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let row = |record: LogRecord| [record.level.name().into(), record.tag, record.message];
            Blob::from_texts(ferrule_core::take_logs().into_iter().flat_map(row))?.reshape(&[-1, 3])
        })
    }
}

/// Reads the process's counters into `out`. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_read_counters(
    out: *mut ferrule_counters,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::check_struct(out, "out")?;
            let counters = ferrule_core::counters();
            out.write(ferrule_counters {
                struct_size: size_of::<ferrule_counters>(),
                live_handles: handles::live(),
                live_bytes: counters.live_bytes,
                arena_used_bytes: counters.arena_used_bytes,
                arena_idle_bytes: counters.arena_idle_bytes,
            });
            Ok(())
        })
    }
}

/// Returns the arena's unused memory to the operating system. `bytes`, which may be null, receives the
/// amount.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_trim(bytes: *mut usize, error: *mut ferrule_error) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::write_optional(bytes, ferrule_core::trim());
            Ok(())
        })
    }
}
