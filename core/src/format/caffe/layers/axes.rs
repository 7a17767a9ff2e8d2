//! Layers that join, split, reshape or reduce axes.

use super::{Builder, Layer, Value, axis_list, expect_alike, positive};
use crate::error::{Result, bail, error};
use crate::format::caffe::extent::{Extent, sizes};
use crate::format::caffe::fillers::bounded_count;
use crate::format::caffe::proto::reduction::Operation;
use crate::format::onnx::proto::Attribute;
use crate::{DType, element_count};

fn on_axis(axis: usize) -> Attribute {
    Attribute::integer("axis", axis as i64)
}

/// The dims of `x` with one replaced.
fn resized(x: &Value, axis: usize, extent: Extent) -> Vec<Extent> {
    [&x.dims[..axis], &[extent], &x.dims[axis + 1..]].concat()
}

pub fn concat(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value]) -> Result<Value> {
    let settings = layer.concat_param.unwrap_or_default();
    let first = &bottoms[0];
    let axis = first.axis(settings.concat_dim.unwrap_or(settings.axis()))?;
    expect_alike(bottoms, Some(axis))?;
    let parts = || bottoms.iter().map(|bottom| &bottom.dims[axis]);
    let total = Extent::derived(parts().map(|part| part.size).sum(), parts());
    let names: Vec<&str> = bottoms.iter().map(|bottom| bottom.name.as_str()).collect();
    Ok(Value { name: b.op("Concat", &names, [on_axis(axis)]), dims: resized(first, axis, total) })
}

pub fn slice(b: &mut Builder<'_>, layer: &Layer, x: &Value, tops: usize) -> Result<Vec<Value>> {
    let settings = layer.slice_param.clone().unwrap_or_default();
    let axis = x.axis(settings.slice_dim.unwrap_or(settings.axis()))?;
    let whole = &x.dims[axis];
    if settings.slice_point.is_empty() {
        if whole.size % tops as i64 != 0 {
            bail!(BadModel, "axis {axis} has size {}, which does not split into {tops} tops", whole.size);
        }
        let dims = resized(x, axis, Extent::derived(whole.size / tops as i64, [whole]));
        let first = b.op("Split", &[&x.name], [on_axis(axis)]);
        let names = std::iter::once(first).chain((1..tops).map(|_| b.extra_output()));
        return Ok(names.map(|name| Value { name, dims: dims.clone() }).collect());
    }
    let points: Vec<i64> = settings.slice_point.iter().map(|&point| point.into()).collect();
    let bounds = [&[0], &points[..], &[whole.size]].concat();
    if points.len() + 1 != tops || !bounds.is_sorted_by(|left, right| left < right) {
        bail!(BadModel, "`slice_point` {points:?} does not cut a size of {} into {tops} tops", whole.size);
    }
    let part = |bounds: &[i64]| {
        let (end, extent) = match bounds[1] - bounds[0] {
            size if bounds[1] == whole.size => (i64::MAX, Extent::derived(size, [whole])),
            size => (bounds[1], Extent::fixed(size)),
        };
        let name = b.op_with_lists("Slice", &x.name, &[&bounds[..1], &[end], &[axis as i64]]);
        Value { name, dims: resized(x, axis, extent) }
    };
    Ok(bounds.windows(2).map(part).collect())
}

pub fn flatten(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.flatten_param.unwrap_or_default();
    let (first, last) = (x.axis(settings.axis())?, x.axis(settings.end_axis())?);
    if first > last {
        bail!(BadModel, "`axis` {first} comes after `end_axis` {last}");
    }
    let dims = [&x.dims[..first], &[Extent::product(&x.dims[first..=last])], &x.dims[last + 1..]].concat();
    if (first, last) == (1, x.rank() - 1) {
        return Ok(Value { name: b.op("Flatten", &[&x.name], []), dims });
    }
    b.reshape(x, dims)
}

