//! Operators that only make constants or move elements. None of them adds a step.

use super::builder::Builder;
use super::value::{Batch, Cell, Value, count, resolve};
use super::{Operation, Translate};
use crate::DType;
use crate::error::{Result, bail};
use crate::format::onnx::Elements;
use crate::format::onnx::proto::Tensor;

pub(super) fn operator(name: &str) -> Option<Translate> {
    Some(match name {
        "Identity" => |_, op| op.x().cloned(),
        "Dropout" => {
            |_, op| match op.optional(2).map(|training| training.known::<i64>("mode")).transpose()? {
                Some(training) if training != [0] => bail!(Unsupported, "it is in training mode"),
                _ => op.x().cloned(),
            }
        }
        // The stage that follows the engine makes the maps.
        "ai.onnx.ml.ZipMap" => |_, op| {
            let labels =
                op.node.integers("classlabels_int64s").len() + op.node.texts("classlabels_strings").len();
            op.typed(DType::Float32)?.reshaped(vec![1, labels], Some(0)).and(op.x()?.matrix_width())?;
            op.x().cloned()
        },
        "Constant" => constant,
        "ConstantOfShape" => constant_of_shape,
        "Shape" => shape,
        "Reshape" => reshape,
        "Flatten" => flatten,
        "Squeeze" => squeeze,
        "Unsqueeze" => unsqueeze,
        "Transpose" => transpose,
        "Concat" => |b, op| b.concat(&op.all_inputs()?, op.node.integer("axis").unwrap_or(0)),
        "Slice" => slice,
        "Gather" => |b, op| gather(b, op.x()?, op.input(1)?, op.node.integer("axis").unwrap_or(0)),
        "ai.onnx.ml.ArrayFeatureExtractor" => extract_features,
        "ai.onnx.ml.FeatureVectorizer" => vectorize_features,
        _ => return None,
    })
}

impl Builder {
    pub fn tensor(&mut self, tensor: &Tensor) -> Result<Value> {
        let dims: Vec<usize> = tensor.dims.iter().map(|&size| size as usize).collect();
        count(&dims)?;
        let list = match tensor.elements()? {
            (DType::Uint8, _) => bail!(Unsupported, "it computes in uint8"),
            (dtype, Elements::Floats(values)) => Value::list(dtype, values.into_iter().map(Cell::Float)),
            (dtype, Elements::Integers(values)) => Value::list(dtype, values.into_iter().map(Cell::Integer)),
            (_, Elements::Texts(texts)) => self.texts(&texts),
        };
        Ok(Value { dims, ..list })
    }

    pub fn concat(&mut self, parts: &[&Value], axis: i64) -> Result<Value> {
        let Some(&first) = parts.first() else { bail!(Unsupported, "it has no input") };
        let axis = first.axis(axis)?;
        let others =
            |part: &Value| (part.dtype, part.batch.map(|batch| batch.axis), without(&part.dims, axis));
        if parts.iter().any(|part| part.dims.len() != first.dims.len() || others(part) != others(first)) {
            bail!(Unsupported, "its inputs do not fit together");
        }
        let inputs: Vec<usize> = parts.iter().filter_map(|part| part.batch?.input).collect();
        inputs.windows(2).for_each(|pair| self.tie_rows(pair[0], pair[1]));
        let mut dims = first.dims.clone();
        dims[axis] = parts.iter().map(|part| part.dims[axis]).sum();
        let (mut cells, outer) = (Vec::with_capacity(count(&dims)?), dims[..axis].iter().product::<usize>());
        for line in 0..outer {
            for part in parts {
                let length = part.cells.len() / outer;
                cells.extend_from_slice(&part.cells[line * length..][..length]);
            }
        }
        let batch = first.batch.map(|batch| Batch { input: inputs.first().copied(), ..batch });
        Ok(Value { dtype: first.dtype, dims, batch, cells: cells.into() })
    }
}

fn without(dims: &[usize], axis: usize) -> Vec<usize> {
    dims.iter().enumerate().filter(|(at, _)| *at != axis).map(|(_, &size)| size).collect()
}

fn constant(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let [attribute] = &op.node.attributes[..] else { bail!(Unsupported, "it has no single value") };
    let integers =
        |values: &[i64]| Value::list(DType::Int64, values.iter().map(|&value| Cell::Integer(value)));
    match (&attribute.name[..], &attribute.tensor) {
        (b"value", Some(tensor)) => builder.tensor(tensor),
        (b"value_float", _) => Value::floats(DType::Float32, &[attribute.float()]).reshaped(Vec::new(), None),
        (b"value_floats", _) => Ok(Value::floats(DType::Float32, &attribute.floats)),
        (b"value_int", _) => integers(&[attribute.int()]).reshaped(Vec::new(), None),
        (b"value_ints", _) => Ok(integers(&attribute.ints)),
        _ => bail!(Unsupported, "its value is of an unusual kind"),
    }
}

