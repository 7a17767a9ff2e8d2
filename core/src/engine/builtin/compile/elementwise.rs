//! Operators that work element by element: arithmetic, logic, activations and scaling.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::arithmetic::Arithmetic::{self, Add, Divide, Max, Min, Multiply, Subtract};
use super::arithmetic::Comparison;
use super::builder::{Builder, with_real};
use super::value::{Cell, Value};
use super::{Operation, Translate};
use crate::DType;
use crate::engine::builtin::kernels::math;
use crate::error::{Result, bail};

pub(super) fn operator(name: &str) -> Option<Translate> {
    Some(match name {
        "Add" | "Sum" => |b, op| fold(b, op, Add),
        "Sub" => |b, op| fold(b, op, Subtract),
        "Mul" => |b, op| fold(b, op, Multiply),
        "Div" => |b, op| fold(b, op, Divide),
        "Min" => |b, op| fold(b, op, Min),
        "Max" => |b, op| fold(b, op, Max),
        "Mean" => |b, op| {
            let sum = fold(b, op, Add)?;
            b.arithmetic(Divide, &sum, &sum.scalar(op.inputs.len() as f64))
        },
        "Pow" => power,
        "Clip" => clip,
        "Less" => |b, op| b.compare(Comparison::Less, op.x()?, op.input(1)?),
        "Greater" => |b, op| b.compare(Comparison::Less, op.input(1)?, op.x()?),
        "LessOrEqual" => |b, op| b.compare(Comparison::LessOrEqual, op.x()?, op.input(1)?),
        "GreaterOrEqual" => |b, op| b.compare(Comparison::LessOrEqual, op.input(1)?, op.x()?),
        "Equal" => |b, op| b.compare(Comparison::Equal, op.x()?, op.input(1)?),
        "And" => |b, op| b.binary([op.typed(DType::Bool)?, op.input(1)?], DType::Bool, |a: i64, b| a & b),
        "Or" => |b, op| b.binary([op.typed(DType::Bool)?, op.input(1)?], DType::Bool, |a: i64, b| a | b),
        "Xor" => |b, op| b.binary([op.typed(DType::Bool)?, op.input(1)?], DType::Bool, |a: i64, b| a ^ b),
        "Not" => |b, op| b.unary(op.typed(DType::Bool)?, DType::Bool, |x: i64| x ^ 1),
        "Where" => |b, op| b.choose(op.x()?, op.input(1)?, op.input(2)?),
        "IsNaN" => |b, op| is_nan(b, op.x()?),
        "Cast" => |b, op| match DType::from_code(op.node.integer("to").unwrap_or(0) as i32) {
            Ok(dtype) => b.cast(op.x()?, dtype),
            Err(_) => bail!(Unsupported, "it casts to an unknown dtype"),
        },
        "CastLike" => |b, op| b.cast(op.x()?, op.input(1)?.dtype),

        "Neg" => |b, op| b.negate(op.x()?),
        "Abs" => |b, op| b.abs(op.x()?),
        "Sqrt" => |b, op| b.sqrt(op.x()?),
        "Exp" => |b, op| b.exp(op.x()?),
        "Log" => |b, op| b.ln(op.x()?),
        "Reciprocal" => |b, op| b.arithmetic(Divide, &op.x()?.scalar(1.0), op.x()?),
        "Floor" => |b, op| with_real!(op.x()?.dtype, T => b.vectorized(op.x()?, T::floor)),
        "Ceil" => |b, op| with_real!(op.x()?.dtype, T => b.vectorized(op.x()?, T::ceil)),
        "Round" => |b, op| with_real!(op.x()?.dtype, T => b.vectorized(op.x()?, T::round_ties_even)),
        "Sign" => |b, op| {
            let x = op.x()?;
            with_real!(x.dtype, T => b.unary(x, x.dtype, |x: T| if x == 0.0 { 0.0 } else { x.signum() }))
        },

        "Relu" => |b, op| b.arithmetic(Max, op.x()?, &op.x()?.scalar(0.0)),
        "LeakyRelu" => |b, op| leaky_relu(b, op.x()?, &op.x()?.scalar(op.float("alpha", 0.01).into())),
        "PRelu" => |b, op| leaky_relu(b, op.x()?, op.input(1)?),
        "Sigmoid" => |b, op| b.sigmoid(op.x()?),
        "Tanh" => |b, op| match op.x()?.dtype {
            DType::Float64 => b.unary(op.x()?, DType::Float64, f64::tanh),
            _ => b.vectorized(op.typed(DType::Float32)?, math::tanh),
        },
        "Erf" => |b, op| b.vectorized(op.typed(DType::Float32)?, math::erf),
        "Gelu" => gelu,
        "Elu" => |b, op| elu(b, op, op.float("alpha", 1.0), 1.0),
        "Selu" => |b, op| elu(b, op, op.float("alpha", 1.673_263_2), op.float("gamma", 1.050_701)),
        "Softplus" => |b, op| softplus(b, op.typed(DType::Float32)?),
        "Softsign" => {
            |b, op| b.unary(op.typed(DType::Float32)?, DType::Float32, |x: f32| x / (1.0 + x.abs()))
        }
        "Mish" => |b, op| {
            let softplus = softplus(b, op.typed(DType::Float32)?)?;
            let gate = b.vectorized(&softplus, math::tanh)?;
            b.arithmetic(Multiply, op.x()?, &gate)
        },
        "HardSigmoid" => |b, op| hard_sigmoid(b, op, op.float("alpha", 0.2), op.float("beta", 0.5)),
        "HardSwish" => |b, op| {
            let gate = hard_sigmoid(b, op, 1.0 / 6.0, 0.5)?;
            b.arithmetic(Multiply, op.x()?, &gate)
        },

        "BatchNormalization" => batch_normalization,
        "ai.onnx.ml.Scaler" => scaler,
        "ai.onnx.ml.Imputer" => imputer,
        "ai.onnx.ml.Binarizer" => |b, op| {
            let (x, threshold) = (op.typed(DType::Float32)?, op.float("threshold", 1.0));
            let found = b.unary(x, DType::Int64, |x: f32| -i64::from(x.is_nan()))?;
            let (text, dims) = (b.texts(&["NaN"]), &x.dims);
            let text = Value { dims: dims.clone(), cells: text.broadcast(dims)?, ..text };
            b.require_found(&found, &text, "cannot be binarized")?;
            b.unary(x, x.dtype, move |x: f32| f32::from(x > threshold))
        },
        _ => return None,
    })
}

