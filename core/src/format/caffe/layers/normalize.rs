//! Layers that divide by statistics of their bottom.

use super::{Builder, Layer, Value, axis_list, expect_images, positive};
use crate::error::{Result, bail};
use crate::format::caffe::proto::lrn::Region;
use crate::format::onnx::proto::Attribute;

/// Far above any real LRN window. It bounds the kernel that the translation allocates.
const MAX_LRN_SIZE: i64 = 4095;

pub fn softmax(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let axis = x.axis(layer.softmax_param.unwrap_or_default().axis())?;
    if axis == 0 {
        b.mixes_rows();
    }
    Ok(x.like(b.op("Softmax", &[&x.name], [Attribute::integer("axis", axis as i64)])))
}

pub fn batch_norm(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.batch_norm_param.unwrap_or_default();
    x.axis(1)?;
    let channels = b.fixed(&x.dims[1..2])?;
    if !settings.use_global_stats() {
        for dims in [&channels[..], &channels, &[1]] {
            b.weight_values(dims)?;
        }
        b.mixes_rows();
        let axes = [vec![0], axis_list(2..x.rank())].concat();
        let centred = centre(b, &x.name, &axes);
        let variance = mean_square(b, &centred, &axes);
        let variance = b.affine(&variance, 1.0, settings.eps());
        let deviation = b.op("Sqrt", &[&variance], []);
        return Ok(x.like(b.op("Div", &[&centred, &deviation], [])));
    }
    let [mean, variance] = saved_statistics(b, &channels)?;
    let [one, zero] = [1f32, 0.0].map(|value| b.constant(&channels, &vec![value; channels[0] as usize]));
    let epsilon = Attribute::number("epsilon", settings.eps());
    Ok(x.like(b.op("BatchNormalization", &[&x.name, &one, &zero, &mean, &variance], [epsilon])))
}

/// The mean and variance. Caffe saves running sums, and a third blob with the number to divide them by. If that is
/// 0, so are the statistics.
fn saved_statistics(b: &mut Builder<'_>, channels: &[i64]) -> Result<[String; 2]> {
    if b.has_supplied_weight(3) {
        let (sums, total) = ([b.weight(channels, 0)?, b.weight(channels, 0)?], b.weight(&[1], 0)?);
        let (is_zero, infinity) = (b.op_with("Equal", &total, 0.0), b.constant(&[], &[f32::INFINITY]));
        let divisor = b.op("Where", &[&is_zero, &infinity, &total], []);
        return Ok(sums.map(|sums| b.op("Div", &[&sums, &divisor], [])));
    }
    let (sums, total) = ([b.weight_values(channels)?, b.weight_values(channels)?], b.weight_values(&[1])?[0]);
    let factor = if total == 0.0 { 0.0 } else { total.recip() };
    Ok(sums.map(|sums| b.constant(channels, &sums.iter().map(|sum| sum * factor).collect::<Vec<_>>())))
}

/// SSD's L2 normalisation of each pixel or each image, with a learned scale.
pub fn normalize(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.norm_param.clone().unwrap_or_default();
    x.axis(1)?;
    let channels = if settings.channel_shared() { vec![1] } else { b.fixed(&x.dims[1..2])? };
    let scale = b.weight(&channels, x.rank() - 2)?;
    let axes = axis_list(1..if settings.across_spatial() { x.rank() } else { 2 });
    let squares = b.op("Mul", &[&x.name, &x.name], []);
    let sums = b.op_with_lists("ReduceSum", &squares, &[&axes]);
    let sums = b.affine(&sums, 1.0, settings.eps());
    let length = b.op("Sqrt", &[&sums], []);
    let unit = b.op("Div", &[&x.name, &length], []);
    Ok(x.like(b.op("Mul", &[&unit, &scale], [])))
}

pub fn mvn(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.mvn_param.unwrap_or_default();
    let first = if settings.across_channels() { 1 } else { 2 };
    if x.rank() <= first {
        // Each element is its own mean.
        return Ok(x.like(b.op("Sub", &[&x.name, &x.name], [])));
    }
    let axes = axis_list(first..x.rank());
    let centred = centre(b, &x.name, &axes);
    if !settings.normalize_variance() {
        return Ok(x.like(centred));
    }
    let variance = mean_square(b, &centred, &axes);
    let deviation = b.op("Sqrt", &[&variance], []);
    let deviation = b.affine(&deviation, 1.0, settings.eps());
    Ok(x.like(b.op("Div", &[&centred, &deviation], [])))
}

fn centre(b: &mut Builder<'_>, x: &str, axes: &[i64]) -> String {
    let mean = b.op("ReduceMean", &[x], [Attribute::integers("axes", axes)]);
    b.op("Sub", &[x, &mean], [])
}

fn mean_square(b: &mut Builder<'_>, x: &str, axes: &[i64]) -> String {
    let squares = b.op("Mul", &[x, x], []);
    b.op("ReduceMean", &[&squares], [Attribute::integers("axes", axes)])
}

/// Built from a convolution and square roots, which takes a sixth of the time of the runtime's own LRN.
pub fn lrn(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let settings = layer.lrn_param.unwrap_or_default();
    let size = positive("local_size", settings.local_size())?;
    if size % 2 == 0 || size > MAX_LRN_SIZE {
        bail!(BadModel, "`local_size` must be odd and at most {MAX_LRN_SIZE}, not {size}");
    }
    expect_images(x)?;
    let pad = size / 2;
    let squares = b.op("Mul", &[&x.name, &x.name], []);
    let base = match settings.norm_region() {
        Region::AcrossChannels => {
            let volume = b.op_with_lists("Unsqueeze", &squares, &[&[1]]);
            let kernel =
                b.constant(&[1, 1, size, 1, 1], &vec![settings.alpha() / size as f32; size as usize]);
            let k = b.constant(&[1], &[settings.k()]);
            let sums =
                b.op("Conv", &[&volume, &kernel, &k], [Attribute::integers("pads", &[pad, 0, 0, pad, 0, 0])]);
            b.op_with_lists("Squeeze", &sums, &[&[1]])
        }
        Region::WithinChannel => {
            let window = [
                Attribute::integers("kernel_shape", &[size; 2]),
                Attribute::integers("pads", &[pad; 4]),
                Attribute::integer("count_include_pad", 1),
            ];
            let means = b.op("AveragePool", &[&squares], window);
            // Caffe ignores `k` in this region.
            b.affine(&means, settings.alpha(), 1.0)
        }
    };
    let divisor = match settings.beta() {
        1.0 => base,
        0.5 => b.op("Sqrt", &[&base], []),
        0.75 => {
            let root = b.op("Sqrt", &[&base], []);
            let fourth_root = b.op("Sqrt", &[&root], []);
            b.op("Mul", &[&root, &fourth_root], [])
        }
        beta => b.op_with("Pow", &base, beta),
    };
    Ok(x.like(b.op("Div", &[&x.name, &divisor], [])))
}
