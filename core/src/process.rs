//! The options of the whole process.

use parking_lot::Mutex;

use crate::error::Result;
use crate::{Options, Scope, arena};

static OPTIONS: Mutex<Options> = Mutex::new(Options::new(Scope::Process));

/// Sets a process option.
pub fn configure(key: &str, value: &str) -> Result<()> {
    let changed = options().with(key, value)?;
    match key {
        "arena_limit" => arena::set_limit(changed.count(key)),
        _ => crate::engine::reconfigure(key, &changed)?,
    }
    OPTIONS.lock().set(key, value).map(drop)
}

pub(crate) fn options() -> Options {
    OPTIONS.lock().clone()
}

/// The `log_level` of a session, which is that of the process unless it has its own.
pub(crate) fn log_level(session: &Options) -> String {
    session.text("log_level").or_else(|| options().text("log_level")).unwrap_or_default()
}
