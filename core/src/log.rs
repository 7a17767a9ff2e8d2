//! Log messages, on their way from engines to the host.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, RwLock};

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};
use crate::options::LogThreshold;
use crate::sys::{GlobalMutex, PerProcess};

/// How severe a message is. The numbers are those of the C ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[repr(i32)]
pub enum LogLevel {
    /// Detail for whoever debugs the engine.
    Debug = 0,
    /// What the engine is doing.
    Info = 1,
    /// Something that may need attention.
    Warning = 2,
    /// A failure that no call returned.
    Error = 3,
}

impl LogLevel {
    /// Every level, least severe first.
    pub const ALL: &[LogLevel] = &[Self::Debug, Self::Info, Self::Warning, Self::Error];

    /// The word that the `log_level` options take.
    pub fn name(self) -> &'static str {
        ["debug", "info", "warning", "error"][self as usize]
    }
}

/// One log message.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogRecord {
    /// How severe it is.
    pub level: LogLevel,
    /// The `tag` of the run's options, or empty.
    pub tag: String,
    /// The text.
    pub message: String,
}

type Logger = Box<dyn Fn(&LogRecord) + Send + Sync>;

const KEPT_RECORDS: usize = 1024;

static LOGGER: GlobalMutex<Option<Arc<Logger>>> = GlobalMutex::new(None);
/// Held for reading during each call of the logger, so that [`set_logger`] can wait for those calls.
static LOGGER_CALLS: PerProcess<RwLock<()>> = PerProcess::new();
static KEPT: GlobalMutex<VecDeque<LogRecord>> = GlobalMutex::new(VecDeque::new());
thread_local!(static IS_LOGGING: Cell<bool> = const { Cell::new(false) });

/// Sends messages to `logger`, from any thread, or with `None` keeps them for [`take_logs`]. When this
/// returns, the earlier logger is no longer running.
pub fn set_logger(logger: Option<Logger>) -> Result<()> {
    if IS_LOGGING.get() {
        bail!(Busy, "a log callback cannot replace the log callback");
    }
    let _no_calls = LOGGER_CALLS.get_or_init(RwLock::default).write();
    let _previous = std::mem::replace(&mut *LOGGER.lock(), logger.map(Arc::new));
    Ok(())
}

/// Takes the messages kept while there was no logger: at most the latest 1,024.
pub fn take_logs() -> Vec<LogRecord> {
    KEPT.lock().drain(..).collect()
}

pub(crate) fn emit(record: LogRecord) {
    // Drop messages from inside the logger, or one that runs a model would recurse for ever.
    if IS_LOGGING.replace(true) {
        return;
    }
    let _call = LOGGER_CALLS.get_or_init(RwLock::default).read();
    let logger = LOGGER.lock().clone();
    if let Some(logger) = logger {
        // The caller may be the engine's C++ code, which a panic must not unwind through.
        _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| logger(&record)));
    } else {
        let mut kept = KEPT.lock();
        if kept.len() == KEPT_RECORDS {
            kept.pop_front();
        }
        kept.push_back(record);
    }
    IS_LOGGING.set(false);
}

/// Logs a warning of Ferrule's own, if `threshold` lets warnings through.
pub(crate) fn warn(threshold: LogThreshold, message: String) {
    if threshold <= LogThreshold::Warning {
        emit(LogRecord { level: LogLevel::Warning, tag: String::new(), message });
    }
}
