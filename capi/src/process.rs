//! What belongs to the whole process: versions, options, logs and counters.

use std::ffi::{CString, c_char, c_void};

use ferrule_core::{Blob, LogRecord};

use crate::args::{self, Context};
use crate::handles::{self, create};
use crate::{FERRULE_ABI_VERSION, ferrule_blob, ferrule_error, ferrule_status, guard};

/// Receives a log message. `level` is a `FERRULE_LOG_` value and `tag` is the run's tag, or empty. The texts
/// are valid only during the call, which may come from any thread, and from several at once.
pub type ferrule_log_callback = Option<
    unsafe extern "C" fn(context: *mut c_void, level: i32, tag: *const c_char, message: *const c_char),
>;

/// What is alive in this process, for tests of leaks.
#[repr(C)]
pub struct ferrule_counters {
    /// Set it to `sizeof(ferrule_counters)` before the call.
    pub struct_size: usize,
    /// Handles that are not released, or that a call still uses.
    pub live_handles: usize,
    /// The bytes that blobs own or have adopted.
    pub live_bytes: usize,
    /// The bytes in the arena's large blocks that blobs, weights and runs use.
    pub arena_used_bytes: usize,
    /// The bytes that the arena keeps for reuse, and that `ferrule_trim` would return.
    pub arena_idle_bytes: usize,
}

/// The library's `FERRULE_ABI_VERSION`. It rises when something is added, and nothing is ever changed, so a
/// program works with any library whose version is at least that of the header it was built with.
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

/// Loads ONNX Runtime, if need be, and copies out its version.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_runtime_version(
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || args::give_text(&ferrule_core::runtime_version()?, buffer, capacity, length)) }
}

/// Sets a process option.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_configure(
    key: *const c_char,
    value: *const c_char,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || ferrule_core::configure(args::text(key, "key")?, args::text(value, "value")?)) }
}

/// Gives the names that the `provider` option takes here, registered plugins included, as a string tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_providers(
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Blob::from_texts(ferrule_core::providers()?)) }
}

/// Sends log messages to `callback`, or with null keeps them for `ferrule_take_logs`. When this returns, the
/// earlier callback is not running and will not be called again; so a callback must not call this. Nothing is
/// logged until a `log_level` option asks for it, and an error that a call returns is not logged as well.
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
                callback(context.get(), record.level as i32, tag.as_ptr(), message.as_ptr());
            })
        };
        guard(error, || ferrule_core::set_logger(callback.map(forward)))
    }
}

/// Takes the messages kept while there was no callback, at most the latest 1,024, as a string tensor
/// [messages, 3]: level, tag and message.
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

/// Fills in `out`, whose `struct_size` the caller has set.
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

/// Gives the arena's idle memory back to the system. `bytes`, which may be null, gets how much that was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_trim(bytes: *mut usize, error: *mut ferrule_error) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::tell(bytes, ferrule_core::trim());
            Ok(())
        })
    }
}
