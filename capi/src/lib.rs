//! The C ABI of Ferrule: a handle table, argument checks and a panic boundary around `ferrule-core`.
//!
//! The doc comments of the exports become `include/ferrule.h`, whose opening comment states the conventions
//! that they all follow. An `unsafe` block without a comment relies only on the header's rule for pointers:
//! each is null or valid for its stated length. A block that relies on more has its own SAFETY comment.

#![allow(non_camel_case_types, clippy::missing_safety_doc, clippy::too_many_arguments)]
#![allow(clippy::undocumented_unsafe_blocks, reason = "each rests on the header's rule for pointers")]

mod args;
mod blob;
mod boundary;
mod call;
mod columns;
mod composite;
mod constants;
mod dlpack;
mod elements;
mod error;
mod future;
mod handles;
mod image;
mod options;
mod process;
mod python_worker;
mod run;
mod session;
mod spec;
mod stream;
mod strings;
mod table;
mod view;

pub use blob::*;
#[cfg(feature = "fault-injection")]
pub use boundary::ferrule_test_panic;
pub(crate) use boundary::guard;
pub use call::*;
pub use columns::*;
pub use composite::*;
pub use constants::*;
pub use dlpack::*;
pub use elements::*;
pub use error::*;
pub use future::*;
pub use handles::*;
pub use image::*;
pub use options::*;
pub use process::*;
pub use python_worker::python_worker_main;
pub use run::*;
pub use session::*;
pub use spec::*;
pub use stream::*;
pub use strings::*;
pub use view::*;