fn shape(_: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (x, rank) = (op.x()?, op.x()?.dims.len() as i64);
    let bound = |name, default| op.node.integer(name).map_or(default, |at| clamped(at, rank));
    let size = |axis: i64| match x.batch {
        Some(batch) if batch.axis == axis as usize => Cell::RowCount,
        _ => Cell::Integer(x.dims[axis as usize] as i64),
    };
    Ok(Value::list(DType::Int64, (bound("start", 0)..bound("end", rank)).map(size)))
}

/// A bound of a slice, which may count from the end or lie beyond it.
fn clamped(bound: i64, size: i64) -> i64 {
    if bound < 0 { bound.saturating_add(size).max(0) } else { bound.min(size) }
}

/// The sizes in a shape, with `None` for the number of rows.
fn sizes(shape: &Value) -> Result<Vec<Option<i64>>> {
    let size = |cell: &Cell| match *cell {
        Cell::Integer(size) => Ok(Some(size)),
        Cell::RowCount => Ok(None),
        _ => bail!(Unsupported, "its shape depends on the data"),
    };
    shape.cells.iter().map(size).collect()
}

fn constant_of_shape(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let fill = match op.node.attribute("value").and_then(|value| value.tensor.as_ref()) {
        Some(tensor) => builder.tensor(tensor)?.reshaped(Vec::new(), None)?,
        None => Value::floats(DType::Float32, &[0.0]).reshaped(Vec::new(), None)?,
    };
    let sizes = sizes(op.x()?)?;
    let dims: Vec<usize> = sizes.iter().map(|size| size.unwrap_or(1) as usize).collect();
    let mut batches =
        (0..sizes.len()).filter(|&axis| sizes[axis].is_none()).map(|axis| Batch { axis, input: None });
    match (batches.next(), batches.next()) {
        (batch, None) => Ok(Value { cells: fill.broadcast(&dims)?, dtype: fill.dtype, dims, batch }),
        _ => bail!(Unsupported, "it works across rows"),
    }
}

fn reshape(_: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (x, mut sizes) = (op.x()?, sizes(op.input(1)?)?);
    let own_batch = x.batch.map(|batch| batch.axis);
    if op.node.integer("allowzero").unwrap_or(0) == 0 {
        for (axis, size) in sizes.iter_mut().enumerate().filter(|(_, size)| **size == Some(0)) {
            *size = (own_batch != Some(axis)).then(|| x.dims.get(axis).map_or(0, |&size| size as i64));
        }
    }
    let find = |size: Option<i64>| sizes.iter().position(|other| *other == size);
    // A graph for a fixed number of rows may have that number in its shapes.
    let fixed = op.fixed_rows.filter(|_| own_batch.is_some()).and_then(|rows| find(Some(rows)));
    let (inferred, batch_axis) = (find(Some(-1)), find(None).or(fixed).or(own_batch.and(find(Some(-1)))));
    let size = |(axis, size): (usize, &Option<i64>)| match size {
        _ if Some(axis) == batch_axis || Some(axis) == inferred => 1,
        // The count of cells refuses a second free size.
        size => size.unwrap_or(-1) as usize,
    };
    let mut dims: Vec<usize> = sizes.iter().enumerate().map(size).collect();
    if let Some(axis) = inferred.filter(|&axis| Some(axis) != batch_axis) {
        dims[axis] = x.cells.len() / count(&dims)?.max(1);
    }
    x.reshaped(dims, batch_axis)
}

fn flatten(_: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (x, axis) = (op.x()?, op.node.integer("axis").unwrap_or(1));
    let (outer, inner) = x.dims.split_at(clamped(axis, x.dims.len() as i64) as usize);
    let dims = vec![outer.iter().product(), inner.iter().product()];
    let batch_axis = x.batch.map(|batch| usize::from(batch.axis >= outer.len()));
    if batch_axis.is_some_and(|axis| dims[axis] != 1) {
        bail!(Unsupported, "it joins the rows with another axis");
    }
    x.reshaped(dims, batch_axis)
}

fn squeeze(_: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    // Without axes, the result's rank would depend on whether there is one row.
    let Some(axes) = op.axes(1)? else { bail!(Unsupported, "it names no axes") };
    let mut axes = axes.into_iter().map(|axis| op.x()?.axis(axis)).collect::<Result<Vec<_>>>()?;
    axes.sort_unstable();
    axes.dedup();
    axes.into_iter().rev().try_fold(op.x()?.clone(), |x, axis| x.with_axes(axis..axis + 1, &[]))
}

