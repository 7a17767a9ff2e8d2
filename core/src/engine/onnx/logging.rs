//! The runtime's log messages.

use std::ffi::{CStr, c_char, c_void};

use ort::sys::OrtLoggingLevel::{self, *};

use super::api::text;
use crate::log::{self, LogLevel, LogRecord};
use crate::options::LogThreshold;

/// The log id of every session. A run's messages carry it, a colon and the run's tag. It is short because the
/// runtime copies it for each run.
pub(super) const SESSION_ID: &CStr = c"run";

/// Phrases by which to tell the log message of a failure that the runtime also returns as an error.
const RETURNED: [&str; 4] = [
    "Non-zero status code returned",
    "Exception during initialization",
    "Exception during loading",
    "terminate flag",
];

/// The runtime advises against any input that has a default. The state of a Caffe net's recurrent layer is meant to
/// be one, and the caller has no graph to change.
const NEEDLESS: [&str; 2] = ["/h_0 appears in graph inputs", "/c_0 appears in graph inputs"];

pub(super) fn severity(threshold: LogThreshold) -> OrtLoggingLevel {
    match threshold {
        LogThreshold::Debug => ORT_LOGGING_LEVEL_VERBOSE,
        LogThreshold::Info => ORT_LOGGING_LEVEL_INFO,
        LogThreshold::Warning => ORT_LOGGING_LEVEL_WARNING,
        LogThreshold::Error => ORT_LOGGING_LEVEL_ERROR,
        LogThreshold::Off => ORT_LOGGING_LEVEL_FATAL,
    }
}

pub(super) unsafe extern "system" fn receive(
    _: *mut c_void,
    severity: OrtLoggingLevel,
    _category: *const c_char,
    id: *const c_char,
    _location: *const c_char,
    message: *const c_char,
) {
    // SAFETY: the runtime passes C strings.
    let (id, message) = unsafe { (text(id), text(message)) };
    // Fatal messages, which have no level here, are always returned as well.
    if let Some(&level) = LogLevel::ALL.get(severity as usize)
        && !RETURNED.iter().chain(&NEEDLESS).any(|part| message.contains(part))
    {
        log::emit(LogRecord { level, tag: id.split_once(':').map_or("", |(_, tag)| tag).into(), message });
    }
}
