//! Making a tensor of numbers from columns.

use std::ops::Range;

use bytemuck::Pod;

use super::categories::Categories;
use super::shape::{Plan, flatten};
use super::{Columns, Source, no_fill};
use crate::blob::convert::{self, Number};
use crate::error::{Result, bail, error};
use crate::table::{Array, List, Value};
use crate::{Blob, DType};

/// Columns are written into this many elements' worth of rows at a time, so that those stay in the CPU's cache.
const BLOCK_ELEMENTS: usize = 1 << 14;

pub(super) fn is_float(dtype: DType) -> bool {
    dtype != DType::String && !convert::is_integer(dtype)
}

/// The number that text spells, with `true` and `false` as 1 and 0.
pub(super) fn parse(text: &[u8]) -> Option<Number> {
    let text = std::str::from_utf8(text).ok()?.trim();
    let word = || ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word));
    let integer = text.parse().ok().filter(|&integer| integer != 0 || !text.starts_with('-'));
    (integer.map(Number::Integer))
        .or_else(|| text.parse().ok().map(Number::Float))
        .or_else(|| word().map(|word| Number::Integer(word as i128)))
}

/// The bits that represent a value in `dtype`, or `None` if the value is missing.
#[inline]
fn encode(value: Value<'_>, dtype: DType, categories: Option<&Categories>) -> Result<Option<u64>> {
    let number = match (value, categories) {
        _ if value.is_null() => return Ok(None),
        (_, Some(categories)) => match categories.code(value)? {
            Some(code) => Number::Integer(code as i128),
            None => return Ok(None),
        },
        (Value::Number(number), _) => number,
        (Value::Bool(value), _) => Number::Integer(value.into()),
        (Value::Text(text), _) => match parse(text) {
            Some(number) if Value::Number(number).is_null() => return Ok(None),
            // Rust reads a number that is too large as infinity.
            Some(Number::Float(float)) if float.is_infinite() && text.iter().any(u8::is_ascii_digit) => {
                bail!(BadArgument, "it is {value}, which {dtype} cannot hold")
            }
            Some(number) => number,
            None if text.trim_ascii().is_empty() => return Ok(None),
            None => bail!(SpecMismatch, "it is {value}, not a number"),
        },
        _ => bail!(SpecMismatch, "it is {value}, not a number"),
    };
    let bits = convert::encode(dtype, number);
    bits.map(Some).ok_or_else(|| error!(BadArgument, "it is {number}, which {dtype} cannot hold"))
}

/// Like [`encode`], for the value that replaces a null.
fn encode_fill(value: Value<'_>, dtype: DType, categories: Option<&Categories>) -> Result<u64> {
    let nan = || convert::encode(dtype, Number::Float(f64::NAN));
    encode(value, dtype, categories)?
        .or_else(nan)
        .ok_or_else(|| error!(BadArgument, "it is {value}, which {dtype} cannot hold"))
}

pub(super) fn scalar(fill: Value<'_>, dtype: DType, categories: Option<&Categories>) -> Result<Blob> {
    let blob = Blob::zeros(dtype, &[])?;
    convert::store(dtype, &mut blob.bytes_mut()?, 0, encode_fill(fill, dtype, categories)?);
    Ok(blob)
}

pub(super) fn tensor(
    columns: &Columns,
    sources: &[Source<'_>],
    plan: &Plan,
    rows: usize,
    dtype: DType,
) -> Result<Blob> {
    let blob = Blob::zeros(dtype, &plan.shape)?;
    let mut bytes = blob.bytes_mut()?;
    let block_rows = (BLOCK_ELEMENTS / plan.width.max(1)).max(64);
    for first_row in (0..rows).step_by(block_rows) {
        let mut offset = 0;
        for (source, nesting) in sources.iter().zip(&plan.nestings) {
            let mut writer =
                Writer { columns, source, dtype, bytes: &mut bytes, offset, width: plan.width, null: None };
            writer.write_rows(first_row..rows.min(first_row + block_rows), nesting)?;
            offset += nesting.iter().product::<usize>();
        }
    }
    drop(bytes);
    Ok(blob)
}

/// Writes one column into a tensor.
struct Writer<'a> {
    columns: &'a Columns,
    source: &'a Source<'a>,
    dtype: DType,
    bytes: &'a mut [u8],
    /// Where the column's values start in a row of the tensor, and how long that row is, in elements.
    offset: usize,
    width: usize,
    /// What a null becomes, once one was met.
    null: Option<u64>,
}

