//! The layers, each as ONNX nodes.

mod axes;
mod detection;
mod linear;
mod normalize;
mod pointwise;
mod priors;
mod pyramid;
mod recurrent;
mod regions;
mod resize;
mod rows;
mod suppression;
pub mod window;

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
    /// At least one bottom, and any number of tops.
    Any(Translate),
    /// No bottom, and one top.
    Source(fn(&mut Builder<'_>, &Layer) -> Result<Value>),
}

use Form::{Any, Fork, Join, One, Source};

const TYPES: &[(&str, Form)] = &[
    ("AbsVal", One(pointwise::abs)),
    ("ArgMax", One(axes::arg_max)),
    ("Axpy", Join(3, linear::axpy)),
    ("BatchNorm", One(normalize::batch_norm)),
    ("BatchReindex", Join(2, rows::batch_reindex)),
    ("Bias", Join(2, linear::bias)),
    ("BN", One(linear::bn)),
    ("BNLL", One(pointwise::bnll)),
    ("Clip", One(pointwise::clip)),
    ("Concat", Join(usize::MAX, axes::concat)),
    ("Convolution", Any(window::convolution)),
    ("ConvolutionDepthwise", Any(window::convolution)),
    ("Crop", Join(2, axes::crop)),
    ("Deconvolution", Any(window::convolution)),
    ("DepthwiseConvolution", Any(window::convolution)),
    ("DetectionOutput", Join(4, detection::detection_output)),
    ("Dropout", One(pointwise::dropout)),
    ("Eltwise", Join(usize::MAX, pointwise::eltwise)),
    ("ELU", One(pointwise::elu)),
    ("Embed", One(linear::embed)),
    ("Exp", One(pointwise::exp)),
    ("Filter", Any(rows::filter)),
    ("Flatten", One(axes::flatten)),
    ("Im2col", One(window::im2col)),
    ("InnerProduct", One(linear::inner_product)),
    ("Interp", Join(2, resize::interp)),
    ("Log", One(pointwise::log)),
    ("LRN", One(normalize::lrn)),
    ("LSTM", Any(recurrent::lstm)),
    ("MVN", One(normalize::mvn)),
    ("Normalize", One(normalize::normalize)),
    ("Parameter", Source(linear::parameter)),
    ("Permute", One(axes::permute)),
    ("Pooling", Fork(window::pooling)),
    ("Power", One(pointwise::power)),
    ("PReLU", One(pointwise::prelu)),
    ("PriorBox", Join(2, priors::prior_box)),
    ("PSROIPooling", Join(2, regions::ps_roi_pooling)),
    ("Reduction", One(axes::reduction)),
    ("ReLU", One(pointwise::relu)),
    ("ReLU6", One(pointwise::relu6)),
    ("Reshape", One(axes::reshape)),
    ("RNN", Any(recurrent::rnn)),
    ("ROIPooling", Join(2, regions::roi_pooling)),
    ("Scale", Join(2, linear::scale)),
    ("ShuffleChannel", One(axes::shuffle_channel)),
    ("Sigmoid", One(pointwise::sigmoid)),
    ("Slice", Fork(axes::slice)),
    ("Softmax", One(normalize::softmax)),
    ("SoftmaxWithLoss", One(normalize::softmax)),
    ("Split", Fork(|_, _, bottom, tops| Ok(vec![bottom.clone(); tops]))),
    ("SPP", One(pyramid::spp)),
    ("Swish", One(pointwise::swish)),
    ("TanH", One(pointwise::tanh)),
    ("Threshold", One(pointwise::threshold)),
    ("Tile", One(axes::tile)),
    ("Upsample", Join(2, resize::upsample)),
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
    kind.contains("Convolution")
        || matches!(kind, "Deconvolution" | "InnerProduct" | "Embed" | "LSTM" | "RNN")
}

pub fn translate(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value], tops: usize) -> Result<Vec<Value>> {
    let kind = layer.r#type();
    let (_, form) = TYPES.iter().find(|(known, _)| *known == kind).ok_or_else(|| unknown_type(kind))?;
    if let Some(block) = layer.set_aside.first() {
        bail!(BadModel, "{block} is an unknown setting, which might change the layer's result");
    }
    match (*form, bottoms) {
        (One(translate), [bottom]) => Ok(vec![translate(b, layer, bottom)?]),
        (Join(most, translate), [_, ..]) if bottoms.len() <= most => Ok(vec![translate(b, layer, bottoms)?]),
        (Fork(translate), [bottom]) => translate(b, layer, bottom, tops),
        (Any(translate), [_, ..]) => translate(b, layer, bottoms, tops),
        (Source(translate), []) => Ok(vec![translate(b, layer)?]),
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