/// Combines all inputs from left to right.
fn fold(builder: &mut Builder, op: &Operation<'_>, operation: Arithmetic) -> Result<Value> {
    (1..op.inputs.len())
        .try_fold(op.x()?.clone(), |result, at| builder.arithmetic(operation, &result, op.input(at)?))
}

fn power(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (x, exponent) = (op.x()?, op.input(1)?);
    match exponent.constants::<f64>().as_deref() {
        Some([2.0]) if exponent.dims.len() <= x.dims.len() => builder.arithmetic(Multiply, x, x),
        _ => {
            builder.profile.slow_calls += x.cells.len();
            with_real!(x.dtype, T => builder.binary([x, exponent], x.dtype, T::powf))
        }
    }
}

fn clip(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let x = op.x()?;
    // An absent bound is the most extreme finite number.
    let extreme = if x.dtype == DType::Float32 { f32::MAX.into() } else { f64::MAX };
    let mut bounds = [(1, "min", Max, -extreme), (2, "max", Min, extreme)].into_iter();
    bounds.try_fold(x.clone(), |result, (at, name, operation, default)| {
        let from_attribute = || x.scalar(op.node.float(name).map_or(default, f64::from));
        let bound =
            op.optional(at).map_or_else(|| Ok(from_attribute()), |bound| bound.reshaped(Vec::new(), None))?;
        builder.arithmetic(operation, &result, &bound)
    })
}

fn is_nan(builder: &mut Builder, x: &Value) -> Result<Value> {
    with_real!(x.dtype, T => builder.unary(x, DType::Bool, |x: T| i64::from(x.is_nan())))
}

fn leaky_relu(builder: &mut Builder, x: &Value, slope: &Value) -> Result<Value> {
    with_real!(x.dtype, T => builder.binary([x, slope], x.dtype, |x: T, slope| if x < 0.0 { x * slope } else { x }))
}

