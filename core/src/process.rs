//! The options and counters of the whole process.

use crate::error::Result;
use crate::{arena, engine};

/// Sets a process option.
pub fn configure(key: &str, value: &str) -> Result<()> {
    engine::configure(key, value)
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
