//! Dense layers and linear models.

use super::arithmetic::Arithmetic::{Add, Multiply};
use super::builder::{Builder, with_real};
use super::scores::{self, Transform};
use super::value::{Cell, Value};
use super::{Operation, Translate};
use crate::DType;
use crate::engine::builtin::block::{Real, Temporary};
use crate::engine::builtin::kernels::Dense;
use crate::error::{Result, bail};

pub(super) fn operator(name: &str) -> Option<Translate> {
    Some(match name {
        "MatMul" => |b, op| match op.input(1)? {
            vector if vector.dims.len() == 1 => {
                dense(b, op.x()?, &vector.with_axes(1..1, &[1])?, None, false)?.reshaped(vec![1], Some(0))
            }
            matrix => fused(b, op, matrix, None),
        },
        "Gemm" => gemm,
        "ai.onnx.ml.LinearRegressor" => |b, op| {
            let targets = op.node.integer("targets").unwrap_or(1) as usize;
            let scores = linear_scores(b, op, op.typed(DType::Float32)?, targets)?;
            Transform::of(op)?.for_width(targets).apply(b, &scores)
        },
        _ => return None,
    })
}

/// `x` times `weights`, which are `[inputs, outputs]`, plus a bias of one line.
fn dense(
    builder: &mut Builder,
    x: &Value,
    weights: &Value,
    bias: Option<&Value>,
    has_relu: bool,
) -> Result<Value> {
    fn emit<T: Real>(
        builder: &mut Builder,
        x: &Value,
        weights: Vec<T>,
        bias: Vec<T>,
        floor: T,
    ) -> Result<Value> {
        let (input, kernels, mut form, outputs) =
            (builder.slot(x)?, builder.kernels, x.form(x.dtype), bias.len());
        let layer = Dense::new(input.width, |input, output| weights[input * outputs + output], bias, floor);
        let temporary = Temporary { per_lane: Dense::<T>::OVERRUN * size_of::<T>(), per_block: 0 };
        form.dims[1] = outputs;
        builder.emit_with_temporary(form, temporary, move |block, results| {
            layer.run(kernels, block.read(input), results, block.lanes, block.rows);
        })
    }
    let outputs = match weights.dims[..] {
        [inputs, outputs] if inputs == x.matrix_width()? && weights.dtype == x.dtype => outputs,
        _ => bail!(Unsupported, "its weights do not fit its input"),
    };
    let bias = Value::list(x.dtype, bias.unwrap_or(&x.scalar(0.0)).broadcast(&[1, outputs])?.iter().copied());
    builder.profile.products += weights.cells.len();
    builder.profile.has_model = true;
    with_real!(x.dtype, T => {
        let floor = if has_relu { 0.0 } else { T::NEG_INFINITY };
        emit::<T>(builder, x, weights.known("weights")?, bias.known("biases")?, floor)
    })
}

/// A dense layer, which also does the work of an Add and a Relu that follow it.
fn fused(builder: &mut Builder, op: &Operation<'_>, weights: &Value, bias: Option<Value>) -> Result<Value> {
    let outputs = weights.dims.last().copied().unwrap_or(0);
    let is_bias = |addend: &Value| addend.dtype == weights.dtype && addend.broadcast(&[1, outputs]).is_ok();
    let bias = bias.or_else(|| op.followers.absorb_addition(is_bias));
    dense(builder, op.x()?, weights, bias.as_ref(), op.followers.absorb("Relu"))
}

fn gemm(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (weights, is_set) = (op.input(1)?, |name| op.node.integer(name).is_some_and(|flag| flag != 0));
    if is_set("transA") || weights.dims.len() != 2 {
        bail!(Unsupported, "it works across rows");
    }
    let weights = if is_set("transB") { weights.transposed(&[1, 0])? } else { weights.clone() };
    let scaled = |value: &Value, name: &str| {
        let factor = f64::from(op.float(name, 1.0));
        let cells = value.known::<f64>("weights")?.into_iter().map(|weight| Cell::Float(weight * factor));
        Ok::<_, crate::Error>(Value { cells: cells.collect(), ..value.clone() })
    };
    let weights = scaled(&weights, "alpha")?;
    match op.optional(2).filter(|_| op.float("beta", 1.0) != 0.0) {
        Some(addend) if addend.batch.is_some() => {
            let product = dense(builder, op.x()?, &weights, None, false)?;
            let addend =
                builder.arithmetic(Multiply, addend, &addend.scalar(op.float("beta", 1.0).into()))?;
            builder.arithmetic(Add, &product, &addend)
        }
        bias => fused(builder, op, &weights, bias.map(|bias| scaled(bias, "beta")).transpose()?),
    }
}

fn linear_scores(builder: &mut Builder, op: &Operation<'_>, x: &Value, targets: usize) -> Result<Value> {
    let weights = Value::floats(x.dtype, op.node.floats("coefficients"));
    let weights = weights.reshaped(vec![targets, x.matrix_width()?], None)?.transposed(&[1, 0])?;
    let bias =
        Some(Value::floats(x.dtype, op.node.floats("intercepts"))).filter(|bias| bias.cells.len() == targets);
    dense(builder, x, &weights, bias.as_ref(), false)
}

/// LinearClassifier's label and scores.
pub(super) fn classifier(builder: &mut Builder, op: &Operation<'_>) -> Result<Vec<Value>> {
    let (x, transform) = (builder.cast(op.x()?, DType::Float32)?, Transform::of(op)?);
    let (labels, classes) =
        (scores::labels(builder, op, "classlabels_ints"), op.node.floats("intercepts").len());
    let raw = linear_scores(builder, op, &x, classes)?;
    let (positions, scores) = match (classes, labels.cells.len()) {
        (2.., count) if count == classes => (builder.arg_max(&raw, 1)?, transform.apply(builder, &raw)?),
        // One line of coefficients for two classes. Without the logistic, its score is taken for a probability.
        (1, 2) => (scores::is_above(builder, &raw, 0.0)?, transform.for_two_classes(builder, &raw, true)?),
        _ => bail!(Unsupported, "its labels do not fit its coefficients"),
    };
    Ok(vec![scores::label(builder, &labels, &positions)?, scores])
}
