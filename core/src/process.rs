//! The options and counters of the whole process.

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

/// The memory that is alive in this process, for tests of leaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// The bytes that blobs own or have adopted.
    pub live_bytes: usize,
    /// The bytes in the arena's large blocks that blobs, weights and runs use.
    pub arena_used_bytes: usize,
    /// The bytes that the arena keeps for reuse, and that [`trim`](crate::trim) would return.
    pub arena_idle_bytes: usize,
}

/// Counts the memory that is alive.
pub fn counters() -> Counters {
    let (arena_used_bytes, arena_idle_bytes) = arena::usage();
    Counters { live_bytes: crate::blob::live_bytes(), arena_used_bytes, arena_idle_bytes }
}

pub(crate) fn options() -> Options {
    OPTIONS.lock().clone()
}

/// The `log_level` of a session, which is that of the process unless it has its own.
pub(crate) fn log_level(session: &Options) -> String {
    session.text("log_level").or_else(|| options().text("log_level")).unwrap_or_default()
}
