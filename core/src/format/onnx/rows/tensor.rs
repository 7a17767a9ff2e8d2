//! What the analysis knows of one tensor: its shape, where the rows are in it, and sometimes its elements.

use bytes::Bytes;

use super::size::Size;
use super::step::{Outcome, Stop};
use crate::DType;
use crate::format::onnx::proto;

/// Tensors of more axes or elements are not followed, which bounds the work for each node.
pub const MAX_RANK: usize = 16;
pub const MAX_ELEMENTS: usize = 64;

/// Up to this magnitude, float32 holds every integer.
const MAX_EXACT_FLOAT: u64 = 1 << 24;

/// A tensor in which each row's part is what a run on that row alone would give, unless its `elements` or
/// `content` say otherwise. Without `rows`, it is *shared*: the same for any rows.
#[derive(Clone, Default)]
pub struct Tensor {
    /// Only the axis that holds the rows may have the batch size in it.
    pub shape: Vec<Size>,
    pub rows: Option<RowAxis>,
    /// Whether the inputs' elements went into it. A tensor of zeros for each row has rows, but no data.
    pub has_data: bool,
    /// The elements of a small shared tensor in row-major order, as shapes and axes need.
    pub elements: Option<Vec<Element>>,
    /// Whether `elements` are floats, so that dividing them does not round.
    pub is_float: bool,
    pub content: Content,
}

/// Where the rows are. An axis may merge them with others: it then unfolds as `[outer, batch, the rest]`.
#[derive(Clone, Copy, PartialEq)]
pub struct RowAxis {
    pub axis: usize,
    pub outer: Size,
}

impl RowAxis {
    pub const FIRST: Self = Self { axis: 0, outer: Size::ONE };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Known(Size),
    /// Some number that does not depend on the rows.
    Other,
    /// Some number that was computed from the batch size.
    FromBatch,
}

impl Element {
    pub fn of(number: i64) -> Self {
        Self::Known(Size::of(number))
    }

    pub fn of_float(number: f64) -> Self {
        let is_exact = number.fract() == 0.0 && number.abs() <= MAX_EXACT_FLOAT as f64;
        if is_exact { Self::of(number as i64) } else { Self::Other }
    }

    pub fn size(self) -> Option<Size> {
        if let Self::Known(size) = self { Some(size) } else { None }
    }

    pub fn constant(self) -> Option<i64> {
        self.size()?.constant()
    }

    pub fn has_batch(self) -> bool {
        self == Self::FromBatch || self.size().is_some_and(Size::has_batch)
    }

    /// The result of some function of this element.
    pub fn obscured(self) -> Self {
        if self.has_batch() { Self::FromBatch } else { Self::Other }
    }

    /// This element after rounding to float32.
    pub fn rounded(self) -> Self {
        if self.constant().is_some_and(|n| n.unsigned_abs() > MAX_EXACT_FLOAT) { Self::Other } else { self }
    }
}

/// What is known of the elements of a tensor of any size.
#[derive(Clone, Default, PartialEq)]
pub enum Content {
    #[default]
    Plain,
    /// Each element is `row * step + offset`, with `0 <= offset < span`. PyTorch exports `x[arange(n), i]` as
    /// a lookup of such indices in the flattened `x`, which keeps every row to itself.
    Index { step: Size, span: Size },
    /// Coordinates along the last axis, of which the first is the number of the row.
    RowCoordinates,
    /// Tokens along the last axis, padded with this one to the length of the batch's longest row.
    Padded(Bytes),
}

impl Content {
    /// The elements of `Range(0, batch)`.
    pub const ROW_NUMBERS: Self = Self::Index { step: Size::ONE, span: Size::ONE };

    /// Whether the elements depend on a row's place in the batch, or on the other rows.
    pub fn depends_on_batch(&self) -> bool {
        !matches!(self, Self::Plain | Self::Index { step: Size::ZERO, .. })
    }
}

impl Tensor {
    pub fn new(shape: Vec<Size>, rows: Option<RowAxis>) -> Self {
        Self { shape, rows, ..Self::default() }
    }

    pub fn list(elements: Vec<Element>) -> Self {
        Self { shape: vec![Size::of(elements.len() as i64)], elements: Some(elements), ..Self::default() }
    }

    pub fn scalar(element: Element) -> Self {
        Self { elements: Some(vec![element]), ..Self::default() }
    }

    /// A weight or a constant. `None` if its shape is damaged or has too many axes.
    pub fn stored(stored: &proto::Tensor) -> Option<Self> {
        if stored.dims.len() > MAX_RANK || stored.dims.iter().any(|&size| size < 0) {
            return None;
        }
        let shape: Vec<Size> = stored.dims.iter().map(|&size| Size::of(size)).collect();
        let dtype = DType::from_code(stored.dtype).ok();
        let elements = small_count(&shape).map(|count| {
            // A skimmed model has a stand-in for a long field, which this length never matches.
            let raw = Some(stored.raw()).filter(|raw| raw.len() <= 8 * count).unwrap_or_default();
            let read: Vec<Element> = match dtype {
                Some(DType::Bool) => raw.iter().map(|&byte| Element::of((byte != 0).into())).collect(),
                Some(DType::Float32) => raw
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&b| Element::of_float(f32::from_le_bytes(b).into()))
                    .collect(),
                _ => stored.integers().unwrap_or_default().into_iter().map(Element::of).collect(),
            };
            if read.len() == count { read } else { vec![Element::Other; count] }
        });
        Some(Self { shape, elements, is_float: dtype == Some(DType::Float32), ..Self::default() })
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The position of an axis that may count from the end.
    pub fn axis(&self, axis: i64) -> Outcome<usize> {
        position(axis, self.rank())
    }

