//! Shapes: their limits, element counts and offsets.

use crate::error::{Result, bail};

/// The most axes that a tensor may have.
pub const MAX_RANK: usize = 64;

pub(crate) type Shape = smallvec::SmallVec<[i64; 4]>;

/// The number of elements in a shape. It fails for too many axes, a negative size, or an overflow.
#[inline]
#[doc(hidden)]
pub fn element_count(shape: &[i64]) -> Result<usize> {
    if shape.len() > MAX_RANK {
        bail!(Limit, "a shape has {} axes; the limit is {MAX_RANK}", shape.len());
    }
    // An axis of size 0 counts as 1 here. Otherwise an empty tensor could pass and have strides that overflow.
    let (mut product, mut empty) = (1_i64, false);
    for (axis, &size) in shape.iter().enumerate() {
        if size < 0 {
            bail!(BadArgument, "axis {axis} of shape {shape:?} is {size}; give the real size of the data");
        }
        empty |= size == 0;
        let Some(next) = product.checked_mul(size.max(1)) else {
            bail!(BadArgument, "the element count of shape {shape:?} overflows at axis {axis}");
        };
        product = next;
    }
    Ok(if empty { 0 } else { product as usize })
}

/// The row-major position of `index` in a tensor of this shape.
pub(super) fn offset(shape: &[i64], index: &[i64]) -> Result<usize> {
    if index.len() != shape.len() {
        bail!(BadArgument, "index {index:?} has {} axes, but the shape is {shape:?}", index.len());
    }
    let mut offset = 0;
    for (axis, (&size, &position)) in shape.iter().zip(index).enumerate() {
        if !(0..size).contains(&position) {
            bail!(BadArgument, "index {position} is out of range on axis {axis} of shape {shape:?}");
        }
        offset = offset * size + position;
    }
    Ok(offset as usize)
}
