//! Layers that multiply by weights, add them or look them up.

use super::{Builder, Layer, Value, axis_list, expect_alike, expect_images, positive};
use crate::error::{Result, bail};
use crate::format::caffe::extent::{Extent, sizes};
use crate::format::caffe::proto::{Scale, bn::Mode};
use crate::format::onnx::proto::Attribute;

pub fn inner_product(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.inner_product_param.clone().unwrap_or_default();
    let outputs = positive("num_output", settings.num_output())?;
    let (rows, columns) = x.dims.split_at(x.axis(settings.axis())?);
    let inputs = b.fixed(columns)?.iter().product();
    let flat = match columns {
        [_] => x.clone(),
        _ => b.reshape(x, [rows, &[Extent::fixed(inputs)]].concat())?,
    };
    let weight = b.weight(&if settings.transpose() { [inputs, outputs] } else { [outputs, inputs] }, 0)?;
    let bias = settings.bias_term().then(|| b.weight(&[outputs], 0)).transpose()?;
    let name = if rows.len() == 1 {
        let operands: Vec<&str> = [flat.name.as_str(), &weight].into_iter().chain(bias.as_deref()).collect();
        b.op("Gemm", &operands, [Attribute::integer("transB", (!settings.transpose()).into())])
    } else {
        let weight = if settings.transpose() { weight } else { b.op("Transpose", &[&weight], []) };
        let product = b.op("MatMul", &[&flat.name, &weight], []);
        bias.iter().fold(product, |product, bias| b.op("Add", &[&product, bias], []))
    };
    Ok(Value { name, dims: [rows, &[Extent::fixed(outputs)]].concat() })
}

pub fn embed(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.embed_param.clone().unwrap_or_default();
    let outputs = positive("num_output", settings.num_output())?;
    let rows = positive("input_dim", settings.input_dim())?;
    let table = b.weight(&[rows, outputs], 0)?;
    let indices = b.indices(&x.name, rows);
    let mut name = b.op("Gather", &[&table, &indices], []);
    if settings.bias_term() {
        let bias = b.weight(&[outputs], 0)?;
        name = b.op("Add", &[&name, &bias], []);
    }
    Ok(Value { name, dims: [&x.dims[..], &[Extent::fixed(outputs)]].concat() })
}

pub fn scale(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value]) -> Result<Value> {
    let settings = layer.scale_param.clone().unwrap_or_default();
    let x = &bottoms[0];
    let axes = covered_axes(&settings, bottoms)?;
    let factor = operand(b, x, bottoms.get(1), axes.clone())?;
    let mut name = b.op("Mul", &[&x.name, &factor], []);
    if settings.bias_term() {
        let bias = operand(b, x, None, axes)?;
        name = b.op("Add", &[&name, &bias], []);
    }
    Ok(x.like(name))
}

pub fn bias(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value]) -> Result<Value> {
    let x = &bottoms[0];
    let axes = covered_axes(&layer.bias_param.clone().unwrap_or_default(), bottoms)?;
    let bias = operand(b, x, bottoms.get(1), axes)?;
    Ok(x.like(b.op("Add", &[&x.name, &bias], [])))
}

/// SENet's `a * x + y`, where `a` has one factor for each channel of each image.
pub fn axpy(b: &mut Builder<'_>, _: &Layer, bottoms: &[Value]) -> Result<Value> {
    let [a, x, y] = bottoms else { bail!(BadModel, "it needs three bottoms: the factors, x and y") };
    expect_alike(&bottoms[1..], None)?;
    x.axis(1)?;
    let (found, needed) = (sizes(&a.dims), sizes(&x.dims[..2]));
    if !found.starts_with(&needed) || found[2..].iter().any(|&size| size != 1) {
        bail!(BadModel, "its first bottom has shape {found:?}, but must have {needed:?}");
    }
    let mut dims = a.dims[..2].to_vec();
    dims.resize(x.rank(), Extent::fixed(1));
    let factors = if a.rank() == x.rank() { a.clone() } else { b.reshape(a, dims)? };
    let scaled = b.op("Mul", &[&x.name, &factors.name], []);
    Ok(x.like(b.op("Add", &[&scaled, &y.name], [])))
}

/// SegNet's batch normalisation, once its statistics are folded into a factor and a shift.
pub fn bn(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    if layer.bn_param.as_ref().is_none_or(|settings| settings.bn_mode() != Mode::Inference) {
        bail!(BadModel, "forks define this type differently, and only SegNet's `bn_mode: INFERENCE` runs");
    }
    expect_images(x)?;
    let dims = [b.fixed(&x.dims[1..2])?[0], 1, 1];
    let (factor, shift) = (b.weight(&dims, 0)?, b.weight(&dims, 0)?);
    let scaled = b.op("Mul", &[&x.name, &factor], []);
    Ok(x.like(b.op("Add", &[&scaled, &shift], [])))
}

pub fn parameter(b: &mut Builder<'_>, layer: &Layer) -> Result<Value> {
    let shape = layer.parameter_param.as_ref().and_then(|settings| settings.shape.first());
    let dims = shape.map_or(&[][..], |shape| &shape.dim);
    if dims.iter().any(|&size| size < 1) {
        bail!(BadModel, "it cannot have the shape {dims:?}");
    }
    Ok(Value { name: b.weight(dims, 0)?, dims: dims.iter().copied().map(Extent::fixed).collect() })
}

type Axes = std::ops::Range<usize>;

/// The axes of the first bottom along which a factor or bias varies.
fn covered_axes(settings: &Scale, bottoms: &[Value]) -> Result<Axes> {
    let x = &bottoms[0];
    let count = bottoms.get(1).map_or(settings.num_axes(), |second| second.rank() as i32);
    if count == 0 {
        return Ok(x.rank()..x.rank());
    }
    let start = x.axis(settings.axis())?;
    match count {
        -1 => Ok(start..x.rank()),
        1.. if start + count as usize <= x.rank() => Ok(start..start + count as usize),
        _ => {
            bail!(BadModel, "its bottom of shape {:?} has no {count} axes from axis {start}", sizes(&x.dims))
        }
    }
}

/// The second bottom or else the next weight, shaped to broadcast over `axes` of `x`.
fn operand(b: &mut Builder<'_>, x: &Value, second: Option<&Value>, axes: Axes) -> Result<String> {
    let ones = x.rank() - axes.end;
    let Some(second) = second else {
        let dims = b.fixed(&x.dims[axes])?;
        return b.weight(&dims, ones);
    };
    let (found, needed) = (sizes(&second.dims), sizes(&x.dims[axes.clone()]));
    if found != needed {
        bail!(BadModel, "its second bottom has shape {found:?}, but must have {needed:?}");
    }
    if axes.start > 0 {
        // The first axis of the second bottom is not a batch axis here: it must match an axis of `x`.
        let tied = second.dims.iter().zip(&x.dims[axes]).filter(|(_, own)| !own.is_free());
        b.fixed(&tied.map(|(extent, _)| extent.clone()).collect::<Vec<_>>())?;
    }
    Ok(match ones {
        0 => second.name.clone(),
        _ => b.op_with_lists("Unsqueeze", &second.name, &[&axis_list(second.rank()..second.rank() + ones)]),
    })
}
