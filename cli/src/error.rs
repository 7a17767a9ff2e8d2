//! The command's own failures, which share the core's error type.

use std::fmt::Display;

use ferrule_core::{Error, Status};

use crate::commands::Described;

/// Why a subcommand did not succeed.
pub enum Failure {
    /// The model, an input or a check is at fault.
    Error(Error),
    /// The model loads, but its engine failed on these made-up inputs. A healthy model may do that.
    NeedsRealInputs { cause: Error, made_up: Vec<Described> },
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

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

/// Wraps a library's error, keeping its message.
pub fn caused_by(cause: impl Display) -> Error {
    Error::new(Status::Io, cause.to_string())
}