impl Writer<'_> {
    fn write_rows(&mut self, mut rows: Range<usize>, nesting: &[usize]) -> Result<()> {
        while !rows.is_empty() {
            let mut part = rows.clone();
            let mut is_written = false;
            if let Some((array, first)) = self.source.column.array_at(rows.start) {
                part.end = rows.end.min(rows.start + array.len() - first);
                let (indexes, start) = (first..first + part.len(), part.start * self.width + self.offset);
                is_written = nesting.is_empty()
                    && (self.copy_numbers(array, indexes.clone(), start, self.width)
                        || self.copy_dictionary(array, indexes, start).is_some());
            }
            if !is_written {
                for row in part.clone() {
                    self.write_cell(row, nesting).map_err(|error| self.source.blame(row, error))?;
                }
            }
            rows.start = part.end;
        }
        Ok(())
    }

    /// The general path. The others are shortcuts, which leave every error to this one.
    #[inline]
    fn write_cell(&mut self, row: usize, nesting: &[usize]) -> Result<()> {
        let (value, mut place) = (self.source.column.value(row), row * self.width + self.offset);
        if let (Value::List(List::Array(items, first, count)), &[size]) = (value, nesting)
            && count == size
            && self.copy_numbers(items, first..first + count, place, 1)
        {
            return Ok(());
        }
        flatten(value, nesting, &mut |value| {
            let bits = self.bits(value)?;
            convert::store(self.dtype, self.bytes, place, bits);
            place += 1;
            Ok(())
        })
    }

    #[inline]
    fn bits(&mut self, value: Value<'_>) -> Result<u64> {
        match encode(value, self.dtype, self.source.categories)?.or(self.null) {
            Some(bits) => Ok(bits),
            None => self.null_bits().inspect(|&bits| self.null = Some(bits)),
        }
    }

    fn null_bits(&self) -> Result<u64> {
        match self.columns.fill_text(self.source, self.dtype) {
            Some(text) => encode_fill(Value::Text(text.as_bytes()), self.dtype, self.source.categories)
                .map_err(|error| error.in_option("fill_null").context("it is null, and cannot be filled")),
            None => convert::encode(self.dtype, Number::Float(f64::NAN)).ok_or_else(|| no_fill(self.dtype)),
        }
    }

    /// Converts each value of a dictionary once, rather than once for each row.
    fn copy_dictionary(&mut self, array: &Array, indexes: Range<usize>, start: usize) -> Option<()> {
        let (keys, values) = array.dictionary().filter(|(_, values)| values.len() < indexes.len())?;
        // An unused value that cannot be converted is no error, so failures are kept for later.
        let converted: Vec<Option<u64>> =
            (0..values.len()).map(|key| self.bits(values.value(key)).ok()).collect();
        for (index, place) in indexes.zip((start..).step_by(self.width)) {
            let bits = match keys.integer(array.offset() + index)? {
                key if key < 0 || array.is_null(index) => self.bits(Value::Null).ok()?,
                key => (*converted.get(usize::try_from(key).ok()?)?)?,
            };
            convert::store(self.dtype, self.bytes, place, bits);
        }
        Some(())
    }

    /// Copies numbers of the commonest dtypes to every `stride`th element from `start`. Returns false if it cannot.
    #[inline]
    fn copy_numbers(&mut self, array: &Array, indexes: Range<usize>, start: usize, stride: usize) -> bool {
        let Some((dtype, from)) = array.numbers(indexes.clone()) else { return false };
        // A NaN is a null, which a column's own fill value replaces.
        let keeps_nan = self.columns.fill_text(self.source, self.dtype).is_none() || !is_float(dtype);
        if self.source.categories.is_some() || !keeps_nan || self.dtype.is_packed() {
            return false;
        }
        let to = &mut self.bytes[start * self.dtype.bits() / 8..];
        let narrow = |wide: f64| (wide as f32, (wide as f32).is_finite() || !wide.is_finite());
        let is_copied = match (dtype, self.dtype) {
            (DType::Float32, DType::Float32) => copy(from, to, stride, |x: f32| (x, true)),
            (DType::Float64, DType::Float32) => copy(from, to, stride, narrow),
            (DType::Int32, DType::Float32) => copy(from, to, stride, |x: i32| (x as f32, true)),
            (DType::Int64, DType::Float32) => copy(from, to, stride, |x: i64| (x as f64 as f32, true)),
            (DType::Float32, DType::Float64) => copy(from, to, stride, |x: f32| (f64::from(x), true)),
            (DType::Float64, DType::Float64) => copy(from, to, stride, |x: f64| (x, true)),
            (DType::Int32, DType::Float64) => copy(from, to, stride, |x: i32| (f64::from(x), true)),
            (DType::Int64, DType::Float64) => copy(from, to, stride, |x: i64| (x as f64, true)),
            (DType::Int32, DType::Int64) => copy(from, to, stride, |x: i32| (i64::from(x), true)),
            (DType::Int64, DType::Int64) => copy(from, to, stride, |x: i64| (x, true)),
            _ => false,
        };
        if is_copied && array.has_nulls() {
            for (_, place) in
                indexes.zip((start..).step_by(stride)).filter(|(index, _)| array.is_null(*index))
            {
                let Ok(bits) = self.bits(Value::Null) else { return false };
                convert::store(self.dtype, self.bytes, place, bits);
            }
        }
        is_copied
    }
}

/// `cast` also says whether the number fits, and the result is whether all did.
#[inline]
fn copy<A: Pod, B: Pod>(from: &[u8], to: &mut [u8], stride: usize, cast: impl Fn(A) -> (B, bool)) -> bool {
    let (from, to) = (from.chunks_exact(size_of::<A>()), bytemuck::cast_slice_mut::<u8, B>(to));
    let write = |all_fit: bool, (from, to): (&[u8], &mut B)| {
        let fits;
        (*to, fits) = cast(bytemuck::pod_read_unaligned(from));
        all_fit & fits
    };
    match stride {
        // On its own, so that the compiler vectorises it.
        1 => from.zip(to).fold(true, write),
        _ => from.zip(to.iter_mut().step_by(stride)).fold(true, write),
    }
}
