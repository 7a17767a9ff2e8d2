//! Layers that choose rows of a batch.

use super::{Builder, Layer, Value};
use crate::DType;
use crate::error::{Result, bail};
use crate::format::caffe::extent::{Extent, sizes};
use crate::format::onnx::proto::Attribute;

pub fn batch_reindex(b: &mut Builder<'_>, _: &Layer, bottoms: &[Value]) -> Result<Value> {
    let [x, order] = bottoms else { bail!(BadModel, "it needs a second bottom, which lists rows") };
    x.axis(0)?;
    if order.rank() != 1 {
        bail!(BadModel, "its second bottom has shape {:?}, but must have one axis", sizes(&order.dims));
    }
    b.mixes_rows();
    let rows = b.indices(&order.name, i32::MAX.into());
    let dims = [&[Extent::derived(order.dims[0].size, &order.dims)], &x.dims[1..]].concat();
    Ok(Value { name: b.op("Gather", &[&x.name, &rows], []), dims })
}

/// Keeps the rows for which the last bottom is not 0, in each of the others.
pub fn filter(b: &mut Builder<'_>, _: &Layer, bottoms: &[Value], _: usize) -> Result<Vec<Value>> {
    let [data @ .., selector] = bottoms else { bail!(BadModel, "it needs a bottom that selects rows") };
    let (rows, shape) = (selector.dims[selector.axis(0)?].size, sizes(&selector.dims));
    let is_aligned = data.iter().all(|x| x.dims.first().is_some_and(|first| first.size == rows));
    if !is_aligned || shape[1..].iter().any(|&size| size != 1) {
        bail!(
            BadModel,
            "its last bottom has shape {shape:?}, but must have one number for each row of the others"
        );
    }
    b.mixes_rows();
    let flat = b.op_with_lists("Reshape", &selector.name, &[&[-1]]);
    let (is_kept, kept) = (b.cast(&flat, DType::Bool), [Extent::of_data(rows)]);
    let top = |x: &Value| Value {
        name: b.op("Compress", &[&x.name, &is_kept], [Attribute::integer("axis", 0)]),
        dims: [&kept, &x.dims[1..]].concat(),
    };
    Ok(data.iter().map(top).collect())
}
