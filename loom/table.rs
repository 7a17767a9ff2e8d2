//! The handle table and its tests, compiled over `loom`'s atomics.

#![allow(
    dead_code,
    unused_imports,
    clippy::undocumented_unsafe_blocks,
    reason = "the source is linted in its own crate"
)]

#[path = "../core/src/sync.rs"]
mod sync;

#[path = "../capi/src"]
mod capi {
    mod table;
}
