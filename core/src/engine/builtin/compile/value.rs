//! A tensor as the compiler sees it: a shape, and where each element of one row comes from.
//!
//! Operators that only move elements around rearrange the cells, and so cost nothing at run time.

use std::rc::Rc;

use crate::DType;
use crate::engine::builtin::block::Stored;
use crate::error::{Result, bail};

/// The most elements in a constant, or in one row of any other value.
pub(super) const MAX_CELLS: usize = 1 << 23;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cell {
    /// A column of the block, by its place.
    Column(usize),
    Float(f64),
    Integer(i64),
    /// The number of rows, as the Shape operator gives it. It can be used only in another shape.
    RowCount,
}

/// The axis that has an entry for each row.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Batch {
    pub axis: usize,
    /// An input that is known to have as many rows. There is none after broadcasting across inputs.
    pub input: Option<usize>,
}

#[derive(Clone)]
pub(super) struct Value {
    pub dtype: DType,
    /// With 1 on the batch axis.
    pub dims: Vec<usize>,
    /// `None` for a value that is the same for all rows.
    pub batch: Option<Batch>,
    /// In row-major order.
    pub cells: Rc<[Cell]>,
}

impl Cell {
    pub fn constant<T: Stored>(self) -> Option<T> {
        match self {
            Self::Float(value) => Some(T::from_f64(value)),
            Self::Integer(value) => Some(T::from_i64(value)),
            Self::Column(_) | Self::RowCount => None,
        }
    }
}

/// The number of cells in a shape.
pub(super) fn count(dims: &[usize]) -> Result<usize> {
    match dims.iter().try_fold(1_usize, |count, &size| count.checked_mul(size.max(1))) {
        Some(..=MAX_CELLS) if dims.len() <= crate::MAX_RANK => Ok(dims.iter().product()),
        _ => bail!(Unsupported, "a value of shape {dims:?} is too large"),
    }
}

impl Value {
    /// A constant of rank 1.
    pub fn list(dtype: DType, cells: impl IntoIterator<Item = Cell>) -> Self {
        let cells: Rc<[Cell]> = cells.into_iter().collect();
        Self { dtype, dims: vec![cells.len()], batch: None, cells }
    }

    pub fn floats(dtype: DType, values: &[f32]) -> Self {
        Self::list(dtype, values.iter().map(|&value| Cell::Float(value.into())))
    }

    /// A constant of rank 0, with this value's dtype.
    pub fn scalar(&self, value: f64) -> Self {
        let cell = if self.is_float() { Cell::Float(value) } else { Cell::Integer(value as i64) };
        Self { dims: Vec::new(), ..Self::list(self.dtype, [cell]) }
    }

    pub fn is_float(&self) -> bool {
        matches!(self.dtype, DType::Float32 | DType::Float64)
    }

    pub fn constants<T: Stored>(&self) -> Option<Vec<T>> {
        self.cells.iter().map(|cell| cell.constant()).collect()
    }

    /// The elements of an input that must be a constant, such as a list of axes.
    pub fn known<T: Stored>(&self, noun: &str) -> Result<Vec<T>> {
        let Some(values) = self.constants().filter(|_| self.batch.is_none()) else {
            bail!(Unsupported, "its {noun} are not constant")
        };
        Ok(values)
    }

    /// The width of a value of shape `[rows, width]`.
    pub fn matrix_width(&self) -> Result<usize> {
        match (&self.dims[..], self.batch) {
            (&[_, width], Some(Batch { axis: 0, .. })) => Ok(width),
            _ => bail!(Unsupported, "its input is not a matrix with a line for each row"),
        }
    }

