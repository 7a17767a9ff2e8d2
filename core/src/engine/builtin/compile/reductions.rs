//! Operators that combine the elements of a row: sums, extremes, softmax and normalising.

use super::arithmetic::Arithmetic::{self, Add, Divide, Max, Min, Multiply, Subtract};
use super::arithmetic::{greater, lesser};
use super::builder::{Builder, Form, with_real, with_stored};
use super::value::Value;
use super::{Operation, Translate};
use crate::DType;
use crate::engine::builtin::block::{Slot, Stored, Temporary};
use crate::error::{Result, bail};

pub(super) fn operator(name: &str) -> Option<Translate> {
    Some(match name {
        "ReduceSum" => |b, op| reduction(b, op, |b, x, axes| b.reduce(Add, x, axes)),
        "ReduceProd" => |b, op| reduction(b, op, |b, x, axes| b.reduce(Multiply, x, axes)),
        "ReduceMin" => |b, op| reduction(b, op, |b, x, axes| b.reduce(Min, x, axes)),
        "ReduceMax" => |b, op| reduction(b, op, |b, x, axes| b.reduce(Max, x, axes)),
        "ReduceMean" => |b, op| reduction(b, op, mean),
        "ReduceSumSquare" => |b, op| reduction(b, op, sum_of_squares),
        "ReduceL1" => |b, op| reduction(b, op, l1_norm),
        "ReduceL2" => |b, op| reduction(b, op, l2_norm),
        "ReduceLogSumExp" => |b, op| reduction(b, op, log_sum_exp),
        "ArgMax" => |b, op| arg_extreme(b, op, true),
        "ArgMin" => |b, op| arg_extreme(b, op, false),
        "Softmax" => |b, op| b.softmax(op.x()?, &softmax_axes(op)?),
        "LogSoftmax" => |b, op| {
            let (x, axes) = (op.x()?, softmax_axes(op)?);
            let (shifted, _) = b.minus_max(x, &axes)?;
            let logarithm = log_of_sum_of_exp(b, &shifted, &axes)?;
            b.arithmetic(Subtract, &shifted, &logarithm)
        },
        "LayerNormalization" => layer_normalization,
        "ai.onnx.ml.Normalizer" => normalizer,
        _ => return None,
    })
}

impl Builder {
    /// The value with `axes` first, and the form of a result that has size 1 on them.
    fn for_reduction(&mut self, x: &Value, axes: &[usize], dtype: DType) -> Result<(Slot, Form)> {
        let others = (0..x.dims.len()).filter(|axis| !axes.contains(axis));
        let ordered = x.transposed(&axes.iter().copied().chain(others).collect::<Vec<_>>())?;
        let mut form = x.form(dtype);
        axes.iter().for_each(|&axis| form.dims[axis] = 1);
        Ok((self.slot(&ordered)?, form))
    }

    /// Combines the elements along `axes`, which keep size 1.
    fn reduce(&mut self, operation: Arithmetic, x: &Value, axes: &[usize]) -> Result<Value> {
        let (input, form) = self.for_reduction(x, axes, x.dtype)?;
        with_real!(x.dtype, T => match operation {
            Multiply => self.fold_parts(input, form, |a: T, b| a * b),
            Min => self.fold_parts(input, form, lesser::<T>),
            Max => self.fold_parts(input, form, greater::<T>),
            _ => self.fold_parts(input, form, |a: T, b| a + b),
        })
    }