    pub fn has_rows_on(&self, axis: usize) -> bool {
        self.rows.is_some_and(|rows| rows.axis == axis)
    }

    /// The axis that holds the rows, and its size. Tensors in which these are equal have their rows in step.
    pub fn row_layout(&self) -> Option<(RowAxis, Size)> {
        self.rows.map(|rows| (rows, self.shape[rows.axis]))
    }

    pub fn holds_batch_size(&self) -> bool {
        self.elements.iter().flatten().any(|element| element.has_batch())
    }

    /// Whether neither its shape nor its elements depend on the rows in any way.
    pub fn is_shared(&self) -> bool {
        self.rows.is_none() && !self.holds_batch_size()
    }

    /// Whether it keeps the limits, and has the batch size on the axis of its rows and nowhere else.
    pub fn is_well_formed(&self, batch: Size) -> bool {
        let is_sound = |(axis, &size): (usize, &Size)| {
            let rest = match self.rows {
                Some(rows) if rows.axis == axis => size.over(batch).and_then(|size| size.over(rows.outer)),
                _ => Some(size),
            };
            rest.is_some_and(|rest| !rest.has_batch() && !rest.is_negative())
        };
        self.rank() <= MAX_RANK
            && self.rows.is_none_or(|rows| rows.axis < self.rank() && !rows.outer.has_batch())
            && self.shape.iter().enumerate().all(is_sound)
            && self.elements.as_ref().is_none_or(|elements| small_count(&self.shape) == Some(elements.len()))
    }

    /// A tensor of the same shape and rows, of whose elements nothing is known.
    pub fn like(&self) -> Self {
        Self::new(self.shape.clone(), self.rows)
    }

    /// Like [`Self::like`], with another size on one axis, along which the operator combines elements.
    pub fn resized(&self, axis: usize, size: Size) -> Outcome<Self> {
        if self.has_rows_on(axis) {
            return Err(Stop::CombinesRows);
        }
        let mut resized = self.like();
        *resized.shape.get_mut(axis).ok_or(Stop::Unfollowed)? = size;
        Ok(resized)
    }

    /// A tensor that has, for each item, that axis of this one, or a new axis of size 1 for `None`. The
    /// operator combines elements along the axes that are left out.
    pub fn with_axes(&self, sources: impl IntoIterator<Item = Option<usize>>) -> Outcome<Self> {
        let mut result = Self::default();
        for (axis, source) in sources.into_iter().enumerate() {
            result.shape.push(source.map_or(Size::ONE, |source| self.shape[source]));
            if let Some(rows) = self.rows.filter(|rows| source == Some(rows.axis)) {
                result.rows = Some(RowAxis { axis, ..rows });
            }
        }
        if self.rows.is_some() && result.rows.is_none() { Err(Stop::CombinesRows) } else { Ok(result) }
    }

    /// This shape with axes of size 1 in front, up to `rank`, as broadcasting sees it.
    pub fn widened(&self, rank: usize) -> Outcome<Self> {
        let added = rank.checked_sub(self.rank()).ok_or(Stop::Unfollowed)?;
        self.with_axes((0..rank).map(|axis| axis.checked_sub(added)))
    }

    /// The element at an index, which may be that of a larger tensor that this one is broadcast to.
    pub fn element(&self, index: &[usize]) -> Option<Element> {
        let elements = self.elements.as_ref().filter(|elements| !elements.is_empty())?;
        let mut offset = 0;
        for (size, &at) in self.shape.iter().zip(index.get(index.len().checked_sub(self.rank())?..)?) {
            let size = size.constant()? as usize;
            offset = offset * size + if size == 1 { 0 } else { Some(at).filter(|&at| at < size)? };
        }
        elements.get(offset).copied()
    }

    /// Computes the elements from their indices, if the tensor is small and `element` gives them all.
    pub fn filled(
        mut self,
        is_float: bool,
        mut element: impl FnMut(&mut [usize]) -> Option<Element>,
    ) -> Self {
        let Some(count) = small_count(&self.shape).filter(|_| self.rows.is_none()) else { return self };
        let element_at = |mut offset: usize| {
            let mut index = vec![0; self.rank()];
            for (at, size) in index.iter_mut().zip(&self.shape).rev() {
                let size = size.constant()? as usize;
                (*at, offset) = (offset % size, offset / size);
            }
            element(&mut index)
        };
        (self.elements, self.is_float) = ((0..count).map(element_at).collect(), is_float);
        self
    }
}

/// The number of elements, if the shape is constant and small enough to follow them.
pub fn small_count(shape: &[Size]) -> Option<usize> {
    let mut sizes = shape.iter().map(|size| usize::try_from(size.constant()?).ok());
    sizes.try_fold(1_usize, |count, size| count.checked_mul(size?)).filter(|&count| count <= MAX_ELEMENTS)
}

/// The position among `count` of an axis or index that may count from the end.
pub fn position(index: i64, count: usize) -> Outcome<usize> {
    let position = usize::try_from(if index < 0 { index + count as i64 } else { index });
    position.ok().filter(|&position| position < count).ok_or(Stop::Unfollowed)
}
