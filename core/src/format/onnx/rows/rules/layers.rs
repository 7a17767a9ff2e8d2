//! The layers of neural networks: reductions, normalisation, windows over images, recurrence and attention.

use super::broadcast;
use super::size::Size;
use super::step::{Outcome, Step, Stop, known, require};
use super::tensor::{Content, Element, RowAxis, Tensor};

fn reduced(step: &Step<'_>, x: &Tensor, axes: &[usize]) -> Outcome<Tensor> {
    let keeps_axes = step.integer("keepdims", 1) != 0;
    let kept = (0..x.rank()).filter(|axis| keeps_axes || !axes.contains(axis));
    x.with_axes(kept.map(|axis| Some(axis).filter(|axis| !axes.contains(axis))))
}

pub fn reduce(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    let axes: Vec<usize> = match step.constants("axes", 1)?.unwrap_or_default() {
        axes if axes.is_empty() && !step.flag("noop_with_empty_axes") => (0..x.rank()).collect(),
        axes => axes.into_iter().map(|axis| x.axis(axis)).collect::<Outcome<_>>()?,
    };
    let multiplies_sizes = step.node.op() == "ReduceProd" && x.rank() == 1 && !axes.is_empty() && !x.is_float;
    Ok(vec![reduced(step, x, &axes)?.filled(false, |_| {
        let elements = x.elements.as_ref().filter(|_| multiplies_sizes)?;
        let sizes: Vec<Size> = elements.iter().map(|element| element.size()).collect::<Option<_>>()?;
        Size::product(&sizes).map(Element::Known)
    })])
}

/// `ArgMax` and `ArgMin`.
pub fn arg_extreme(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    let axis = x.axis(step.integer("axis", 0))?;
    let content = Content::Index { step: Size::ZERO, span: x.shape[axis] };
    Ok(vec![Tensor { content, ..reduced(step, x, &[axis])? }])
}

pub fn top_k(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    let count = match step.node.integer("k") {
        Some(count) => Element::of(count),
        None => *known(step.sizes(1)?.first())?,
    };
    Ok(vec![x.resized(x.axis(step.integer("axis", -1))?, step.size_or_fresh(count.size()))?; 2])
}

/// Operators that keep the shape, and compute each element from all those along some axes.
pub fn along_axes(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    let from = |first: usize| (first as i64..x.rank() as i64).collect();
    let axes: Vec<i64> = match step.node.op() {
        "CumSum" | "CumProd" => known(step.constants("axis", 1)?)?,
        "MeanVarianceNormalization" => {
            require(step.opset >= 9)?;
            step.attribute_list("axes")?.unwrap_or(&[0, 2, 3]).to_vec()
        }
        "Unique" => step.node.integer("axis").map_or_else(|| from(0), |axis| vec![axis]),
        "Softmax" | "LogSoftmax" | "Hardmax" if step.opset < 13 => from(x.axis(step.integer("axis", 1))?),
        _ => vec![step.integer("axis", -1)],
    };
    for axis in axes {
        if x.has_rows_on(x.axis(axis)?) {
            return Err(Stop::CombinesRows);
        }
    }
    // The size of its output depends on the data.
    require(step.node.op() != "Unique")?;
    Ok(vec![x.like()])
}

pub fn layer_norm(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.input(0)?;
    let first = x.axis(step.integer("axis", -1))?;
    if x.rows.is_some_and(|rows| rows.axis >= first) {
        return Err(Stop::CombinesRows);
    }
    let operands = step.all_inputs()?;
    Ok(vec![broadcast(step.symbols, operands)?])
}

pub fn skip_layer_norm(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let operands = step.all_inputs()?;
    let sum = broadcast(step.symbols, operands)?;
    let statistic = sum.resized(sum.axis(-1)?, Size::ONE)?;
    Ok(vec![sum.clone(), statistic.clone(), statistic, sum])
}

