//! Layers that slide a window over the spatial axes.

use super::{Builder, Layer, Value, expect_alike, expect_images, positive};
use crate::DType;
use crate::error::{Result, bail};
use crate::format::caffe::extent::{Extent, sizes};
use crate::format::caffe::fillers::bounded_count;
use crate::format::caffe::proto::pooling::{Method, Rounding};
use crate::format::caffe::proto::{Convolution, Pooling};
use crate::format::onnx::proto::Attribute;

/// The geometry of a sliding window along one axis.
#[derive(Clone, Copy)]
pub struct Window {
    kernel: i64,
    pub stride: i64,
    pad: i64,
    dilation: i64,
}

impl Window {
    fn span(self) -> i64 {
        self.dilation * (self.kernel - 1) + 1
    }

    /// The coordinate on which the first window is centred.
    pub fn first_centre(self) -> f64 {
        (self.span() - 1) as f64 / 2.0 - self.pad as f64
    }

    /// The number of window positions along an axis that has `end` elements of padding at its end.
    fn window_count(self, input: &Extent, end: i64) -> Extent {
        let size = (input.size + self.pad + end - self.span()).div_euclid(self.stride) + 1;
        self.result(input, size)
    }

    fn result(self, input: &Extent, size: i64) -> Extent {
        if self.stride == 1 && size == input.size { input.clone() } else { Extent::derived(size, [input]) }
    }
}

/// A setting as Caffe spells it: one value, one for each axis, or a height and a width.
struct Setting<'a>(&'a str, &'a [i32], [Option<i32>; 2]);

impl Setting<'_> {
    fn per_axis(&self, axes: usize, default: i32, least: i32) -> Result<Vec<i64>> {
        let Self(field, listed, pair) = *self;
        let values = match (listed, pair) {
            ([], [None, None]) => vec![default; axes],
            (&[value], [None, None]) => vec![value; axes],
            (_, [None, None]) => listed.to_vec(),
            ([], _) => pair.map(|value| value.unwrap_or(default)).to_vec(),
            _ => bail!(BadModel, "it sets `{field}` and also its height or width; set one or the other"),
        };
        if values.len() != axes || values.iter().any(|&value| value < least) {
            bail!(BadModel, "`{field}` is {values:?}, but must be at least {least} on each of {axes} axes");
        }
        Ok(values.into_iter().map(i64::from).collect())
    }
}

fn windows(axes: usize, [kernel, stride, pad]: [Setting<'_>; 3], dilation: &[i32]) -> Result<Vec<Window>> {
    let (kernel, stride, pad) =
        (kernel.per_axis(axes, 0, 1)?, stride.per_axis(axes, 1, 1)?, pad.per_axis(axes, 0, 0)?);
    let dilation = Setting("dilation", dilation, [None; 2]).per_axis(axes, 1, 1)?;
    let window =
        |at: usize| Window { kernel: kernel[at], stride: stride[at], pad: pad[at], dilation: dilation[at] };
    Ok((0..axes).map(window).collect())
}

fn each(windows: &[Window], measure: fn(&Window) -> i64) -> Vec<i64> {
    windows.iter().map(measure).collect()
}

fn attributes(windows: &[Window], pads: &[i64]) -> Vec<Attribute> {
    vec![
        Attribute::integers("kernel_shape", &each(windows, |window| window.kernel)),
        Attribute::integers("strides", &each(windows, |window| window.stride)),
        Attribute::integers("pads", pads),
    ]
}

fn convolution_attributes(windows: &[Window], groups: i64) -> Vec<Attribute> {
    let mut attributes = attributes(windows, &each(windows, |window| window.pad).repeat(2));
    attributes.push(Attribute::integers("dilations", &each(windows, |window| window.dilation)));
    attributes.push(Attribute::integer("group", groups));
    attributes
}

fn spatial_axes(p: &Convolution, x: &Value) -> Result<usize> {
    if x.axis(p.axis())? != 1 || x.rank() < 3 {
        let (axis, shape) = (p.axis(), sizes(&x.dims));
        bail!(BadModel, "the channels must be axis 1, before spatial axes, not axis {axis} of {shape:?}");
    }
    Ok(x.rank() - 2)
}

fn convolution_windows(p: &Convolution, axes: usize) -> Result<Vec<Window>> {
    let settings = [
        Setting("kernel_size", &p.kernel_size, [p.kernel_h, p.kernel_w]),
        Setting("stride", &p.stride, [p.stride_h, p.stride_w]),
        Setting("pad", &p.pad, [p.pad_h, p.pad_w]),
    ];
    windows(axes, settings, &p.dilation)
}

fn pooling_windows(p: &Pooling) -> Result<Vec<Window>> {
    let settings = [
        Setting("kernel_size", p.kernel_size.as_slice(), [p.kernel_h, p.kernel_w]),
        Setting("stride", p.stride.as_slice(), [p.stride_h, p.stride_w]),
        Setting("pad", p.pad.as_slice(), [p.pad_h, p.pad_w]),
    ];
    windows(2, settings, &[])
}

/// The windows of a convolution or pooling layer along the height and width, if it has such.
pub fn of_images(layer: &Layer) -> Option<Vec<Window>> {
    match layer.r#type() {
        "Pooling" => pooling_windows(layer.pooling_param.as_ref()?).ok(),
        _ => convolution_windows(layer.convolution_param.as_ref()?, 2).ok(),
    }
}