fn unsqueeze(_: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (x, axes) = (op.x()?, op.axes(1)?.unwrap_or_default());
    let mut axes =
        axes.iter().map(|&axis| resolve(axis, x.dims.len() + axes.len())).collect::<Result<Vec<_>>>()?;
    axes.sort_unstable();
    if !axes.is_sorted_by(|a, b| a < b) {
        bail!(Unsupported, "it names an axis twice");
    }
    axes.into_iter().try_fold(x.clone(), |x, axis| x.with_axes(axis..axis, &[1]))
}

fn transpose(_: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (x, rank) = (op.x()?, op.x()?.dims.len());
    let order: Vec<usize> = match op.node.integers("perm") {
        [] => (0..rank).rev().collect(),
        order => order.iter().map(|&axis| axis as usize).collect(),
    };
    if order.len() != rank || !(0..rank).all(|axis| order.contains(&axis)) {
        bail!(Unsupported, "its order is no permutation");
    }
    x.transposed(&order)
}

fn slice(_: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let list = |at: usize, name: &str| match op.optional(at) {
        Some(value) => value.known::<i64>("bounds"),
        None => Ok(op.node.integers(name).to_vec()),
    };
    let (starts, ends, axes, steps) =
        (list(1, "starts")?, list(2, "ends")?, list(3, "axes")?, list(4, "steps")?);
    starts.iter().zip(ends).enumerate().try_fold(op.x()?.clone(), |x, (at, (&start, end))| {
        let (axis, step) = (axes.get(at).copied().unwrap_or(at as i64), steps.get(at).copied().unwrap_or(1));
        if (start, step) == (0, 1) && end >= i32::MAX.into() {
            return Ok(x);
        }
        let (axis, Ok(step @ 1..)) = (x.axis(axis)?, usize::try_from(step)) else {
            bail!(Unsupported, "it steps backwards")
        };
        let bound = |bound: i64| clamped(bound, x.dims[axis] as i64) as usize;
        x.selected(axis, &(bound(start)..bound(end)).step_by(step).collect::<Vec<_>>())
    })
}

/// The Split operator, which alone has any number of outputs.
pub(super) fn split(op: &Operation<'_>) -> Result<Vec<Value>> {
    let (x, parts) = (op.x()?, op.node.outputs.len().max(1));
    let axis = x.axis(op.node.integer("axis").unwrap_or(0))?;
    let (size, mut end) = (x.dims[axis], 0_usize);
    let sizes: Vec<usize> = match (op.optional(1), op.node.integers("split")) {
        (Some(sizes), _) => sizes.known::<i64>("sizes")?.into_iter().map(|size| size as usize).collect(),
        (None, []) => (0..parts)
            .map(|at| size.saturating_sub(at * size.div_ceil(parts)).min(size.div_ceil(parts)))
            .collect(),
        (None, sizes) => sizes.iter().map(|&size| size as usize).collect(),
    };
    if sizes.iter().try_fold(0_usize, |sum, &size| sum.checked_add(size)) != Some(size) {
        bail!(Unsupported, "its sizes do not add up");
    }
    let part = |size: usize| {
        end += size;
        x.selected(axis, &(end - size..end).collect::<Vec<_>>())
    };
    sizes.into_iter().map(part).collect()
}

fn gather(builder: &mut Builder, x: &Value, indices: &Value, axis: i64) -> Result<Value> {
    let axis = x.axis(axis)?;
    if indices.batch.is_some() && x.dims.len() == 1 {
        return builder.take(x, indices, true);
    }
    let positions = indices.known::<i64>("indices")?.into_iter().map(|index| resolve(index, x.dims[axis]));
    x.selected(axis, &positions.collect::<Result<Vec<_>>>()?)?.with_axes(axis..axis + 1, &indices.dims)
}

/// Gathers on the last axis with flattened indices, and makes a list into one line of a matrix.
fn extract_features(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (x, indices) = (op.x()?, op.input(1)?);
    if indices.batch.is_some() && x.dims.len() == 1 && indices.cells.len() == 1 {
        return builder.take(x, indices, false)?.reshaped(vec![1, 1], Some(1));
    }
    if indices.known::<i64>("indices")?.iter().any(|&index| index < 0) {
        bail!(Unsupported, "an index is negative");
    }
    let result = gather(builder, x, &indices.reshaped(vec![indices.cells.len()], None)?, -1)?;
    if x.dims.len() == 1 { result.with_axes(0..0, &[1]) } else { Ok(result) }
}

fn vectorize_features(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (inputs, widths) = (op.all_inputs()?, op.node.integers("inputdimensions"));
    if inputs
        .iter()
        .map(|x| x.matrix_width().ok().map(|width| width as i64))
        .ne(widths.iter().copied().map(Some))
    {
        bail!(Unsupported, "it pads or cuts its inputs");
    }
    let parts = inputs.into_iter().map(|x| builder.cast(x, DType::Float32)).collect::<Result<Vec<_>>>()?;
    builder.concat(&parts.iter().collect::<Vec<_>>(), 1)
}