/// The first input of an operator that treats each index of axis 0 by itself. The inputs in `batched` have
/// that axis too, and all others are weights.
fn batch_first<'a>(step: &Step<'a>, batched: &[usize]) -> Outcome<&'a Tensor> {
    let x = step.input(0)?;
    require(x.rank() >= 1 && x.rows.is_none_or(|rows| rows.axis == 0))?;
    step.rows_only_in(&[&[0], batched].concat())?;
    for &input in batched.iter().filter(|&&input| step.has(input)) {
        require(step.input(input)?.row_layout() == x.row_layout())?;
    }
    Ok(x)
}

/// Like [`batch_first`], with one more input that is broadcast to `rank` axes, and so may be shared.
fn batch_first_or_shared<'a>(
    step: &Step<'a>,
    batched: &[usize],
    (input, rank): (usize, usize),
) -> Outcome<&'a Tensor> {
    if !step.has(input) {
        return batch_first(step, batched);
    }
    let extra = step.input(input)?;
    if extra.rows.is_none() && extra.widened(rank)?.shape[0] == Size::ONE {
        return batch_first(step, batched);
    }
    require(extra.rank() == rank)?;
    batch_first(step, &[batched, &[input]].concat())
}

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

/// `RNN`, `GRU` and `LSTM`, whose input is `[time, batch, features]`.
pub fn recurrent(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.input(0)?;
    require(x.rank() == 3 && !step.flag("layout"))?;
    if x.has_rows_on(0) {
        return Err(Stop::CombinesRows);
    }
    require(!x.has_rows_on(2))?;
    let with_rows_on = |axis| x.rows.map(|rows| RowAxis { axis, ..rows });
    // The lengths of the sequences, and the initial states.
    step.rows_only_in(&[0, 4, 5, 6])?;
    for (input, axis) in [(4, 0), (5, 1), (6, 1)].into_iter().filter(|&(input, _)| step.has(input)) {
        require(step.input(input)?.row_layout() == with_rows_on(axis).map(|rows| (rows, x.shape[1])))?;
    }
    let directions = Size::of(if step.text("direction") == b"bidirectional" { 2 } else { 1 });
    let hidden = Size::of(known(step.node.integer("hidden_size"))?);
    let state = Tensor::new(vec![directions, x.shape[1], hidden], with_rows_on(1));
    Ok(vec![
        Tensor::new(vec![x.shape[0], directions, x.shape[1], hidden], with_rows_on(2)),
        state.clone(),
        state,
    ])
}

/// `EmbedLayerNormalization`: the embeddings, the number of tokens in each row, and the sum before normalising.
pub fn embed(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let ids = batch_first_or_shared(step, &[1, 7], (8, 2))?;
    let width = *known(step.input(2)?.shape.get(1))?;
    let embedded = Tensor::new([&ids.shape[..], &[width]].concat(), ids.rows);
    Ok(vec![embedded.clone(), ids.with_axes([Some(0)])?, embedded])
}

/// The standard `Attention`, and ONNX Runtime's `Attention` and `MultiHeadAttention`.
pub fn attention(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let is_packed = step.node.op() == "Attention" && !step.node.is_default_domain();
    // The inputs for each row are keys, values, padding masks and caches. The other one is added to the scores.
    let query = match step.node.op() {
        "MultiHeadAttention" => batch_first_or_shared(step, &[1, 2, 4, 6, 7], (5, 4))?,
        // Its cache has the batch on axis 1.
        _ if is_packed => require(!step.has(4)).and_then(|()| batch_first_or_shared(step, &[3], (5, 4)))?,
        _ => batch_first_or_shared(step, &[1, 2, 4, 5, 6], (3, 4))?,
    };
    require(query.rank() == 3 || (query.rank() == 4 && step.node.is_default_domain()))?;
    let width = match step.attribute_list("qkv_hidden_sizes")? {
        Some(sizes) => sizes.get(2).map(|&size| Size::of(size)),
        None if is_packed => step.input(1)?.shape.get(1).and_then(|size| size.over(Size::of(3))),
        None => None,
    };
    let result = query.resized(query.rank() - 1, step.size_or_fresh(width))?;
    let mut cache = || {
        let shape = [query.shape[0]].into_iter().chain((0..3).map(|_| step.symbols.fresh()));
        Tensor::new(shape.collect(), query.rows)
    };
    Ok(if is_packed { vec![result] } else { vec![result, cache(), cache()] })
}