/// Convolution and Deconvolution, which apply the same weights to each of their bottoms.
pub fn convolution(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value], _: usize) -> Result<Vec<Value>> {
    let p = layer.convolution_param.clone().unwrap_or_default();
    let is_transposed = layer.r#type() == "Deconvolution";
    let first = &bottoms[0];
    expect_alike(bottoms, None)?;
    let windows = convolution_windows(&p, spatial_axes(&p, first)?)?;
    let inputs = b.fixed(&first.dims[1..2])?[0];
    // The depthwise types have a group for each channel, whether or not they say so.
    let channels = layer.r#type().contains("Depthwise").then_some(inputs as i32);
    let outputs = positive("num_output", p.num_output.or(channels).unwrap_or(0))?;
    let groups = positive("group", channels.unwrap_or(p.group()))?;
    if inputs % groups != 0 || outputs % groups != 0 {
        bail!(BadModel, "{inputs} channels in and {outputs} out do not split into {groups} groups");
    }
    let channels = if is_transposed { [inputs, outputs / groups] } else { [outputs, inputs / groups] };
    let weight = b.weight(&[&channels[..], &each(&windows, |window| window.kernel)].concat(), 0)?;
    let bias = p.bias_term().then(|| b.weight(&[outputs], 0)).transpose()?;
    let attributes = convolution_attributes(&windows, groups);

    let top = |x: &Value| {
        let spatial = windows.iter().zip(&x.dims[2..]).map(|(window, input)| match is_transposed {
            true => window.result(input, window.stride * (input.size - 1) + window.span() - 2 * window.pad),
            false => window.window_count(input, window.pad),
        });
        let operands: Vec<&str> = [x.name.as_str(), &weight].into_iter().chain(bias.as_deref()).collect();
        let name = b.op(if is_transposed { "ConvTranspose" } else { "Conv" }, &operands, attributes.clone());
        Value { name, dims: [x.dims[0].clone(), Extent::fixed(outputs)].into_iter().chain(spatial).collect() }
    };
    Ok(bottoms.iter().map(top).collect())
}

/// Copies each window into the channels, by a convolution in which each kernel picks one pixel.
pub fn im2col(b: &mut Builder<'_>, layer: &Layer, x: &Value) -> Result<Value> {
    let p = layer.convolution_param.clone().unwrap_or_default();
    let windows = convolution_windows(&p, spatial_axes(&p, x)?)?;
    let (channels, kernel) = (b.fixed(&x.dims[1..2])?[0], each(&windows, |window| window.kernel));
    let area = bounded_count(&kernel)?;
    let outputs = channels * area as i64;
    let dims = [&[outputs, 1], &kernel[..]].concat();
    let picks = (0..bounded_count(&dims)?).map(|at| f32::from(at / area % area == at % area));
    let weight = b.constant(&dims, &picks.collect::<Vec<_>>());
    let name = b.op("Conv", &[&x.name, &weight], convolution_attributes(&windows, channels));
    let spatial =
        windows.iter().zip(&x.dims[2..]).map(|(window, input)| window.window_count(input, window.pad));
    Ok(Value { name, dims: [x.dims[0].clone(), Extent::fixed(outputs)].into_iter().chain(spatial).collect() })
}

