//! Blobs made of other blobs: sequences, maps and sparse tensors.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Blob, Composite, Kind, Shape, Value, element_count, rows};
use crate::DType;
use crate::error::{Result, bail};

/// How deep blobs may nest. ONNX Runtime itself takes two levels.
const MAX_DEPTH: usize = 8;

impl Blob {
    fn composite(kind: Kind, parts: Vec<Self>, shape: &[i64]) -> Result<Self> {
        let depth_of = |part: &Self| match &part.value {
            Value::Composite(inner) => inner.depth,
            Value::ClassMaps(_) => 2,
            Value::Tensor(_) | Value::Absent => 0,
        };
        let depth = 1 + parts.iter().map(depth_of).max().unwrap_or(0);
        if depth > MAX_DEPTH {
            bail!(Limit, "blobs nest at most {MAX_DEPTH} deep");
        }
        Ok(Self::new(Value::Composite(Arc::new(Composite {
            kind,
            parts,
            shape: Shape::from_slice(shape),
            depth,
        }))))
    }

    /// An optional that holds no value.
    pub fn absent() -> Self {
        Self::new(Value::Absent)
    }

    /// A sequence that shares these blobs.
    pub fn sequence(elements: Vec<Self>) -> Result<Self> {
        Self::composite(Kind::Sequence, elements, &[])
    }

    /// A map from distinct `int64` or `string` keys to values. Both are tensors of rank 1 and equal length.
    pub fn map(keys: Self, values: Self) -> Result<Self> {
        let repeated = match keys.tensor()?.dtype {
            DType::Int64 => first_repeat(keys.elements::<i64>()?.iter()),
            DType::String => first_repeat(keys.strings()?.iter()),
            other => bail!(BadArgument, "map keys are int64 or string, not {other}"),
        };
        if let Some(position) = repeated {
            bail!(BadArgument, "map key {position} repeats an earlier key");
        }
        Self::map_of_distinct(keys, values)
    }

    /// Like [`Self::map`], for keys that are already known to be distinct.
    pub(crate) fn map_of_distinct(keys: Self, values: Self) -> Result<Self> {
        if keys.tensor()?.shape.len() != 1 || keys.shape() != values.tensor()?.shape.as_slice() {
            bail!(
                BadArgument,
                "map keys and values must have rank 1 and equal length, not {keys} and {values}"
            );
        }
        Self::composite(Kind::Map, vec![keys, values], &[])
    }

    /// A sparse tensor in coordinate form. `indices` is `int64[values, rank]`, or `int64[values]` of
    /// row-major positions.
    pub fn sparse_coo(shape: &[i64], values: Self, indices: Self) -> Result<Self> {
        let (count, stored) = (element_count(shape)? as i64, count_stored_values(&values)?);
        if indices.shape() == [stored] {
            check_indices(&indices, "index", |_| count)?;
        } else if indices.shape() == [stored, shape.len() as i64] {
            check_indices(&indices, "index", |position| shape[position % shape.len()])?;
        } else {
            bail!(
                BadArgument,
                "the indices are {indices}; expected int64[{stored}] or int64[{stored}, {}]",
                shape.len()
            );
        }
        Self::composite(Kind::Sparse, vec![values, indices], shape)
    }

    /// A sparse matrix in compressed-row form. `columns` is `int64[values]` and `row_starts` `int64[rows + 1]`.
    pub fn sparse_csr(shape: &[i64], values: Self, columns: Self, row_starts: Self) -> Result<Self> {
        element_count(shape)?;
        let stored = count_stored_values(&values)?;
        let &[rows, width] = shape else {
            bail!(BadArgument, "a CSR tensor has rank 2, not shape {shape:?}");
        };
        if columns.shape() != [stored] || row_starts.shape() != [rows.saturating_add(1)] {
            bail!(
                BadArgument,
                "{stored} values in {rows} rows need a column each and a start for each row plus one, \
                 not {columns} and {row_starts}"
            );
        }
        check_indices(&columns, "column", |_| width)?;
        let starts = row_starts.elements::<i64>()?;
        if starts[0] != 0 || starts[rows as usize] != stored || !starts.is_sorted() {
            bail!(BadArgument, "the row starts must rise from 0 to {stored}, the number of values");
        }
        drop(starts);
        Self::composite(Kind::Sparse, vec![values, columns, row_starts], shape)
    }

