//! Operators on a batch of images: convolution, pooling and resampling.

use super::batch_first;
use super::size::Size;
use super::step::{Outcome, Step, Stop, known, require};
use super::tensor::{Element, Tensor};

/// Operators that keep the shape of a batch of images.
pub fn per_image(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    Ok(vec![batch_first(step, &[])?.like()])
}

pub fn convolve(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let op = step.node.op();
    // `FusedConv` may add a fourth input to its result.
    let x = batch_first(step, if op == "FusedConv" { &[3] } else { &[] })?;
    let weights = &step.input(if op == "QLinearConv" { 3 } else { 1 })?.shape;
    require(weights.len() == x.rank() && x.rank() > 2)?;
    let channels = match op {
        "ConvTranspose" => known(weights[1].times(Size::of(step.integer("group", 1))))?,
        _ => weights[0],
    };
    let kernel: Vec<Option<i64>> = weights[2..].iter().map(|size| size.constant()).collect();
    Ok(vec![windowed(step, x, &kernel)?.resized(1, channels)?])
}

/// The indices that `MaxPool` can give count through the whole batch, so they are not followed.
pub fn pool(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = batch_first(step, &[])?;
    let kernel: Vec<_> = known(step.attribute_list("kernel_shape")?)?.iter().copied().map(Some).collect();
    Ok(vec![windowed(step, x, &kernel)?])
}

/// `x` after a window has moved over its axes from 2 on.
fn windowed(step: &mut Step<'_>, x: &Tensor, kernel: &[Option<i64>]) -> Outcome<Tensor> {
    require(kernel.len() + 2 == x.rank() && !step.flag("channels_last"))?;
    let mut result = x.like();
    for (at, (size, &width)) in result.shape[2..].iter_mut().zip(kernel).enumerate() {
        let count = size
            .constant()
            .zip(width)
            .and_then(|(size, width)| window_count(step, at, kernel.len(), size, width));
        *size = step.size_or_fresh(count.map(Size::of));
    }
    Ok(result)
}

/// The output's size on the spatial axis `at` of `count`.
fn window_count(step: &Step<'_>, at: usize, count: usize, size: i64, width: i64) -> Option<i64> {
    // Numbers of 32 bits cannot overflow below.
    let narrow = |number: i64| i32::try_from(number).ok().map(i128::from);
    let setting = |name: &str, at: usize, default: i64| {
        narrow(step.node.attribute(name).map_or(Some(default), |list| list.ints.get(at).copied())?)
    };
    let (size, stride) = (narrow(size)?, setting("strides", at, 1).filter(|&stride| stride > 0)?);
    let dilation = setting("dilations", at, 1)?;
    let reach = (narrow(width)? - 1) * dilation + 1;
    let (before, after) = (setting("pads", at, 0)?, setting("pads", count + at, 0)?);
    let room = size + before + after - reach;
    let windows = match (step.node.op(), step.text("auto_pad")) {
        ("ConvTranspose", b"" | b"NOTSET") if step.node.attribute("output_shape").is_none() => {
            (size - 1) * stride + reach + setting("output_padding", at, 0)? - before - after
        }
        ("ConvTranspose", _) => return None,
        (_, b"SAME_UPPER" | b"SAME_LOWER") if dilation == 1 => (size + stride - 1) / stride,
        (_, b"" | b"NOTSET") if room >= 0 && step.flag("ceil_mode") => {
            // Runtimes differ on a last window that starts in the padding.
            Some((room + stride - 1) / stride).filter(|last| last * stride < size + before)? + 1
        }
        (_, b"" | b"NOTSET") if room >= 0 => room / stride + 1,
        (_, b"VALID") if size >= reach && !step.flag("ceil_mode") => (size - reach) / stride + 1,
        _ => return None,
    };
    windows.try_into().ok()
}

pub fn global_pool(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = batch_first(step, &[])?;
    let channels = if step.flag("channels_last") { x.rank() - 1 } else { 1 };
    Ok(vec![x.with_axes((0..x.rank()).map(|axis| Some(axis).filter(|&axis| axis == 0 || axis == channels)))?])
}

/// Operators that move pixels within each image.
pub fn resample(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = batch_first(step, &[1])?;
    let &[rows, channels, height, width] = &x.shape[..] else { return Err(Stop::Unfollowed) };
    let block = Size::of(step.integer("blocksize", 1));
    let area = known(block.times(block))?;
    let sizes = match step.node.op() {
        "DepthToSpace" => [channels.over(area), height.times(block), width.times(block)],
        "SpaceToDepth" => [channels.times(area), height.over(block), width.over(block)],
        _ => [Some(channels), step.input(1)?.shape.get(1).copied(), step.input(1)?.shape.get(2).copied()],
    };
    let shape = [rows].into_iter().chain(sizes.map(|size| step.size_or_fresh(size))).collect();
    Ok(vec![Tensor::new(shape, x.rows)])
}

pub fn resize(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    require(step.text("coordinate_transformation_mode") != b"tf_crop_and_resize")?;
    require(matches!(step.text("keep_aspect_ratio_policy"), b"" | b"stretch"))?;
    let has_sizes = step.has(3) && step.input(3)?.shape != [Size::ZERO];
    let entries = match step.node.attribute("scales") {
        Some(scales) => scales.floats.iter().map(|&scale| Element::of_float(scale.into())).collect(),
        None => step.sizes(if has_sizes { 3 } else { step.inputs.len().clamp(2, 3) - 1 })?,
    };
    let axes = step.attribute_list("axes")?.map_or_else(|| (0..x.rank() as i64).collect(), <[i64]>::to_vec);
    require(entries.len() == axes.len())?;
    let mut result = x.like();
    for (axis, entry) in axes.into_iter().zip(entries) {
        let axis = x.axis(axis)?;
        require(has_sizes || !entry.has_batch())?;
        let size =
            entry.size().and_then(|entry| if has_sizes { Some(entry) } else { entry.times(x.shape[axis]) });
        require(!x.has_rows_on(axis) || size == Some(x.shape[axis]))?;
        result.shape[axis] = step.size_or_fresh(size);
    }
    Ok(vec![result])
}
