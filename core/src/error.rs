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

/// A status, a message that says what to fix, and fields that name what is at fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Details {
    status: Status,
    message: String,
    index: Option<usize>,
    input: Option<String>,
    output: Option<String>,
    file: Option<String>,
    option: Option<String>,
    detail: Option<String>,
    column: Option<String>,
}

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error with this status and message.
    #[cold]
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        let (index, input, output, file, option, detail, column) = Default::default();
        Self(Box::new(Details {
            status,
            message: message.into(),
            index,
            input,
            output,
            file,
            option,
            detail,
            column,
        }))
    }

    /// The status.
    pub fn status(&self) -> Status {
        self.0.status
    }

    /// The message.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The position of the item at fault: an image of a batch, or a row of a table.
    pub fn index(&self) -> Option<usize> {
        self.0.index
    }

    /// The name of the input at fault.
    pub fn input(&self) -> Option<&str> {
        self.0.input.as_deref()
    }

    /// The name of the output at fault.
    pub fn output(&self) -> Option<&str> {
        self.0.output.as_deref()
    }

    /// The path of the file at fault, such as a missing one.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The key of the option at fault, or of the one that would supply what is missing.
    pub fn option(&self) -> Option<&str> {
        self.0.option.as_deref()
    }

    /// For an error with an [index](Self::index), what is wrong with that item, without its position.
    pub fn detail(&self) -> Option<&str> {
        self.0.detail.as_deref()
    }

    /// The name of the table's column at fault, or of one that it lacks.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    /// The text fields that are set, by their names in the C ABI.
    #[doc(hidden)]
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let values = [self.input(), self.output(), self.option(), self.file(), self.column(), self.detail()];
        Self::FIELDS.into_iter().zip(values).filter_map(|(name, value)| Some((name, value?)))
    }

    /// The names of the text fields in the C ABI.
    #[doc(hidden)]
    pub const FIELDS: [&str; 6] = ["input", "output", "option", "file", "column", "detail"];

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

    /// The same error, about the item at `index` of a batch of `noun`s.
    pub(crate) fn at_index(mut self, noun: &str, index: usize) -> Self {
        (self.0.index, self.0.detail) = (Some(index), Some(self.0.message.clone()));
        self.context(format_args!("{noun} {index}"))
    }

    /// The same error with `text` after its message.
    #[doc(hidden)]
    pub fn followed_by(mut self, text: impl fmt::Display) -> Self {
        self.0.message = format!("{}{text}", self.0.message);
        self
    }

    /// The same status and fields, with another message.
    #[doc(hidden)]
    pub fn with_message(mut self, message: String) -> Self {
        self.0.message = message;
        self
    }

    pub(crate) fn with_status(mut self, status: Status) -> Self {
        self.0.status = status;
        self
    }

    /// Sets the `output` field if `noun` is "output", and else the `input` field.
    #[doc(hidden)]
    pub fn with_name(mut self, noun: &str, name: &str) -> Self {
        *(if noun == "output" { &mut self.0.output } else { &mut self.0.input }) = Some(name.into());
        self
    }

    #[doc(hidden)]
    pub fn with_file(mut self, path: impl AsRef<std::path::Path>) -> Self {
        self.0.file = Some(path.as_ref().display().to_string());
        self
    }

    pub(crate) fn with_option(mut self, key: &str) -> Self {
        self.0.option = Some(key.into());
        self
    }

    pub(crate) fn with_column(mut self, name: &str) -> Self {
        self.0.column = Some(name.into());
        self
    }

    /// Names the column at fault, both in the message and in the field.
    #[doc(hidden)]
    pub fn in_column(self, name: &str) -> Self {
        self.context(format_args!("column \"{name}\"")).with_column(name)
    }

    /// Names the input at fault, both in the message and in the field.
    pub(crate) fn in_input(self, name: &str) -> Self {
        self.context(format_args!("input \"{name}\"")).with_name("input", name)
    }

    /// Names the option at fault, both in the message and in the field.
    pub(crate) fn in_option(self, key: &str) -> Self {
        self.context(format_args!("option \"{key}\"")).with_option(key)
    }

    /// An I/O failure, worded as `cannot <verb> "<path>": <cause>`.
    pub(crate) fn io(verb: &str, path: &std::path::Path, cause: &std::io::Error) -> Self {
        let status = match cause.kind() {
            std::io::ErrorKind::NotFound => Status::NotFound,
            std::io::ErrorKind::OutOfMemory => Status::OutOfMemory,
            _ => Status::Io,
        };
        Self::new(status, format!("cannot {verb} \"{}\": {cause}", path.display())).with_file(path)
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

/// A hint for a message about an unknown name: the nearest known name, and all of them if there are few.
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