    fn fold_parts<T: Stored>(
        &mut self,
        input: Slot,
        form: Form,
        function: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<Value> {
        self.emit(form, move |block, results: &mut [T]| {
            let (first, rest) = block.read::<T>(input).split_at(results.len());
            if let [result] = results {
                return *result = rest.iter().fold(first[0], |result, &value| function(result, value));
            }
            results.copy_from_slice(first);
            for part in rest.chunks_exact(results.len()) {
                results.iter_mut().zip(part).for_each(|(result, &value)| *result = function(*result, value));
            }
        })
    }

    /// The position of the first greatest element along an axis, which keeps size 1.
    pub fn arg_max(&mut self, x: &Value, axis: usize) -> Result<Value> {
        with_stored!(x.dtype, T => self.arg_best(x, axis, |value: T, best| value > best))
    }

    fn arg_best<T: Stored>(
        &mut self,
        x: &Value,
        axis: usize,
        is_better: impl Fn(T, T) -> bool + Send + Sync + 'static,
    ) -> Result<Value> {
        let (input, form) = self.for_reduction(x, &[axis], DType::Int64)?;
        let temporary = Temporary { per_lane: input.width / x.dims[axis] * size_of::<i64>(), per_block: 0 };
        self.emit_with_temporary(form, temporary, move |block, memory: &mut [i64]| {
            let (positions, best) = memory.split_at_mut(memory.len() / 2);
            let (first, rest) = block.read::<T>(input).split_at(positions.len());
            let update = |position: &mut i64, best: &mut T, at: i64, value: T| {
                (*position, *best) =
                    std::hint::select_unpredictable(is_better(value, *best), (at, value), (*position, *best));
            };
            if let [position] = positions {
                let (mut found, mut best) = (0, first[0]);
                (1..).zip(rest).for_each(|(at, &value)| update(&mut found, &mut best, at, value));
                return *position = found;
            }
            let best = &mut bytemuck::cast_slice_mut(best)[..first.len()];
            best.copy_from_slice(first);
            positions.fill(0);
            for (at, part) in (1..).zip(rest.chunks_exact(first.len())) {
                for ((position, best), &value) in positions.iter_mut().zip(&mut *best).zip(part) {
                    update(position, best, at, value);
                }
            }
        })
    }

    /// The value less its maximum along `axes`, and that maximum.
    pub fn minus_max(&mut self, x: &Value, axes: &[usize]) -> Result<(Value, Value)> {
        let max = self.reduce(Max, x, axes)?;
        Ok((self.arithmetic(Subtract, x, &max)?, max))
    }

    /// The value divided by its sum along `axes`.
    pub fn shares(&mut self, x: &Value, axes: &[usize]) -> Result<Value> {
        let sum = self.reduce(Add, x, axes)?;
        self.arithmetic(Divide, x, &sum)
    }

    pub fn softmax(&mut self, x: &Value, axes: &[usize]) -> Result<Value> {
        let (shifted, _) = self.minus_max(x, axes)?;
        let powers = self.exp(&shifted)?;
        self.shares(&powers, axes)
    }
}

type Reduce = fn(&mut Builder, &Value, &[usize]) -> Result<Value>;

fn reduction(builder: &mut Builder, op: &Operation<'_>, reduce: Reduce) -> Result<Value> {
    let x = op.x()?;
    let axes = match op.axes(1)? {
        Some(axes) if !axes.is_empty() => axes,
        _ if op.node.integer("noop_with_empty_axes") == Some(1) => bail!(Unsupported, "it names no axes"),
        _ => (0..x.dims.len() as i64).collect(),
    };
    let mut axes = axes.into_iter().map(|axis| x.axis(axis)).collect::<Result<Vec<_>>>()?;
    axes.sort_unstable();
    axes.dedup();
    drop_axes(op, reduce(builder, x, &axes)?, &axes)
}

/// Removes the reduced `axes`, which are sorted, unless the operator keeps them.
fn drop_axes(op: &Operation<'_>, result: Value, axes: &[usize]) -> Result<Value> {
    let dropped = if op.node.integer("keepdims") == Some(0) { axes } else { &[] };
    dropped.iter().rev().try_fold(result, |result, &axis| result.with_axes(axis..axis + 1, &[]))
}

fn mean(builder: &mut Builder, x: &Value, axes: &[usize]) -> Result<Value> {
    let sum = builder.reduce(Add, x, axes)?;
    builder.arithmetic(Divide, &sum, &x.scalar((x.cells.len() / sum.cells.len()) as f64))
}

fn sum_of_squares(builder: &mut Builder, x: &Value, axes: &[usize]) -> Result<Value> {
    let squares = builder.arithmetic(Multiply, x, x)?;
    builder.reduce(Add, &squares, axes)
}

fn l1_norm(builder: &mut Builder, x: &Value, axes: &[usize]) -> Result<Value> {
    let magnitudes = builder.abs(x)?;
    builder.reduce(Add, &magnitudes, axes)
}

fn l2_norm(builder: &mut Builder, x: &Value, axes: &[usize]) -> Result<Value> {
    let sum = sum_of_squares(builder, x, axes)?;
    builder.sqrt(&sum)
}

fn log_of_sum_of_exp(builder: &mut Builder, x: &Value, axes: &[usize]) -> Result<Value> {
    let powers = builder.exp(x)?;
    let sum = builder.reduce(Add, &powers, axes)?;
    builder.ln(&sum)
}

fn log_sum_exp(builder: &mut Builder, x: &Value, axes: &[usize]) -> Result<Value> {
    let max = builder.reduce(Max, x, axes)?;
    // Subtracting an infinite maximum would give NaN.
    let max = with_real!(x.dtype, T => builder.unary(&max, x.dtype, |max: T| if max.is_finite() { max } else { 0.0 }))?;
    let shifted = builder.arithmetic(Subtract, x, &max)?;
    let logarithm = log_of_sum_of_exp(builder, &shifted, axes)?;
    builder.arithmetic(Add, &logarithm, &max)
}

fn arg_extreme(builder: &mut Builder, op: &Operation<'_>, is_max: bool) -> Result<Value> {
    let (x, takes_last) = (op.x()?, op.node.integer("select_last_index") == Some(1));
    let axis = x.axis(op.node.integer("axis").unwrap_or(0))?;
    let positions = with_stored!(x.dtype, T => match (is_max, takes_last) {
        _ if x.dtype == DType::String => bail!(Unsupported, "it compares strings with each other"),
        (true, false) => builder.arg_max(x, axis),
        (true, true) => builder.arg_best(x, axis, |value: T, best| value >= best),
        (false, false) => builder.arg_best(x, axis, |value: T, best| value < best),
        (false, true) => builder.arg_best(x, axis, |value: T, best| value <= best),
    })?;
    drop_axes(op, positions, &[axis])
}

/// The axes from `axis` to the last.
fn axes_from(x: &Value, axis: i64) -> Result<Vec<usize>> {
    (x.axis(axis)?..x.dims.len()).map(|axis| x.axis(axis as i64)).collect()
}

fn softmax_axes(op: &Operation<'_>) -> Result<Vec<usize>> {
    match op.node.integer("axis") {
        axis if op.opset < 13 => axes_from(op.x()?, axis.unwrap_or(1)),
        axis => Ok(vec![op.x()?.axis(axis.unwrap_or(-1))?]),
    }
}

fn layer_normalization(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let x = op.x()?;
    let axes = axes_from(x, op.node.integer("axis").unwrap_or(-1))?;
    let centre = mean(builder, x, &axes)?;
    let centred = builder.arithmetic(Subtract, x, &centre)?;
    let squares = builder.arithmetic(Multiply, &centred, &centred)?;
    let (variance, epsilon) = (mean(builder, &squares, &axes)?, op.float("epsilon", 1e-5));
    let factor = with_real!(x.dtype, T => {
        builder.unary(&variance, x.dtype, move |variance: T| 1.0 / (variance + T::from(epsilon)).sqrt())
    })?;
    let normalized = builder.arithmetic(Multiply, &centred, &factor)?;
    let scaled = builder.arithmetic(Multiply, &normalized, op.input(1)?)?;
    op.optional(2).map_or(Ok(scaled.clone()), |bias| builder.arithmetic(Add, &scaled, bias))
}

/// A row whose norm is zero stays as it is.
fn normalizer(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    op.x()?.matrix_width()?;
    let (x, divide) =
        (&builder.cast(op.x()?, DType::Float32)?, |x: f32, norm: f32| if norm == 0.0 { x } else { x / norm });
    let norm = match op.node.text("norm").unwrap_or(b"MAX") {
        b"MAX" => {
            // This maximum passes over NaN, and is never minus infinity.
            let floored = builder.unary(x, x.dtype, |x: f32| x.max(f32::MIN))?;
            builder.reduce(Max, &floored, &[1])?
        }
        b"L1" => l1_norm(builder, x, &[1])?,
        b"L2" => {
            // In this order of operations, the result is ONNX Runtime's to the last bit.
            let sum = sum_of_squares(builder, x, &[1])?;
            return builder.binary([x, &sum], x.dtype, |x: f32, sum: f32| {
                if sum == 0.0 { x } else { (x * x / sum).sqrt().copysign(x) }
            });
        }
        _ => bail!(Unsupported, "its norm is unknown"),
    };
    builder.binary([x, &norm], x.dtype, divide)
}
