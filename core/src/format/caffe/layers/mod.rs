//! The layers, each as ONNX nodes.

mod axes;
mod linear;
mod normalize;
mod pointwise;
mod window;

use super::builder::{Builder, Translate, Value};
use super::extent::sizes;
use super::proto::Layer;
use super::unknown_type;
use crate::error::{Result, bail};

/// How a layer type is translated, by how many bottoms and tops it has.
#[derive(Clone, Copy)]
enum Form {
    /// One bottom and one top.
    One(fn(&mut Builder<'_>, &Layer, &Value) -> Result<Value>),
    /// One top, from at least one bottom and at most this many.
    Join(usize, fn(&mut Builder<'_>, &Layer, &[Value]) -> Result<Value>),
    /// One bottom, and any number of tops.
    Fork(fn(&mut Builder<'_>, &Layer, &Value, usize) -> Result<Vec<Value>>),
    Any(Translate),
}

use Form::{Any, Fork, Join, One};

const TYPES: &[(&str, Form)] = &[
    ("AbsVal", One(pointwise::abs)),
    ("ArgMax", One(axes::arg_max)),
    ("BatchNorm", One(normalize::batch_norm)),
    ("Bias", Join(2, linear::bias)),
    ("BNLL", One(pointwise::bnll)),
    ("Clip", One(pointwise::clip)),
    ("Concat", Join(usize::MAX, axes::concat)),
    ("Convolution", Any(window::convolution)),
    ("Crop", Join(2, axes::crop)),
    ("Deconvolution", Any(window::convolution)),
    ("Dropout", One(pointwise::dropout)),
    ("Eltwise", Join(usize::MAX, pointwise::eltwise)),
    ("ELU", One(pointwise::elu)),
    ("Embed", One(linear::embed)),
    ("Exp", One(pointwise::exp)),
    ("Flatten", One(axes::flatten)),
    ("InnerProduct", One(linear::inner_product)),
    ("Log", One(pointwise::log)),
    ("LRN", One(normalize::lrn)),
    ("MVN", One(normalize::mvn)),
    ("Pooling", One(window::pooling)),
    ("Power", One(pointwise::power)),
    ("PReLU", One(pointwise::prelu)),
    ("Reduction", One(axes::reduction)),
    ("ReLU", One(pointwise::relu)),
    ("Reshape", One(axes::reshape)),
    ("Scale", Join(2, linear::scale)),
    ("Sigmoid", One(pointwise::sigmoid)),
    ("Slice", Fork(axes::slice)),
    ("Softmax", One(normalize::softmax)),
    ("SoftmaxWithLoss", One(normalize::softmax)),
    ("Split", Fork(|_, _, bottom, tops| Ok(vec![bottom.clone(); tops]))),
    ("Swish", One(pointwise::swish)),
    ("TanH", One(pointwise::tanh)),
    ("Threshold", One(pointwise::threshold)),
    ("Tile", One(axes::tile)),
];

pub fn types() -> impl Iterator<Item = &'static str> {
    TYPES.iter().map(|(kind, _)| *kind)
}

pub fn is_type(kind: &str) -> bool {
    types().any(|known| known == kind)
}

/// Whether this layer type has learned weights. Predictions pass through such layers and labels do not, which
/// tells the two apart.
pub fn has_learned_weights(kind: &str) -> bool {
    matches!(kind, "Convolution" | "Deconvolution" | "InnerProduct" | "Embed")
}

pub fn translate(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value], tops: usize) -> Result<Vec<Value>> {
    let kind = layer.r#type();
    let (_, form) = TYPES.iter().find(|(known, _)| *known == kind).ok_or_else(|| unknown_type(kind))?;
    if let Some(block) = layer.set_aside.first() {
        bail!(BadModel, "{block} is not a field of Caffe's, and might change the layer's result");
    }
    match (*form, bottoms) {
        (One(translate), [bottom]) => Ok(vec![translate(b, layer, bottom)?]),
        (Join(most, translate), [_, ..]) if bottoms.len() <= most => Ok(vec![translate(b, layer, bottoms)?]),
        (Fork(translate), [bottom]) => translate(b, layer, bottom, tops),
        (Any(translate), [_, ..]) => translate(b, layer, bottoms, tops),
        _ => bail!(BadModel, "it cannot have {} bottoms", bottoms.len()),
    }
}

/// A setting that must be at least 1.
fn positive(field: &str, value: i32) -> Result<i64> {
    if value < 1 {
        bail!(BadModel, "`{field}` must be set to at least 1, not {value}");
    }
    Ok(value.into())
}

fn expect_images(bottom: &Value) -> Result<()> {
    if bottom.rank() != 4 {
        bail!(BadModel, "its bottom has shape {:?}, but must have 4 axes", sizes(&bottom.dims));
    }
    Ok(())
}

/// Fails unless the bottoms have one shape, apart from the axis `except`.
fn expect_alike(bottoms: &[Value], except: Option<usize>) -> Result<()> {
    let first = sizes(&bottoms[0].dims);
    for other in bottoms.iter().map(|bottom| sizes(&bottom.dims)) {
        let differs = |axis: usize| Some(axis) != except && first[axis] != other[axis];
        if other.len() != first.len() || (0..first.len()).any(differs) {
            bail!(BadModel, "its bottoms have the shapes {first:?} and {other:?}, which do not match");
        }
    }
    Ok(())
}

fn axis_list(axes: std::ops::Range<usize>) -> Vec<i64> {
    axes.map(|axis| axis as i64).collect()
}