pub fn reshape(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.reshape_param.clone().unwrap_or_default();
    let (rank, axis, count) = (x.rank() as i64, i64::from(settings.axis()), i64::from(settings.num_axes()));
    let start = if axis < 0 { rank + axis + 1 } else { axis };
    let end = if count == -1 { rank } else { start + count };
    let wanted = settings.shape.unwrap_or_default().dim;
    let misfit = || {
        let shape = sizes(&x.dims);
        error!(BadModel, "the shape {wanted:?} from axis {axis} does not fit its bottom's {shape:?}")
    };
    if !(0 <= start && start <= end && end <= rank) {
        return Err(misfit());
    }
    let (start, end) = (start as usize, end as usize);

    let mut dims = x.dims[..start].to_vec();
    let mut inferred = None;
    for &size in &wanted {
        dims.push(match size {
            0 => x.dims.get(dims.len()).ok_or_else(misfit)?.clone(),
            -1 if inferred.replace(dims.len()).is_none() => Extent::fixed(1),
            1.. => Extent::fixed(size),
            _ => return Err(misfit()),
        });
    }
    dims.extend_from_slice(&x.dims[end..]);
    let total = Extent::product(&x.dims).size;
    let given = element_count(&sizes(&dims)).map_err(|_| misfit())? as i64;
    if total % given != 0 || (inferred.is_none() && total != given) {
        return Err(misfit());
    }

    // Each free axis that the new shape does not copy must be absorbed by another axis, or be fixed.
    let mut loose = x.dims.clone();
    for copy in &dims {
        if let Some(at) = loose.iter().position(|extent| extent.always_equals(copy)) {
            loose.remove(at);
        }
    }
    loose.retain(Extent::is_free);
    match (inferred, &loose[..]) {
        // A -1 that stands for the batch must not also absorb a change of height or width.
        (Some(0), [batch, others @ ..]) if batch.always_equals(&x.dims[0]) && total / given == batch.size => {
            b.fixed(others)?;
            dims[0] = batch.clone();
        }
        (Some(at), _) => dims[at] = Extent::quotient(&loose, total / given),
        // A Reshape whose first size is the declared batch size is taken to mean any batch size.
        (None, [batch])
            if batch.always_equals(&x.dims[0])
                && dims.first().is_some_and(|first| first.size == batch.size) =>
        {
            dims[0] = batch.clone();
        }
        (None, _) => drop(b.fixed(&loose)?),
    }
    b.reshape(x, dims)
}

pub fn crop(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value]) -> Result<Value> {
    let settings = layer.crop_param.clone().unwrap_or_default();
    let [x, model] = bottoms else { bail!(BadModel, "it needs a second bottom, whose shape it crops to") };
    let axis = x.axis(settings.axis())?;
    let offsets: Vec<i64> = match settings.offset[..] {
        [] => vec![0; x.rank() - axis],
        [offset] => vec![offset.into(); x.rank() - axis],
        _ => settings.offset.iter().map(|&offset| offset.into()).collect(),
    };
    let (from, to) = (sizes(&x.dims), sizes(&model.dims));
    let fits = |(at, offset): (usize, &i64)| offset + to[axis + at] <= from[axis + at];
    if from.len() != to.len() || offsets.len() != x.rank() - axis || !offsets.iter().enumerate().all(fits) {
        bail!(BadModel, "it cannot crop {from:?} to {to:?} from axis {axis}, at the offsets {offsets:?}");
    }
    // The runtime folds this to a constant where the shape is fixed.
    let lengths = b.op("Shape", &[&model.name], [Attribute::integer("start", axis as i64)]);
    let (starts, axes) = (b.integers(&offsets), b.integers(&axis_list(axis..x.rank())));
    let ends = b.op("Add", &[&starts, &lengths], []);
    let sliced = b.op("Slice", &[&x.name, &starts, &ends, &axes], []);
    // ONNX's Slice silently clamps a crop that does not fit. These nodes make that an error at run time, for
    // inputs whose sizes differ from the declared ones.
    let kept = b.op("Shape", &[&x.name], [Attribute::integer("end", axis as i64)]);
    let shape = b.op("Concat", &[&kept, &lengths], [Attribute::integer("axis", 0)]);
    let name = b.op("Reshape", &[&sliced, &shape], []);
    Ok(Value { name, dims: [&x.dims[..axis], &model.dims[axis..]].concat() })
}

pub fn permute(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let listed = layer.permute_param.clone().unwrap_or_default().order;
    let mut order = listed.iter().map(|&axis| x.axis(axis)).collect::<Result<Vec<_>>>()?;
    // The axes that are not listed follow in their own order.
    let others: Vec<usize> = (0..x.rank()).filter(|axis| !order.contains(axis)).collect();
    order.extend(others);
    if order.len() != x.rank() {
        bail!(BadModel, "`order` {listed:?} names an axis twice");
    }
    let name = b.transpose(&x.name, &order.iter().map(|&axis| axis as i64).collect::<Vec<_>>());
    Ok(Value { name, dims: order.iter().map(|&axis| x.dims[axis].clone()).collect() })
}

