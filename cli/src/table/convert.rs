//! Hands a batch of rows to the core as a table.

use std::borrow::Cow;

use ferrule_core::{Result, Table};

use super::columns::Feature;
use super::numbers::{Decimals, is_missing};
use super::rows::{Cell, Rows};
use crate::values::from_json::Json;

type Value<'a> = ferrule_core::Cell<'a>;

/// The features of `rows`, with the numbers of a CSV file in the form that the core reads.
pub fn to_table(
    rows: &Rows,
    features: &[Feature],
    names: &[String],
    decimals: &mut Decimals,
) -> Result<Table> {
    let fields = |column| {
        (0..rows.len()).map(move |row| match rows.cell(row, column) {
            Cell::Field(field) => Some((field.trim(), rows.line(row))),
            _ => None,
        })
    };
    let is_numeric = |feature: &Feature| !feature.takes_text && fields(feature.column).any(|f| f.is_some());
    if decimals.mark().is_none() {
        let numeric = features.iter().filter(|feature| is_numeric(feature));
        let all = numeric.flat_map(|feature| fields(feature.column)).flatten();
        all.for_each(|(field, line)| decimals.learn(field, line));
    }
    let mut table = Table::new(rows.len());
    for feature in features {
        if !is_numeric(feature) {
            push_values(&mut table, feature, rows)?;
            continue;
        }
        let normalize = |field: Option<(_, _)>| match field {
            Some((field, line)) if !is_missing(field) => decimals.normalize(field, line).map_err(|error| {
                error.context(format_args!("line {line}, column \"{}\"", names[feature.column]))
            }),
            _ => Ok(Cow::Borrowed("")),
        };
        let numbers: Vec<_> = fields(feature.column).map(normalize).collect::<Result<_>>()?;
        let values = numbers.iter().map(|number| match number.is_empty() {
            true => Value::Null,
            false => Value::Text(number.as_bytes()),
        });
        table.push_cells(&feature.name, values)?;
    }
    Ok(table)
}

/// Adds a column whose values need no change.
pub fn push_values(table: &mut Table, feature: &Feature, rows: &Rows) -> Result<()> {
    let cells = || (0..rows.len()).map(|row| rows.cell(row, feature.column));
    let (mut items, mut ends) = (Vec::new(), vec![0]);
    for cell in cells() {
        if let Cell::Json(Json::List(list)) = cell {
            flatten(list, &mut items);
        }
        ends.push(items.len());
    }
    let values = cells().zip(ends.windows(2)).map(|(cell, span)| match cell {
        Cell::Missing => Value::Null,
        Cell::Field(field) => Value::Text(field.as_bytes()),
        Cell::Json(Json::List(_)) => Value::List(&items[span[0]..span[1]]),
        Cell::Json(json) => value(json),
    });
    table.push_cells(&feature.name, values)
}

fn flatten<'a>(list: &'a [Json], items: &mut Vec<Value<'a>>) {
    for item in list {
        match item {
            Json::List(inner) => flatten(inner, items),
            _ => items.push(value(item)),
        }
    }
}

fn value(json: &Json) -> Value<'_> {
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(*value),
        Json::Integer(value) => {
            i64::try_from(*value).map_or(Value::Other("an integer beyond int64"), Value::Integer)
        }
        Json::Float(value) => Value::Float(*value),
        Json::Text(text) => Value::Text(text.as_bytes()),
        Json::List(_) => Value::Other("a list"),
        Json::Object(_) => Value::Other("an object"),
    }
}
