//! Operators that look values up: label encoders, one-hot encoders and tables of constants.

use foldhash::HashMap;

use super::builder::{Builder, with_real, with_stored};
use super::value::{Cell, Value};
use super::{Operation, Translate};
use crate::DType;
use crate::engine::builtin::block::Stored;
use crate::error::{Result, bail};

/// Keys whose range is no wider than this, or than a few times their number, index an array.
const DENSE_RANGE: u64 = 1024;

pub(super) fn operator(name: &str) -> Option<Translate> {
    Some(match name {
        "ai.onnx.ml.LabelEncoder" => label_encoder,
        "ai.onnx.ml.CategoryMapper" => category_mapper,
        "ai.onnx.ml.OneHotEncoder" => one_hot_encoder,
        _ => return None,
    })
}

fn integers(values: impl IntoIterator<Item = i64>) -> Value {
    Value::list(DType::Int64, values.into_iter().map(Cell::Integer))
}

/// An integer that is equal for equal floats, and for all NaNs.
fn float_key<T: Into<f64>>(value: T) -> i64 {
    let value: f64 = value.into();
    if value.is_nan() { -1 } else { (value + 0.0).to_bits() as i64 }
}

impl Builder {
    /// Replaces each of `keys` in `x` by its entry of `values`, and anything else by `default`. Of equal keys,
    /// the first counts.
    fn look_up(&mut self, x: &Value, keys: &Value, values: &Value, default: Cell) -> Result<Value> {
        if x.dtype != keys.dtype || keys.cells.len() != values.cells.len() {
            bail!(Unsupported, "its keys do not fit its input or its values");
        }
        let (x, keys) = if x.is_float() {
            let x = with_real!(x.dtype, T => self.unary(x, DType::Int64, float_key::<T>))?;
            (x, keys.known("keys")?.into_iter().map(float_key::<f64>).collect())
        } else {
            (x.clone(), keys.known::<i64>("keys")?)
        };
        with_stored!(values.dtype, T => {
            let default = default.constant::<T>().unwrap_or_default();
            self.emit_lookup(&x, &keys, values.known("values")?, default, values.dtype)
        })
    }

    fn emit_lookup<T: Stored>(
        &mut self,
        x: &Value,
        keys: &[i64],
        values: Vec<T>,
        default: T,
        dtype: DType,
    ) -> Result<Value> {
        let (input, pairs) = (self.slot(x)?, keys.iter().copied().zip(values).rev());
        let (least, most) = (*keys.iter().min().unwrap_or(&0), *keys.iter().max().unwrap_or(&0));
        if most.abs_diff(least) > DENSE_RANGE.max(4 * keys.len() as u64) {
            let map: HashMap<i64, T> = pairs.collect();
            return self.emit(x.form(dtype), move |block, results: &mut [T]| {
                for (result, key) in results.iter_mut().zip(block.read(input)) {
                    *result = *map.get(key).unwrap_or(&default);
                }
            });
        }
        // The last entry is for every key out of range.
        let mut table = vec![default; most.abs_diff(least) as usize + 2];
        pairs.for_each(|(key, value)| table[key.abs_diff(least) as usize] = value);
        self.emit(x.form(dtype), move |block, results: &mut [T]| {
            for (result, key) in results.iter_mut().zip(block.read::<i64>(input)) {
                *result = table[(key.wrapping_sub(least) as usize).min(table.len() - 1)];
            }
        })
    }

    /// The position of each element among `keys`, or -1.
    fn positions(&mut self, x: &Value, keys: &Value) -> Result<Value> {
        self.look_up(x, keys, &integers(0..keys.cells.len() as i64), Cell::Integer(-1))
    }

    /// The entries of a constant list at positions that are known to be in range.
    pub fn entries(&mut self, list: &Value, positions: &Value) -> Result<Value> {
        let keys = integers(0..list.cells.len() as i64);
        if list.dtype == DType::Int64 && list.cells == keys.cells {
            return Ok(positions.clone());
        }
        self.look_up(positions, &keys, list, Cell::Integer(0))
    }

    /// The entries of a constant list at `indices`. One that is out of range fails the run.
    pub fn take(&mut self, list: &Value, indices: &Value, may_count_from_end: bool) -> Result<Value> {
        if indices.is_float() {
            bail!(Unsupported, "its indices are {}", indices.dtype);
        }
        let (indices, count) = (&self.cast(indices, DType::Int64)?, list.cells.len() as i64);
        let positions = self.unary(indices, DType::Int64, move |index: i64| match index {
            ..0 if may_count_from_end => index + count,
            _ => {
                if index < count {
                    index
                } else {
                    -1
                }
            }
        })?;
        self.require_found(&positions, indices, "is out of range as an index")?;
        self.entries(list, &positions)
    }
}

