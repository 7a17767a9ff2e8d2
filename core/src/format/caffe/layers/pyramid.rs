//! Spatial pyramid pooling, which gives a vector of one length for images of any size.

use super::window::averaged;
use super::{Builder, Layer, Value, expect_images};
use crate::error::{Result, bail};
use crate::format::caffe::extent::{Extent, sizes};
use crate::format::caffe::proto::pooling::Method;
use crate::format::onnx::proto::Attribute;

const MAX_LEVELS: u32 = 12;

pub fn spp(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.spp_param.unwrap_or_default();
    let levels = settings.pyramid_height();
    if !(1..=MAX_LEVELS).contains(&levels) {
        bail!(BadModel, "`pyramid_height` must be from 1 to {MAX_LEVELS}, not {levels}");
    }
    expect_images(x)?;
    let channels = b.fixed(&x.dims[1..2])?[0];
    let (mut parts, mut length) = (Vec::new(), 0);
    for bins in (0..levels).map(|level| 1_i64 << level) {
        let has_empty_bin = |size: &i64| {
            let kernel = (size + bins - 1) / bins;
            (kernel * bins - size + 1) / 2 >= kernel
        };
        if sizes(&x.dims[2..]).iter().any(has_empty_bin) {
            bail!(BadModel, "its bottom of shape {:?} does not fill {bins} bins a side", sizes(&x.dims));
        }
        let pooled = match settings.pool() {
            Method::Max => reduce_bins(b, &x.name, bins, "ReduceMax", f32::MIN),
            method => averaged(b, method, &x.name, |b, x| reduce_bins(b, x, bins, "ReduceMean", 0.0)),
        };
        parts.push(b.op("Flatten", &[&pooled], []));
        length += channels * bins * bins;
    }
    let name = b.concat(&parts.iter().map(String::as_str).collect::<Vec<_>>(), 1);
    let vector = Value { name, dims: vec![x.dims[0].clone(), Extent::fixed(length)] };
    // With one level, Caffe does not flatten.
    match levels {
        1 => b.reshape(&vector, [&vector.dims[..], &[Extent::fixed(1), Extent::fixed(1)]].concat()),
        _ => Ok(vector),
    }
}

/// Pads the image on all sides with `padding` until it splits evenly into `bins` a side, and reduces each bin.
fn reduce_bins(b: &mut Builder<'_>, x: &str, bins: i64, operator: &'static str, padding: f32) -> String {
    let size = b.shape(x, 2..4);
    let rounded_up = b.op_with_lists("Add", &size, &[&[bins - 1]]);
    let kernel = b.op_with_lists("Div", &rounded_up, &[&[bins]]);
    let covered = b.op_with_lists("Mul", &kernel, &[&[bins]]);
    let excess = b.op("Sub", &[&covered, &size], []);
    let after = b.op_with_lists("Div", &excess, &[&[2]]);
    let before = b.op("Sub", &[&excess, &after], []);
    let (zeros, padding) = (b.integers(&[0, 0]), b.constant(&[], &[padding]));
    let pads = b.concat(&[&zeros, &before, &zeros, &after], 0);
    let padded = b.op("Pad", &[x, &pads, &padding], []);

    let (count, height, width) = (b.integers(&[bins]), b.slice(&kernel, 0, 0..1), b.slice(&kernel, 0, 1..2));
    let shape = b.concat(&[&zeros, &count, &height, &count, &width], 0);
    let binned = b.op("Reshape", &[&padded, &shape], []);
    b.op(operator, &[&binned], [Attribute::integers("axes", &[3, 5])])
}
