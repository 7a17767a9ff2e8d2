//! Fillers, which give a layer its weights when the weights file has none for it.

use super::proto::{Filler, Layer};
use crate::element_count;
use crate::error::{Result, bail};

/// The most values of a tensor that is generated rather than read. It keeps a short file from taking all memory.
const MAX_VALUES: usize = 1 << 26;

/// What a weight holds in Caffe before a weights file is read.
pub enum Start {
    /// The net says what, or it is a bias, which starts at zero.
    Filled(Filler),
    /// The net names no filler, and the layer's type has a useful default.
    Default(Filler),
    /// Random numbers, from a filler of this type.
    Random(String),
    /// Zeros that only training or the caller would replace. Running with them would hide a missing layer.
    Unset,
}

/// How the weight at `position` starts, whose shape is `dims`.
pub fn start(layer: &Layer, position: usize, dims: &[i64]) -> Start {
    let constant = |value| Filler { value: Some(value), ..Filler::default() };
    let bias = |filler: Option<Filler>| (filler.or(Some(constant(0.0))), None);
    // Of these layers' weights, only the biases have one axis.
    let matrix_or_bias = |matrix, vector| if dims.len() == 1 { bias(vector) } else { (matrix, None) };
    let (stated, default) = match layer.r#type() {
        "Convolution" | "ConvolutionDepthwise" | "DepthwiseConvolution" | "Deconvolution" => {
            let settings = layer.convolution_param.clone().unwrap_or_default();
            matrix_or_bias(settings.weight_filler, settings.bias_filler)
        }
        "InnerProduct" => {
            let settings = layer.inner_product_param.clone().unwrap_or_default();
            matrix_or_bias(settings.weight_filler, settings.bias_filler)
        }
        "Embed" => {
            let settings = layer.embed_param.clone().unwrap_or_default();
            matrix_or_bias(settings.weight_filler, settings.bias_filler)
        }
        "LSTM" | "RNN" => {
            let settings = layer.recurrent_param.clone().unwrap_or_default();
            matrix_or_bias(settings.weight_filler, settings.bias_filler)
        }
        "Scale" => {
            let settings = layer.scale_param.clone().unwrap_or_default();
            // A second bottom takes the place of the factor.
            let is_factor = position == 0 && layer.bottom.len() == 1;
            if is_factor { (settings.filler, Some(1.0)) } else { bias(settings.bias_filler) }
        }
        "BN" => {
            let settings = layer.bn_param.clone().unwrap_or_default();
            if position == 0 { (settings.scale_filler, None) } else { bias(settings.shift_filler) }
        }
        "Bias" => (layer.bias_param.clone().unwrap_or_default().filler, Some(0.0)),
        "PReLU" => (layer.prelu_param.clone().unwrap_or_default().filler, Some(0.25)),
        "Normalize" => (layer.norm_param.clone().unwrap_or_default().scale_filler, Some(1.0)),
        // Without global statistics, the saved ones are not used.
        "BatchNorm" if !layer.batch_norm_param.unwrap_or_default().use_global_stats() => bias(None),
        _ => (None, None),
    };
    match (stated, default) {
        (Some(filler), _) if matches!(filler.r#type(), "constant" | "bilinear") => Start::Filled(filler),
        (Some(filler), _) => Start::Random(filler.r#type().into()),
        (None, Some(value)) => Start::Default(constant(value)),
        (None, None) => Start::Unset,
    }
}

/// The number of values in a tensor that is to be generated.
pub fn bounded_count(dims: &[i64]) -> Result<usize> {
    match element_count(dims) {
        Ok(count @ ..=MAX_VALUES) => Ok(count),
        _ => bail!(BadModel, "it needs a generated tensor of {dims:?}, and the limit is {MAX_VALUES} values"),
    }
}

/// The values that a `constant` or `bilinear` filler gives.
pub fn values(filler: &Filler, dims: &[i64]) -> Result<Vec<f32>> {
    let count = bounded_count(dims)?;
    if filler.r#type() == "constant" {
        return Ok(vec![filler.value(); count]);
    }
    let side = match *dims {
        [_, _, height, width] if height == width => width as usize,
        _ => bail!(BadModel, "a bilinear filler needs square kernels, but the weight has shape {dims:?}"),
    };
    let (radius, centre) = (side.div_ceil(2) as f32, (side - 1) as f32 / 2.0);
    let tent = |at: usize| 1.0 - (at as f32 - centre).abs() / radius;
    Ok((0..count).map(|at| tent(at % side) * tent(at / side % side)).collect())
}
