//! The command's own failures, which share the core's error type.

use std::fmt::Display;

use ferrule_core::{Error, Status};

/// Builds an error about something that the user gave.
macro_rules! error {
    ($($message:tt)*) => {
        ferrule_core::Error::new(ferrule_core::Status::BadArgument, format!($($message)*))
    };
}

/// Returns early with [`error!`].
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::error::error!($($message)*))
    };
}

pub(crate) use {bail, error};

/// A library's own words for why it failed.
pub fn caused_by(cause: impl Display) -> Error {
    Error::new(Status::Io, cause.to_string())
}
