//! Ferrule runs trained models inside other programs.

mod arena;
mod blob;
mod dtype;
mod engine;
mod error;
mod files;
mod format;
#[cfg(fuzzing)]
pub mod fuzzing;
mod image;
mod interrupt;
mod log;
mod model;
mod options;
mod pack;
mod parallel;
mod process;
mod serving;
mod session;
mod spec;
mod sync;
mod sys;
mod table;

pub use arena::trim;
pub use blob::{Blob, Elements, ElementsMut, Kind, MAX_RANK, Strings, element_count};
pub use dtype::{DType, Element};
pub use engine::isolated::worker_main;
pub use engine::{providers, runtime_path, runtime_version};
pub use error::{Error, Result, Status};
pub use format::{RowIndependence, Source};

pub use half;
pub use image::ImageTransform;
pub use log::{LogLevel, LogRecord, set_logger, take_logs};
pub use model::ColumnMatch;
pub use ndarray;
pub use options::{OPTIONS, OptionInfo, OptionType, Options, Scope};
pub use pack::pack;
pub use process::{Counters, configure, counters};
pub use serving::{Future, Inbox, Outputs, RunOptions};
pub use session::{BoundCall, Candidate, Request, Session, Started, Stream, Tuning, tune};
pub use spec::{Dim, Key, Labels, Spec, Type};
pub use table::{Cell, MAX_LIST_DEPTH, Table};

/// For Ferrule's own crates. It is no part of the API.
#[doc(hidden)]
pub mod internal {
    pub use crate::engine::python_worker_main;
    pub use crate::files::{stream_atomically, write_atomically};
    pub use crate::format::package::declaration::PackageDeclaration;
    pub use crate::format::save_onnx;
    pub use crate::sync::Mutex;
    pub use crate::sys::{ForkRegistration, PATH_LIST_SEPARATOR, path_from_bytes, postpone_forks};
}
