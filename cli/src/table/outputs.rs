//! A run's outputs as the columns of a table.

use std::sync::Arc;

use ferrule_core::{Blob, DType, Dim, Element, Kind, Labels, Result, Spec, Strings};

use super::csv_writer::CsvWriter;
use crate::error::bail;
use crate::values::scalar::{Scalar, widened};

/// One output, with `width` values for each row.
pub struct Output {
    values: Values,
    width: usize,
    /// The keys, if it was a sequence of maps.
    keys: Option<Blob>,
}

enum Values {
    Bool(Vec<u8>),
    Signed(Vec<i64>),
    Unsigned(Vec<u64>),
    Single(Vec<f32>),
    Double(Vec<f64>),
    Text(Arc<Strings>),
}

impl Output {
    pub fn new(name: &str, blob: &Blob, rows: usize) -> Result<Self> {
        fn all<T: Element>(tensor: &Blob) -> Result<Vec<T>> {
            Ok(tensor.cast(T::DTYPE)?.elements::<T>()?.to_vec())
        }
        let (keys, tensor) = blob.table().map_or((None, blob.clone()), |(keys, values)| (Some(keys), values));
        if tensor.kind() != Kind::Tensor || tensor.shape().first() != Some(&(rows as i64)) {
            bail!(
                "output \"{name}\" is {blob}, which is not a value for each of {rows} rows; \
                 choose other outputs with --only, or save them as .npz or .json"
            );
        }
        let values = match tensor.dtype().map(widened) {
            Some(DType::String) => Values::Text(tensor.strings()?),
            Some(DType::Bool) => Values::Bool(all(&tensor)?),
            Some(DType::Float32) => Values::Single(all(&tensor)?),
            Some(DType::Float64) => Values::Double(all(&tensor)?),
            Some(DType::Uint64) => Values::Unsigned(all(&tensor)?),
            _ => Values::Signed(all(&tensor)?),
        };
        Ok(Self { values, width: tensor.shape()[1..].iter().product::<i64>() as usize, keys })
    }

    pub fn column_names(&self, spec: &Spec) -> Result<Vec<String>> {
        let Some(keys) = &self.keys else { return Ok(column_names(spec, self.width)) };
        let name = |at| {
            Ok(match Scalar::at(keys, at)? {
                Scalar::Bytes(key) => format!("{}_{}", spec.name, String::from_utf8_lossy(&key)),
                key => format!("{}_{key}", spec.name),
            })
        };
        (0..self.width).map(name).collect()
    }

    pub fn write_row(&self, row: usize, writer: &mut CsvWriter) -> Result<()> {
        for at in row * self.width..(row + 1) * self.width {
            match &self.values {
                Values::Bool(values) => writer.plain(values[at] != 0),
                Values::Signed(values) => writer.plain(values[at]),
                Values::Unsigned(values) => writer.plain(values[at]),
                Values::Single(values) => writer.float(values[at]),
                Values::Double(values) => writer.float(values[at]),
                Values::Text(texts) => match str::from_utf8(texts.get(at).unwrap_or_default()) {
                    Ok(text) => writer.text(text),
                    Err(_) => bail!("an output's string is not UTF-8, as CSV needs; save it as .npz"),
                },
            }
        }
        Ok(())
    }
}

/// The names of an output's columns as far as its spec tells, for a table without rows.
pub fn declared_column_names(spec: &Spec) -> Vec<String> {
    let size = |dim: &Dim| if let Dim::Size(size) = dim { *size as usize } else { 1 };
    let width = spec.ty.dims().unwrap_or_default().iter().skip(1).map(size).product();
    column_names(spec, labels(spec).map_or(width, |labels| labels.len()))
}

/// `NAME` for a lone value, and else `NAME_LABEL` or `NAME_0`, `NAME_1` and so on.
fn column_names(spec: &Spec, width: usize) -> Vec<String> {
    let suffixes = match labels(spec).filter(|labels| labels.len() == width) {
        Some(labels) => labels,
        None if width == 1 => return vec![spec.name.clone()],
        None => (0..width).map(|at| at.to_string()).collect(),
    };
    suffixes.iter().map(|suffix| format!("{}_{suffix}", spec.name)).collect()
}

fn labels(spec: &Spec) -> Option<Vec<String>> {
    Some(match spec.labels.as_ref()? {
        Labels::Integers(labels) => labels.iter().map(i64::to_string).collect(),
        Labels::Strings(labels) => labels.clone(),
    })
}