/// Deals the channels out like cards: the first of each group, then the second of each, and so on.
pub fn shuffle_channel(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let groups = positive("group", layer.shuffle_channel_param.unwrap_or_default().group())?;
    x.axis(1)?;
    let channels = bounded_count(&b.fixed(&x.dims[1..2])?)? as i64;
    if channels % groups != 0 {
        bail!(BadModel, "{channels} channels do not split into {groups} groups");
    }
    let order: Vec<i64> = (0..channels).map(|at| at % groups * (channels / groups) + at / groups).collect();
    Ok(x.like(b.pick(&x.name, 1, &order)))
}

pub fn tile(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.tile_param.unwrap_or_default();
    let axis = x.axis(settings.axis())?;
    let mut repeats = vec![1; x.rank()];
    repeats[axis] = positive("tiles", settings.tiles())?;
    let extent = Extent::quotient(&x.dims[axis..=axis], x.dims[axis].size * repeats[axis]);
    Ok(Value { name: b.op_with_lists("Tile", &x.name, &[&repeats]), dims: resized(x, axis, extent) })
}

pub fn reduction(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.reduction_param.unwrap_or_default();
    let axis = x.axis(settings.axis())?;
    let axes = axis_list(axis..x.rank());
    let dropped = Attribute::integer("keepdims", 0);
    let operator = match settings.operation() {
        Operation::Sum => "ReduceSum",
        Operation::Asum => "ReduceL1",
        Operation::Sumsq => "ReduceSumSquare",
        Operation::Mean => "ReduceMean",
    };
    // In this operator set, only ReduceSum takes its axes as an input.
    let reduced = if settings.operation() == Operation::Sum {
        let axes = b.integers(&axes);
        b.op(operator, &[&x.name, &axes], [dropped])
    } else {
        b.op(operator, &[&x.name], [dropped, Attribute::integers("axes", &axes)])
    };
    Ok(Value { name: b.affine(&reduced, settings.coeff(), 0.0), dims: x.dims[..axis].to_vec() })
}

pub fn arg_max(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.argmax_param.unwrap_or_default();
    let count = positive("top_k", settings.top_k())?;
    if let Some(axis) = settings.axis {
        let axis = x.axis(axis)?;
        let name = largest(b, x, axis, count, settings.out_max_val())?;
        return Ok(Value { name, dims: resized(x, axis, Extent::fixed(count)) });
    }
    // Without an axis, each row gives its positions and then perhaps its values, along axis 1.
    let rows = &x.dims[x.axis(0)?];
    let flat = Value {
        name: b.op("Flatten", &[&x.name], []),
        dims: vec![rows.clone(), Extent::product(&x.dims[1..])],
    };
    let mut name = largest(b, &flat, 1, count, false)?;
    if settings.out_max_val() {
        let values = largest(b, &flat, 1, count, true)?;
        name = b.op("Concat", &[&name, &values], [on_axis(1)]);
    }
    let mut dims =
        vec![rows.clone(), Extent::fixed(1 + i64::from(settings.out_max_val())), Extent::fixed(count)];
    dims.resize(x.rank().max(3), Extent::fixed(1));
    b.reshape(&flat.like(name), dims)
}

/// The `count` largest values along an axis, or their positions. Caffe breaks ties in favour of the later
/// position.
fn largest(b: &mut Builder<'_>, x: &Value, axis: usize, count: i64, wants_values: bool) -> Result<String> {
    let at = axis as i64;
    if count > x.dims[axis].size {
        bail!(BadModel, "`top_k` is {count}, but there are only {} values", x.dims[axis].size);
    }
    let positions = match (count, wants_values) {
        (1, true) => return Ok(b.op("ReduceMax", &[&x.name], [Attribute::integers("axes", &[at])])),
        (1, false) => b.op("ArgMax", &[&x.name], [on_axis(axis), Attribute::integer("select_last_index", 1)]),
        _ => {
            let reversed = b.op_with_lists("Slice", &x.name, &[&[-1], &[i64::MIN], &[at], &[-1]]);
            let count = b.integers(&[count]);
            let values = b.op("TopK", &[&reversed, &count], [on_axis(axis)]);
            let from_end = b.extra_output();
            if wants_values {
                return Ok(values);
            }
            let size = b.op(
                "Shape",
                &[&x.name],
                [Attribute::integer("start", at), Attribute::integer("end", at + 1)],
            );
            let last = b.op_with_lists("Sub", &size, &[&[1]]);
            b.op("Sub", &[&last, &from_end], [])
        }
    };
    Ok(b.cast(&positions, DType::Float32))
}
