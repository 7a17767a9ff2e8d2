//! The types of options, and their values to and from text.

use std::fmt;

use crate::Blob;
use crate::error::{Result, error};

/// The values that an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionType {
    /// `true` or `false`; also `1` or `0`.
    Bool,
    /// A whole number within these bounds.
    Integer(i64, i64),
    /// A finite number.
    Number,
    /// Any text.
    Text,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// Items separated by commas.
    List,
    /// A blob.
    Blob,
    /// The path of a file, or its bytes as a blob.
    PathOrBytes,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Bool(bool),
    Integer(i64),
    Number(f64),
    Text(String),
    List(Vec<String>),
    Blob(Blob),
}

impl OptionType {
    pub(super) fn parse(self, text: &str) -> Result<Value> {
        let word = text.trim().to_ascii_lowercase();
        let value = match self {
            Self::Bool => match word.as_str() {
                "true" | "1" => Some(Value::Bool(true)),
                "false" | "0" => Some(Value::Bool(false)),
                _ => None,
            },
            Self::Integer(least, most) => {
                word.parse().ok().filter(|n| (least..=most).contains(n)).map(Value::Integer)
            }
            Self::Number => word.parse().ok().filter(|n: &f64| n.is_finite()).map(Value::Number),
            Self::Text | Self::PathOrBytes => Some(Value::Text(text.into())),
            Self::Choice(words) => words.contains(&word.as_str()).then_some(Value::Text(word)),
            Self::List => Some(Value::List(split(text))),
            Self::Blob => None,
        };
        value.ok_or_else(|| error!(BadArgument, "expected {self}, not \"{text}\""))
    }
}

fn split(text: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut item = String::new();
    let mut chars = text.chars().peekable();
    while let Some(char) = chars.next() {
        match char {
            '\\' => item.push(chars.next_if(|next| matches!(next, ',' | '\\')).unwrap_or(char)),
            ',' => items.push(std::mem::take(&mut item)),
            _ => item.push(char),
        }
    }
    items.push(item);
    items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

impl fmt::Display for OptionType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("true or false"),
            Self::Integer(least, i64::MAX) => write!(f, "an integer from {least}"),
            Self::Integer(least, most) => write!(f, "an integer from {least} to {most}"),
            Self::Number => f.write_str("a number"),
            Self::Text => f.write_str("text"),
            Self::Choice(words) => write!(f, "one of {}", words.join(", ")),
            Self::List => f.write_str("a list"),
            Self::Blob => f.write_str("a blob"),
            Self::PathOrBytes => f.write_str("a path or bytes"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => {
                let escaped: Vec<_> =
                    items.iter().map(|item| item.replace('\\', "\\\\").replace(',', "\\,")).collect();
                f.write_str(&escaped.join(","))
            }
            Self::Blob(blob) => blob.fmt(f),
        }
    }
}
