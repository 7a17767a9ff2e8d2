//! The categories of a feature, which turn a column's values into the codes that the model was trained on.

use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::{Source, numbers};
use crate::Blob;
use crate::blob::convert::Number;
use crate::error::{Result, bail, error};
use crate::table::{Array, Value};

pub(super) struct Categories {
    /// Each category as text, in the order of the codes.
    names: Vec<String>,
    by_text: FxHashMap<Box<[u8]>, usize>,
    /// The categories that are numbers, or text that spells one, by [`key`].
    by_number: FxHashMap<u128, usize>,
    /// Whether all are numbers or booleans.
    are_numbers: bool,
    pub refuses_unseen: bool,
}

/// Equal numbers have one key, whatever their types.
fn key(number: Number) -> u128 {
    match number {
        Number::Integer(value) => value as u128,
        Number::Float(value) if value.fract() == 0.0 && value.abs() < 1e30 => value as i128 as u128,
        Number::Float(value) => 1 << 126 | u128::from(value.to_bits()),
    }
}

/// Refuses a categorical column for a feature whose categories the model does not list, unless each value is its
/// own code. The model was trained on codes, and nothing tells which value had which.
pub(super) fn check_listed(source: &Source<'_>) -> Result<()> {
    let is_code = |values: &Array, code: usize| values.integer(code) == Some(code as i128);
    let mut dictionaries = source.column.arrays().filter_map(Array::dictionary);
    if source.categories.is_none()
        && dictionaries.any(|(_, values)| !(0..values.len()).all(|at| is_code(values, at)))
    {
        let error = error!(
            SpecMismatch,
            "it is categorical, but the model lists no categories for it; give the numbers or codes that the model \
             was trained on as a plain column"
        );
        return Err(error.in_column(source.column.name));
    }
    Ok(())
}

impl Categories {
    /// Reads a JSON list that has, for each feature, either null or a list of its categories.
    pub fn parse_all(json: &str, refuses_unseen: bool) -> Result<Vec<Option<Self>>> {
        let lists: Vec<Option<Vec<Json>>> = serde_json::from_str(json)
            .map_err(|cause| error!(BadModel, "it is not a JSON list of lists and nulls: {cause}"))?;
        Ok(lists.into_iter().map(|list| Some(Self::new(list?, refuses_unseen))).collect())
    }

    fn new(values: Vec<Json>, refuses_unseen: bool) -> Self {
        let are_numbers = values.iter().all(|value| value.is_number() || value.is_boolean());
        let name = |value| if let Json::String(text) = value { text } else { value.to_string() };
        let names: Vec<String> = values.into_iter().map(name).collect();
        let coded = || names.iter().map(String::as_bytes).enumerate().rev();
        Self {
            by_text: coded().map(|(code, name)| (name.into(), code)).collect(),
            by_number: coded().filter_map(|(code, name)| Some((key(numbers::parse(name)?), code))).collect(),
            names,
            are_numbers,
            refuses_unseen,
        }
    }

    /// The code of a value that is not null. `None` means that it is missing.
    #[inline]
    pub fn code(&self, value: Value<'_>) -> Result<Option<usize>> {
        let of_number = |number| self.by_number.get(&key(number));
        let code = match value {
            Value::Text(text) if self.are_numbers => numbers::parse(text).and_then(of_number),
            Value::Text(text) => self.by_text.get(text),
            // These may be codes that the caller made. All of them would count as unseen, with no sign of it.
            Value::Number(_) | Value::Bool(_) if self.by_number.is_empty() && !self.are_numbers => {
                bail!(SpecMismatch, "it is {value}, but the categories are text such as {:?}", self.names[0])
            }
            Value::Number(number) => of_number(number),
            Value::Bool(value) => of_number(Number::Integer(value.into())),
            _ => bail!(SpecMismatch, "it is {value}, not a category"),
        };
        let is_blank = || matches!(value, Value::Text(text) if text.trim_ascii().is_empty());
        if code.is_none() && self.refuses_unseen && !is_blank() {
            let error = error!(
                SpecMismatch,
                "{value} is not a category that the model was trained on; to take such values as missing, set the \
                 option unseen_category to missing"
            );
            return Err(error.with_option("unseen_category"));
        }
        Ok(code.copied())
    }

    pub fn to_blob(&self) -> Result<Blob> {
        if !self.are_numbers {
            return Blob::from_texts(&self.names);
        }
        let float = |name: &String| numbers::parse(name.as_bytes()).map_or(f64::NAN, Number::to_f64);
        Blob::from_vec(&[self.names.len() as i64], self.names.iter().map(float).collect())
    }
}