/// A second top of max pooling is the mask: where in its plane of the bottom each maximum is.
pub fn pooling(b: &mut Builder<'_>, layer: &Layer, x: &Value, tops: usize) -> Result<Vec<Value>> {
    let p = layer.pooling_param.unwrap_or_default();
    expect_images(x)?;
    let (method, mut dims) = (p.pool(), x.dims.clone());
    let has_mask = method == Method::Max && tops > 1;
    if p.global_pooling() {
        dims[2..].fill(Extent::fixed(1));
        let name = match method {
            Method::Max => b.op("GlobalMaxPool", &[&x.name], []),
            _ => averaged(b, method, &x.name, |b, x| b.op("GlobalAveragePool", &[x], [])),
        };
        let mask = has_mask.then(|| {
            let planes = b.op_with_lists("Reshape", &x.name, &[&[0, 0, -1, 1]]);
            let positions = b.op("ArgMax", &[&planes], [Attribute::integer("axis", 2)]);
            b.cast(&positions, DType::Float32)
        });
        return Ok(std::iter::once(name)
            .chain(mask)
            .map(|name| Value { name, dims: dims.clone() })
            .collect());
    }
    let windows = pooling_windows(&p)?;
    if windows.iter().any(|window| window.pad >= window.kernel) {
        bail!(BadModel, "`pad` must be less than `kernel_size`");
    }

    // Caffe rounds the number of windows up, which is the same as adding padding at the end, for any input
    // size. If the layer has padding, Caffe then drops a last window that starts past the image. If it has
    // none, Caffe keeps that empty window. Its maximum is the lowest float, which is reproduced here. Its
    // average is 0/0, so average pooling drops the window.
    let rounds_up = p.round_mode() == Rounding::Ceil && p.ceil_mode();
    let keeps_empty = method == Method::Max && windows.iter().all(|window| window.pad == 0);
    let mut ends = Vec::new();
    for (window, extent) in windows.iter().zip(&mut dims[2..]) {
        let end = window.pad + if rounds_up { window.stride - 1 } else { 0 };
        let end = if keeps_empty { end } else { end.min(window.kernel - 1) };
        let places = window.window_count(extent, end);
        let reached = (places.size - 1) * window.stride + window.kernel - window.pad - extent.size;
        ends.push(if extent.is_free() { end } else { reached.max(window.pad) });
        *extent = places;
    }
    let starts = each(&windows, |window| window.pad);
    let name = match method {
        Method::Max => maximum(b, &x.name, &windows, &starts, &ends),
        _ => averaged(b, method, &x.name, |b, x| average(b, x, &windows, &starts, &ends)),
    };
    if has_mask && has_empty_window(&windows, &ends) {
        bail!(BadModel, "a mask needs a `stride` that is no larger than `kernel_size`");
    }
    let mask = has_mask.then(|| {
        // ONNX counts positions through the whole tensor.
        let positions = b.extra_output();
        let plane = b.shape(&x.name, 2..4);
        let area = b.op("ReduceProd", &[&plane], []);
        let positions = b.op("Mod", &[&positions, &area], []);
        b.cast(&positions, DType::Float32)
    });
    Ok(std::iter::once(name).chain(mask).map(|name| Value { name, dims: dims.clone() }).collect())
}

fn has_empty_window(windows: &[Window], ends: &[i64]) -> bool {
    windows.iter().zip(ends).any(|(window, &end)| end >= window.kernel)
}

fn pad(b: &mut Builder<'_>, x: &str, starts: &[i64], ends: &[i64], value: f32) -> String {
    let (pads, value) = (b.integers(&[&[0, 0], starts, &[0, 0], ends].concat()), b.constant(&[], &[value]));
    b.op("Pad", &[x, &pads, &value], [])
}

fn maximum(b: &mut Builder<'_>, x: &str, windows: &[Window], starts: &[i64], ends: &[i64]) -> String {
    if !has_empty_window(windows, ends) {
        return b.op("MaxPool", &[x], attributes(windows, &[starts, ends].concat()));
    }
    // ONNX Runtime refuses padding that covers a whole window, so the input is padded by a separate node.
    let padded = pad(b, x, starts, ends, f32::MIN);
    b.op("MaxPool", &[&padded], attributes(windows, &[0; 4]))
}

/// Caffe counts the padding that was asked for in an average, but not what rounding up adds.
fn average(b: &mut Builder<'_>, x: &str, windows: &[Window], starts: &[i64], ends: &[i64]) -> String {
    if starts == ends {
        let counted = Attribute::integer("count_include_pad", 1);
        return b.op(
            "AveragePool",
            &[x],
            attributes(windows, &starts.repeat(2)).into_iter().chain([counted]),
        );
    }
    let padded = if starts == [0, 0] { x.into() } else { pad(b, x, starts, starts, 0.0) };
    b.op("AveragePool", &[&padded], attributes(windows, &[0, 0, ends[0] - starts[0], ends[1] - starts[1]]))
}

/// A plain average or, for stochastic pooling, one in which each value is its own weight.
pub(super) fn averaged(
    b: &mut Builder<'_>,
    method: Method,
    x: &str,
    average: impl Fn(&mut Builder<'_>, &str) -> String,
) -> String {
    let mean = average(b, x);
    if method != Method::Stochastic {
        return mean;
    }
    let squares = b.op("Mul", &[x, x], []);
    let (weighted, total) = (average(b, &squares), b.affine(&mean, 1.0, f32::MIN_POSITIVE));
    b.op("Div", &[&weighted, &total], [])
}
