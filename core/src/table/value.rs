//! A value that is read from a table, whatever the column's layout.

use std::fmt;

use super::{Array, Contents};
use crate::blob::convert::Number;

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(&'a [u8]),
    List(List<'a>),
    /// A description of a value that no input takes, such as `a date`.
    Other(&'a str),
}

/// The items of a list: where they are kept, the position of the first, and their count.
#[derive(Clone, Copy)]
pub(crate) enum List<'a> {
    Cells(&'a Contents, usize, usize),
    Array(&'a Array, usize, usize),
}

impl<'a> List<'a> {
    pub fn len(self) -> usize {
        let (Self::Cells(_, _, count) | Self::Array(_, _, count)) = self;
        count
    }

    #[inline]
    pub fn item(self, index: usize) -> Value<'a> {
        match self {
            Self::Cells(contents, first, _) => contents.value(first + index),
            Self::Array(array, first, _) => array.value(first + index),
        }
    }
}

impl Value<'_> {
    /// NaN counts as null, because pandas marks a missing value with it in a column of any type.
    #[inline]
    pub fn is_null(self) -> bool {
        match self {
            Self::Number(Number::Float(value)) => value.is_nan(),
            _ => matches!(self, Self::Null),
        }
    }
}

/// Shows the value in a message. Long text is cut short.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_BYTES: usize = 60;
        match *self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => {
                let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
                write!(f, "{shown:?}{}", if text.len() > SHOWN_BYTES { "..." } else { "" })
            }
            Self::List(list) => write!(f, "a list of {}", list.len()),
            Self::Other(what) => f.write_str(what),
        }
    }
}
