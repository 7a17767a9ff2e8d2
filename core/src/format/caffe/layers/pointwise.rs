//! Layers that work on each element by itself.

use super::{Builder, Layer, Value, expect_alike};
use crate::DType;
use crate::error::{Result, bail};
use crate::format::caffe::proto::{Logarithmic, eltwise::Operation};
use crate::format::onnx::proto::Attribute;

pub fn abs(b: &mut Builder<'_>, _: &Layer, x: &Value) -> Result<Value> {
    Ok(x.like(b.op("Abs", &[&x.name], [])))
}

pub fn bnll(b: &mut Builder<'_>, _: &Layer, x: &Value) -> Result<Value> {
    Ok(x.like(b.op("Softplus", &[&x.name], [])))
}

pub fn sigmoid(b: &mut Builder<'_>, _: &Layer, x: &Value) -> Result<Value> {
    Ok(x.like(b.op("Sigmoid", &[&x.name], [])))
}

pub fn tanh(b: &mut Builder<'_>, _: &Layer, x: &Value) -> Result<Value> {
    Ok(x.like(b.op("Tanh", &[&x.name], [])))
}

pub fn relu(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    Ok(x.like(match layer.relu_param.unwrap_or_default().negative_slope() {
        0.0 => b.op("Relu", &[&x.name], []),
        slope => b.op("LeakyRelu", &[&x.name], [Attribute::number("alpha", slope)]),
    }))
}

pub fn relu6(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    Ok(x.like(match layer.relu6_param.or(layer.relu_param).unwrap_or_default().negative_slope() {
        0.0 => b.clip(&x.name, 0.0, 6.0),
        slope => {
            let leaky = b.op("LeakyRelu", &[&x.name], [Attribute::number("alpha", slope)]);
            b.op_with("Min", &leaky, 6.0)
        }
    }))
}

pub fn prelu(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    x.axis(1)?;
    let is_shared = layer.prelu_param.as_ref().is_some_and(|settings| settings.channel_shared());
    let channels = if is_shared { vec![1] } else { b.fixed(&x.dims[1..2])? };
    let slopes = b.weight(&channels, x.rank() - 2)?;
    Ok(x.like(b.op("PRelu", &[&x.name, &slopes], [])))
}

pub fn elu(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let alpha = layer.elu_param.unwrap_or_default().alpha();
    Ok(x.like(b.op("Elu", &[&x.name], [Attribute::number("alpha", alpha)])))
}

pub fn swish(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let scaled = b.affine(&x.name, layer.swish_param.unwrap_or_default().beta(), 0.0);
    let gate = b.op("Sigmoid", &[&scaled], []);
    Ok(x.like(b.op("Mul", &[&x.name, &gate], [])))
}

pub fn clip(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let Some(bounds) = layer.clip_param.and_then(|settings| Some([settings.min?, settings.max?])) else {
        bail!(BadModel, "`clip_param` needs `min` and `max`");
    };
    Ok(x.like(b.clip(&x.name, bounds[0], bounds[1])))
}

pub fn threshold(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let above = b.op_with("Greater", &x.name, layer.threshold_param.unwrap_or_default().threshold());
    Ok(x.like(b.cast(&above, DType::Float32)))
}

pub fn dropout(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.dropout_param.unwrap_or_default();
    let kept = if settings.scale_train() { 1.0 } else { 1.0 - settings.dropout_ratio() };
    Ok(x.like(b.affine(&x.name, kept, 0.0)))
}

pub fn power(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.power_param.unwrap_or_default();
    let base = b.affine(&x.name, settings.scale(), settings.shift());
    Ok(x.like(match settings.power() {
        1.0 => base,
        0.5 => b.op("Sqrt", &[&base], []),
        -1.0 => b.op("Reciprocal", &[&base], []),
        power => b.op_with("Pow", &base, power),
    }))
}

fn natural_log_of_base(settings: Logarithmic) -> Result<f32> {
    match settings.base() {
        -1.0 => Ok(1.0),
        base if base > 0.0 => Ok(base.ln()),
        base => bail!(BadModel, "`base` must be positive, or -1 for e, not {base}"),
    }
}

pub fn exp(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.exp_param.unwrap_or_default();
    let log = natural_log_of_base(settings)?;
    let exponent = b.affine(&x.name, settings.scale() * log, settings.shift() * log);
    Ok(x.like(b.op("Exp", &[&exponent], [])))
}

pub fn log(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.log_param.unwrap_or_default();
    let argument = b.affine(&x.name, settings.scale(), settings.shift());
    let log = b.op("Log", &[&argument], []);
    Ok(x.like(b.affine(&log, natural_log_of_base(settings)?.recip(), 0.0)))
}

pub fn eltwise(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value]) -> Result<Value> {
    let settings = layer.eltwise_param.clone().unwrap_or_default();
    expect_alike(bottoms, None)?;
    if !settings.coeff.is_empty() && settings.coeff.len() != bottoms.len() {
        bail!(BadModel, "it has {} bottoms, but {} `coeff` fields", bottoms.len(), settings.coeff.len());
    }
    let (operator, coefficients) = match settings.operation() {
        Operation::Sum => ("Add", &settings.coeff[..]),
        Operation::Prod => ("Mul", &[][..]),
        Operation::Max => ("Max", &[][..]),
    };
    let term =
        |(at, x): (usize, &Value)| b.affine(&x.name, coefficients.get(at).copied().unwrap_or(1.0), 0.0);
    let terms: Vec<String> = bottoms.iter().enumerate().map(term).collect();
    let result = terms.into_iter().reduce(|left, right| b.op(operator, &[&left, &right], []));
    Ok(bottoms[0].like(result.expect("there is a bottom")))
}
