//! How a caller names an input or output.

use std::fmt;

use super::Specs;
use crate::error::Result;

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