fn elu(builder: &mut Builder, op: &Operation<'_>, alpha: f32, scale: f32) -> Result<Value> {
    builder.vectorized(
        op.typed(DType::Float32)?,
        #[inline(always)]
        move |x: f32| {
            let negative = alpha * (math::exp(x) - 1.0);
            scale * if x < 0.0 { negative } else { x }
        },
    )
}

fn gelu(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    #[inline(always)]
    fn exact(x: f32) -> f32 {
        0.5 * x * (1.0 + math::erf(x * FRAC_1_SQRT_2))
    }
    #[inline(always)]
    fn approximate(x: f32) -> f32 {
        0.5 * x * (1.0 + math::tanh(FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044_715 * x * x * x)))
    }
    match op.node.text("approximate") {
        Some(b"tanh") => builder.vectorized(op.typed(DType::Float32)?, approximate),
        _ => builder.vectorized(op.typed(DType::Float32)?, exact),
    }
}

fn softplus(builder: &mut Builder, x: &Value) -> Result<Value> {
    builder.profile.slow_calls += x.cells.len();
    builder.unary(x, x.dtype, |x: f32| x.max(0.0) + math::exp(-x.abs()).ln_1p())
}

fn hard_sigmoid(builder: &mut Builder, op: &Operation<'_>, alpha: f32, beta: f32) -> Result<Value> {
    builder.unary(op.typed(DType::Float32)?, DType::Float32, move |x: f32| (alpha * x + beta).clamp(0.0, 1.0))
}

fn batch_normalization(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (x, epsilon) = (op.x()?, f64::from(op.float("epsilon", 1e-5)));
    let width = x.matrix_width()?;
    let [scale, bias, mean, variance] = [1, 2, 3, 4].map(|at| op.input(at)?.known::<f64>("parameters"));
    let parameters @ [scale, bias, mean, variance] = &[scale?, bias?, mean?, variance?];
    if op.node.integer("training_mode") == Some(1) || parameters.iter().any(|list| list.len() != width) {
        bail!(Unsupported, "it is not one for inference on a matrix");
    }
    let factor = |at: usize| scale[at] / (variance[at] + epsilon).sqrt();
    let factors = Value::list(x.dtype, (0..width).map(|at| Cell::Float(factor(at))));
    let shifts = Value::list(x.dtype, (0..width).map(|at| Cell::Float(bias[at] - mean[at] * factor(at))));
    let scaled = builder.arithmetic(Multiply, x, &factors)?;
    builder.arithmetic(Add, &scaled, &shifts)
}

/// It subtracts and multiplies with a rounding each, as ONNX Runtime does, since a tree may split on the result.
fn scaler(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    op.x()?.matrix_width()?;
    let x = if op.x()?.is_float() { op.x()?.clone() } else { builder.cast(op.x()?, DType::Float32)? };
    let [offset, scale] = ["offset", "scale"].map(|name| Value::floats(x.dtype, op.node.floats(name)));
    let centred = builder.arithmetic(Subtract, &x, &offset)?;
    let scaled = builder.arithmetic(Multiply, &centred, &scale)?.reshaped(x.dims.clone(), Some(0))?;
    builder.cast(&scaled, DType::Float32)
}

fn imputer(builder: &mut Builder, op: &Operation<'_>) -> Result<Value> {
    let (x, node) = (op.x()?, op.node);
    let width = x.matrix_width()?;
    let fills = match x.dtype {
        DType::Float32 => Value::floats(x.dtype, node.floats("imputed_value_floats")),
        DType::Int64 => Value::list(
            x.dtype,
            node.integers("imputed_value_int64s").iter().map(|&fill| Cell::Integer(fill)),
        ),
        other => bail!(Unsupported, "it computes in {other}"),
    };
    if ![1, width].contains(&fills.cells.len()) {
        bail!(Unsupported, "it has {} values for {width} columns", fills.cells.len());
    }
    match (node.float("replaced_value_float"), node.integer("replaced_value_int64"), x.dtype) {
        (Some(missing), _, DType::Float32) => builder.binary([x, &fills], x.dtype, move |x: f32, fill| {
            if (x == missing) | (x.is_nan() & missing.is_nan()) { fill } else { x }
        }),
        (_, Some(missing), DType::Int64) => {
            builder.binary([x, &fills], x.dtype, move |x: i64, fill| if x == missing { fill } else { x })
        }
        _ => bail!(Unsupported, "it does not say which value is missing"),
    }
}
