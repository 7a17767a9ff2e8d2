//! The one error type, and the statuses that callers branch on.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! statuses {
    ($($variant:ident = $code:literal, $name:literal, $meaning:literal;)*) => {
        /// Why a call failed. The numbers are those of the C ABI.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[repr(i32)]
        #[non_exhaustive]
        pub enum Status {
            $(#[doc = $meaning] $variant = $code,)*
        }

        impl Status {
            /// Every status, in the order of their numbers.
            pub const ALL: &[Status] = &[$(Self::$variant),*];

            /// The name in snake case, such as `spec_mismatch`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// One sentence on what it means.
            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }
        }
    };
}

statuses! {
    BadArgument = 1, "bad_argument", "An argument or option is malformed.";
    BadHandle = 2, "bad_handle", "A handle is zero, released, forged or of another kind.";
    SpecMismatch = 3, "spec_mismatch", "A value does not fit the model's specs.";
    NotFound = 4, "not_found", "A file, library or named thing does not exist.";
    BadModel = 5, "bad_model", "The model is damaged, invalid or not a model.";
    Unsupported = 6, "unsupported", "The request is valid, but this build or engine cannot serve it.";
    Limit = 7, "limit", "A stated limit was exceeded.";
    OutOfMemory = 8, "out_of_memory", "Memory could not be allocated.";
    BufferTooSmall = 9, "buffer_too_small", "The caller's buffer is too small.";
    Io = 10, "io", "Reading or writing a file failed.";
    Busy = 11, "busy", "Another call is using the object.";
    Deadline = 12, "deadline", "The timeout passed.";
    Cancelled = 13, "cancelled", "The run was cancelled or terminated.";
    Overloaded = 14, "overloaded", "The session's queue is full.";
    Forked = 15, "forked", "The object was made before a `fork` and cannot work in the child.";
    WorkerDied = 16, "worker_died", "The worker process of an isolated session died.";
    Engine = 17, "engine", "The engine failed while running the model.";
    Internal = 18, "internal", "A bug in Ferrule.";
    Closed = 19, "closed", "The session behind this call was closed.";
}

/// A status and a message that says what to fix.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Details {
    status: Status,
    message: String,
    index: Option<usize>,
}

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error with this status and message.
    #[cold]
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self(Box::new(Details { status, message: message.into(), index: None }))
    }

    /// The status.
    pub fn status(&self) -> Status {
        self.0.status
    }

    /// The message.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The position of the item at fault, when a call over a batch of images failed on one of them.
    pub fn index(&self) -> Option<usize> {
        self.0.index
    }

    /// The same error with `context: ` before its message.
    #[cold]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// The error for a panic that was caught at a boundary.
    #[doc(hidden)]
    pub fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self::new(Status::Internal, format!("a bug in Ferrule caused a panic: {text}"))
    }

    pub(crate) fn at_index(mut self, index: usize) -> Self {
        self.0.index = Some(index);
        self
    }

    /// An I/O failure, worded as `cannot <verb> "<path>": <cause>`.
    pub(crate) fn io(verb: &str, path: &std::path::Path, cause: &std::io::Error) -> Self {
        let status = match cause.kind() {
            std::io::ErrorKind::NotFound => Status::NotFound,
            std::io::ErrorKind::OutOfMemory => Status::OutOfMemory,
            _ => Status::Io,
        };
        Self::new(status, format!("cannot {verb} \"{}\": {cause}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// Builds an [`Error`] from a status name and format arguments.
macro_rules! error {
    ($status:ident, $($message:tt)*) => {
        $crate::Error::new($crate::Status::$status, format!($($message)*))
    };
}

/// Returns early with [`error!`].
macro_rules! bail {
    ($($error:tt)*) => {
        return Err($crate::error::error!($($error)*))
    };
}

pub(crate) use {bail, error};

/// The end of a message about an unknown name: the nearest known name, then some of the known ones.
pub(crate) fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 8;
    const COMPARED_CHARS: usize = 200;
    let fold = |name: &str| name.chars().take(COMPARED_CHARS).collect::<String>().to_lowercase();
    let known: Vec<&str> = known.into_iter().collect();
    let unknown = fold(unknown);
    let Some(nearest) = known.iter().min_by_key(|name| strsim::osa_distance(&unknown, &fold(name))) else {
        return "there are none".into();
    };
    match known.len() {
        2..=LISTED => format!("did you mean \"{nearest}\"? (known: {})", known.join(", ")),
        _ => format!("did you mean \"{nearest}\"?"),
    }
}
