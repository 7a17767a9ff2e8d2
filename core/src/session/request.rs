//! Requests: what to run, and within which limits.

use std::fmt;
use std::time::Duration;

use smallvec::SmallVec;

use crate::error::Result;
use crate::serving::Limits;
use crate::spec::Specs;
use crate::{Blob, RunOptions};

/// Names an input or output.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Key<'a> {
    /// By its name, in UTF-8.
    Name(&'a [u8]),
    /// By its position among the session's inputs or outputs.
    Position(usize),
}

impl<'a> From<&'a str> for Key<'a> {
    fn from(name: &'a str) -> Self {
        Self::Name(name.as_bytes())
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "\"{}\"", String::from_utf8_lossy(name)),
            Self::Position(position) => position.fmt(f),
        }
    }
}

impl Key<'_> {
    #[inline]
    pub(crate) fn position_in(self, specs: &Specs, likely: usize) -> Result<usize> {
        match self {
            Self::Name(name) => specs.position(name, likely),
            Self::Position(position) => specs.at(position).map(|_| position),
        }
    }
}

/// The inputs of a run, the outputs that it asks for, its options and its timeout.
#[derive(Clone, Default)]
pub struct Request<'a> {
    pub(super) inputs: SmallVec<[(Key<'a>, Blob); 3]>,
    pub(super) outputs: Option<SmallVec<[Key<'a>; 3]>>,
    pub(super) limits: Limits,
}

impl<'a> Request<'a> {
    /// A request with no inputs yet, for all outputs.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input.
    #[inline]
    pub fn input(&mut self, key: impl Into<Key<'a>>, blob: Blob) -> &mut Self {
        self.inputs.push((key.into(), blob));
        self
    }

    /// Asks for these outputs, after any that were asked for before, instead of for all.
    #[inline]
    pub fn outputs<K: Into<Key<'a>>>(&mut self, keys: impl IntoIterator<Item = K>) -> &mut Self {
        self.outputs.get_or_insert_default().extend(keys.into_iter().map(Into::into));
        self
    }

    /// Uses these run options.
    pub fn options(&mut self, options: &RunOptions) -> &mut Self {
        self.limits.options = Some(options.clone());
        self
    }

    /// Stops the run with the deadline status after this long, time in a queue included.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.limits.timeout = Some(timeout);
        self
    }

    /// How many outputs were asked for; `None` for all.
    #[doc(hidden)]
    #[inline]
    pub fn output_count(&self) -> Option<usize> {
        self.outputs.as_ref().map(SmallVec::len)
    }
}