    /// An axis that may count from the end. It must not be the batch axis, because that would mix rows.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        let axis = resolve(axis, self.dims.len())?;
        if self.batch.is_some_and(|batch| batch.axis == axis) {
            bail!(Unsupported, "it works across rows");
        }
        Ok(axis)
    }

    /// The same cells under another shape, which must keep each row's elements in that row.
    pub fn reshaped(&self, dims: Vec<usize>, batch_axis: Option<usize>) -> Result<Self> {
        let before =
            |dims: &[usize], axis: Option<usize>| axis.map(|axis| dims[..axis].iter().product::<usize>());
        if count(&dims)? != self.cells.len()
            || before(&dims, batch_axis) != before(&self.dims, self.batch.map(|batch| batch.axis))
        {
            bail!(Unsupported, "its new shape does not keep the rows apart");
        }
        let batch = self.batch.zip(batch_axis).map(|(batch, axis)| Batch { axis, ..batch });
        Ok(Self { dims, batch, ..self.clone() })
    }

    /// Puts axes of these sizes in the place of one axis, or with an empty range inserts them.
    pub fn with_axes(&self, replaced: std::ops::Range<usize>, sizes: &[usize]) -> Result<Self> {
        let moved =
            |axis: usize| if axis < replaced.start { axis } else { axis + sizes.len() - replaced.len() };
        let dims = [&self.dims[..replaced.start], sizes, &self.dims[replaced.end..]].concat();
        self.reshaped(dims, self.batch.map(|batch| moved(batch.axis)))
    }

    /// The cells that a walk over `dims` meets, if a step on each axis moves by its stride.
    fn strided(&self, dims: &[usize], strides: &[usize]) -> Result<Rc<[Cell]>> {
        let offset = |mut at: usize| {
            let step = |(size, stride): (&usize, &usize)| {
                let index = at % size;
                at /= size;
                index * stride
            };
            dims.iter().zip(strides).rev().map(step).sum::<usize>()
        };
        Ok((0..count(dims)?).map(|at| self.cells[offset(at)]).collect())
    }

    fn stride(&self, axis: usize) -> usize {
        self.dims[axis + 1..].iter().product()
    }

    /// The cells after broadcasting to `dims`.
    pub fn broadcast(&self, dims: &[usize]) -> Result<Rc<[Cell]>> {
        let added = dims.len().saturating_sub(self.dims.len());
        if self.dims.len() > dims.len()
            || self.dims.iter().zip(&dims[added..]).any(|(own, to)| own != to && *own != 1)
        {
            bail!(Unsupported, "shape {:?} does not broadcast to {dims:?}", self.dims);
        }
        let own = (0..self.dims.len()).map(|axis| if self.dims[axis] == 1 { 0 } else { self.stride(axis) });
        self.strided(dims, &std::iter::repeat_n(0, added).chain(own).collect::<Vec<_>>())
    }

    /// The value with its axes in this order, which must name each once.
    pub fn transposed(&self, order: &[usize]) -> Result<Self> {
        let dims: Vec<usize> = order.iter().map(|&axis| self.dims[axis]).collect();
        let cells = self.strided(&dims, &order.iter().map(|&axis| self.stride(axis)).collect::<Vec<_>>())?;
        let moved =
            |batch: Batch| Some(Batch { axis: order.iter().position(|&axis| axis == batch.axis)?, ..batch });
        Ok(Self { dtype: self.dtype, dims, batch: self.batch.and_then(moved), cells })
    }

    /// These positions of an axis, each of which must be in range.
    pub fn selected(&self, axis: usize, positions: &[usize]) -> Result<Self> {
        let (mut dims, inner) = (self.dims.clone(), self.stride(axis));
        dims[axis] = positions.len();
        let cell = |at: usize| {
            let (outer, position) = (at / inner / positions.len(), positions[at / inner % positions.len()]);
            self.cells[(outer * self.dims[axis] + position) * inner + at % inner]
        };
        Ok(Self { cells: (0..count(&dims)?).map(cell).collect(), dims, ..self.clone() })
    }
}

/// A position among `count` that may count from the end.
pub(super) fn resolve(position: i64, count: usize) -> Result<usize> {
    match usize::try_from(if position < 0 { position.saturating_add(count as i64) } else { position }) {
        Ok(position) if position < count => Ok(position),
        _ => bail!(Unsupported, "{position} is out of range"),
    }
}