/// The attribute `prefix_strings`, `prefix_int64s`, `prefix_floats` or `prefix_tensor`.
fn list(builder: &mut Builder, op: &Operation<'_>, prefix: &str) -> Result<Value> {
    let find = |kind: &str| op.node.attribute(&format!("{prefix}_{kind}"));
    match (
        find("strings"),
        find("int64s"),
        find("floats"),
        find("tensor").and_then(|list| list.tensor.as_ref()),
    ) {
        (Some(list), None, None, None) => Ok(builder.texts(&list.texts)),
        (None, Some(list), None, None) => Ok(integers(list.ints.iter().copied())),
        (None, None, Some(list), None) => Ok(Value::floats(DType::Float32, &list.floats)),
        (None, None, None, Some(tensor)) => builder.tensor(tensor),
        _ => bail!(Unsupported, "it does not have one list of {prefix}"),
    }
}

/// What an encoder gives for an unknown key.
fn default(builder: &mut Builder, op: &Operation<'_>, dtype: DType) -> Result<Cell> {
    let tensor = op.node.attribute("default_tensor").and_then(|default| default.tensor.as_ref());
    Ok(match (tensor, dtype) {
        (Some(tensor), _) => match builder.tensor(tensor)? {
            Value { dtype: own, cells, .. } if own == dtype && cells.len() == 1 => cells[0],
            _ => bail!(Unsupported, "its default does not fit its values"),
        },
        (None, DType::String) => {
            builder.texts(&[op.node.text("default_string").unwrap_or(b"_Unused")]).cells[0]
        }
        (None, DType::Int64) => Cell::Integer(op.node.integer("default_int64").unwrap_or(-1)),
        (None, DType::Float32) => Cell::Float(op.float("default_float", -0.0).into()),
        (None, _) => bail!(Unsupported, "it has no default"),
    })
}

fn label_encoder(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    if op.node.attribute("classes_strings").is_some() {
        let texts = builder.texts(op.node.texts("classes_strings"));
        return map_categories(builder, op, &texts, &integers(0..texts.cells.len() as i64));
    }
    let (keys, values) = (list(builder, op, "keys")?, list(builder, op, "values")?);
    let default = default(builder, op, values.dtype)?;
    builder.look_up(op.x()?, &keys, &values, default)
}

fn category_mapper(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let texts = builder.texts(op.node.texts("cats_strings"));
    map_categories(builder, op, &texts, &integers(op.node.integers("cats_int64s").iter().copied()))
}

/// Maps strings to numbers or numbers to strings, whichever the input is. Of equal keys, the last counts.
fn map_categories(
    builder: &mut Builder,
    op: &Operation<'_>,
    texts: &Value,
    numbers: &Value,
) -> Result<Value> {
    let (keys, values) = if op.x()?.dtype == DType::String { (texts, numbers) } else { (numbers, texts) };
    let default = default(builder, op, values.dtype)?;
    builder.look_up(op.x()?, &reversed(keys), &reversed(values), default)
}

fn reversed(list: &Value) -> Value {
    Value::list(list.dtype, list.cells.iter().rev().copied())
}

fn one_hot_encoder(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (x, categories) = (op.x()?, list(builder, op, "cats")?);
    let x = if x.dtype == DType::String { x.clone() } else { builder.cast(x, DType::Int64)? };
    let (positions, count) = (builder.positions(&x, &categories)?, categories.cells.len());
    if categories.known::<i64>("categories")?.into_iter().collect::<foldhash::HashSet<_>>().len() < count {
        bail!(Unsupported, "it has a category twice");
    }
    if op.node.integer("zeros") == Some(0) {
        builder.require_found(&positions, &x, "is not a category that the model knows")?;
    }
    let (input, mut form) = (builder.slot(&positions)?, x.form(DType::Float32));
    form.dims.push(count);
    builder.emit(form, move |block, results: &mut [f32]| {
        results.fill(0.0);
        let columns = block.read::<i64>(input).chunks_exact(block.lanes);
        for (results, positions) in results.chunks_exact_mut(count * block.lanes).zip(columns) {
            for (lane, &position) in positions.iter().enumerate().filter(|(_, position)| **position >= 0) {
                results[position as usize * block.lanes + lane] = 1.0;
            }
        }
    })
}