    /// The parts: a sequence's elements; a map's keys and values; a sparse tensor's values and indices, or
    /// its values, columns and row starts. Empty for other kinds.
    #[inline]
    pub fn parts(&self) -> &[Self] {
        match &self.value {
            Value::Composite(composite) => &composite.parts,
            Value::ClassMaps(maps) => maps.maps(),
            Value::Tensor(_) | Value::Absent => &[],
        }
    }

    /// The length of [`Self::parts`], without the cost of making a classifier's maps.
    #[doc(hidden)]
    #[inline]
    pub fn part_count(&self) -> usize {
        if self.kind() == Kind::Sequence { self.count() } else { self.parts().len() }
    }

    /// A blob of this kind made from `parts`, with every check that its constructor makes.
    pub(crate) fn from_parts(kind: Kind, shape: &[i64], parts: Vec<Self>) -> Result<Self> {
        match (kind, parts.as_slice()) {
            (Kind::Sequence, _) => Self::sequence(parts),
            (Kind::Optional, []) => Ok(Self::absent()),
            (Kind::Map, [keys, values]) => Self::map(keys.clone(), values.clone()),
            (Kind::Sparse, [values, indices]) => Self::sparse_coo(shape, values.clone(), indices.clone()),
            (Kind::Sparse, [values, columns, starts]) => {
                Self::sparse_csr(shape, values.clone(), columns.clone(), starts.clone())
            }
            _ => bail!(BadArgument, "{} parts do not make a {kind:?}", parts.len()),
        }
    }

    /// A blob of the same kind whose parts have been through `change`. A blob without parts is cloned.
    pub(super) fn transform_parts(&self, change: impl Fn(&Self) -> Result<Self>) -> Result<Self> {
        if matches!(self.value, Value::Tensor(_) | Value::Absent) {
            return Ok(self.clone());
        }
        Self::composite(self.kind(), self.parts().iter().map(change).collect::<Result<_>>()?, self.shape())
    }

    /// Turns a sequence of maps that have the same keys into those keys and a `[maps, keys]` tensor of values.
    pub fn table(&self) -> Result<(Self, Self)> {
        if let Value::ClassMaps(maps) = &self.value
            && let Some(scores) = maps.scores().filter(|_| maps.len() > 0)
        {
            return Ok((maps.key_blob()?, scores.deep_copy()?));
        }
        let maps = self.parts();
        if self.kind() != Kind::Sequence || maps.is_empty() || maps.iter().any(|map| map.kind() != Kind::Map)
        {
            bail!(Unsupported, "only a sequence of one or more maps is a table, and this is {self}");
        }
        let (keys, values) = (&maps[0].parts()[0], &maps[0].parts()[1]);
        for (position, map) in maps.iter().enumerate() {
            if !map.parts()[0].same_elements(keys)? || map.parts()[1].dtype() != values.dtype() {
                bail!(
                    Unsupported,
                    "map {position} differs from map 0 in its keys or the dtype of its values"
                );
            }
        }
        let values = rows::join(&maps.iter().map(|map| &map.parts()[1]).collect::<Vec<_>>())?;
        Ok((keys.clone(), values.reshape(&[maps.len() as i64, keys.count() as i64])?))
    }

    /// Whether two dense tensors are equal in dtype, shape and bits.
    pub(crate) fn same_elements(&self, other: &Self) -> Result<bool> {
        Ok(match self.dtype() {
            dtype if dtype != other.dtype() || self.shape() != other.shape() => false,
            _ if Arc::ptr_eq(&self.tensor()?.storage, &other.tensor()?.storage) => true,
            Some(DType::String) => self.strings()? == other.strings()?,
            _ => *self.bytes()? == *other.bytes()?,
        })
    }
}

fn first_repeat<T: std::hash::Hash + Eq>(mut keys: impl Iterator<Item = T>) -> Option<usize> {
    let mut seen = HashSet::new();
    keys.position(|key| !seen.insert(key))
}

fn count_stored_values(values: &Blob) -> Result<i64> {
    match values.plain()?.shape[..] {
        [count] => Ok(count),
        _ => bail!(BadArgument, "the values of a sparse tensor have rank 1, not {values}"),
    }
}

/// Checks each sparse index against the bound for its position, because the engine uses them unchecked.
fn check_indices(indices: &Blob, noun: &str, bound: impl Fn(usize) -> i64) -> Result<()> {
    for (position, &index) in indices.elements::<i64>()?.iter().enumerate() {
        if !(0..bound(position)).contains(&index) {
            bail!(BadArgument, "sparse {noun} {position} is {index}, outside 0..{}", bound(position));
        }
    }
    Ok(())
}
