//! Layers that pool regions of interest. A region is five numbers: its image, then left, top, right and bottom.

use super::{Builder, Layer, Value, expect_images, positive};
use crate::DType;
use crate::error::{Result, bail};
use crate::format::caffe::extent::{Extent, sizes};
use crate::format::caffe::fillers::bounded_count;
use crate::format::onnx::proto::Attribute;

/// The feature maps, and the regions as a matrix.
fn operands<'a>(b: &mut Builder<'_>, bottoms: &'a [Value], scale: f32) -> Result<(&'a Value, Value)> {
    let [x, regions] = bottoms else { bail!(BadModel, "it needs a second bottom, which holds the regions") };
    expect_images(x)?;
    let shape = sizes(&regions.dims);
    if shape.iter().rfind(|&&size| size != 1) != Some(&5) {
        bail!(BadModel, "its second bottom has shape {shape:?}, but must have 5 numbers for each region");
    }
    if !scale.is_normal() || scale < 0.0 {
        bail!(BadModel, "`spatial_scale` must be positive, not {scale}");
    }
    b.mixes_rows();
    let count = Extent::quotient(&regions.dims, shape.iter().product::<i64>() / 5);
    let name = b.op_with_lists("Reshape", &regions.name, &[&[-1, 5]]);
    Ok((x, Value { name, dims: vec![count, Extent::fixed(5)] }))
}

/// Fast R-CNN's: the maximum in each bin of each region.
pub fn roi_pooling(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value]) -> Result<Value> {
    let p = layer.roi_pooling_param.unwrap_or_default();
    let bins = [positive("pooled_h", p.pooled_h())?, positive("pooled_w", p.pooled_w())?];
    let (x, regions) = operands(b, bottoms, p.spatial_scale())?;
    let attributes =
        [Attribute::integers("pooled_shape", &bins), Attribute::number("spatial_scale", p.spatial_scale())];
    let name = b.op("MaxRoiPool", &[&x.name, &regions.name], attributes);
    Ok(Value { name, dims: [&regions.dims[..1], &x.dims[1..2], &bins.map(Extent::fixed)].concat() })
}

/// R-FCN's: the average in each bin of each region, where each bin reads channels of its own. The sums come from
/// summed-area tables, so a bin costs four lookups whatever its size.
pub fn ps_roi_pooling(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value]) -> Result<Value> {
    let p = layer.psroi_pooling_param.unwrap_or_default();
    let (outputs, bins) = (positive("output_dim", p.output_dim())?, positive("group_size", p.group_size())?);
    let (x, regions) = operands(b, bottoms, p.spatial_scale())?;
    let (channels, cells) = (b.fixed(&x.dims[1..2])?[0], bounded_count(&[bins, bins])? as i64);
    if channels != outputs * cells {
        bail!(
            BadModel,
            "its bottom has {channels} channels, but must have {outputs} for each of {cells} bins"
        );
    }
    let (table, [rows, columns]) = summed_areas(b, x, outputs, cells);

    // The bounds of the bins, and all that follows, broadcast to [regions, bins, bins].
    let image = b.slice(&regions.name, 1, 0..1);
    let image = b.indices(&image, i32::MAX.into());
    let image = b.op_with_lists("Unsqueeze", &image, &[&[2]]);
    let corners = round(b, &regions.name);
    let [top, bottom] = bin_bounds(b, &corners, x, 2, bins, p.spatial_scale());
    let [left, right] = bin_bounds(b, &corners, x, 3, bins, p.spatial_scale());

    let cell = b.constant(&[bins, bins], &(0..cells).collect::<Vec<_>>());
    let first_plane = b.op_with_lists("Mul", &image, &[&[cells]]);
    let plane = b.op("Add", &[&first_plane, &cell], []);
    let first_row = b.op("Mul", &[&plane, &rows], []);
    let [above_bottom, above_top] = [&bottom, &top].map(|y| {
        let row = b.op("Add", &[&first_row, y], []);
        let start = b.op("Mul", &[&row, &columns], []);
        let [to_right, to_left] = [&right, &left].map(|x| {
            let position = b.op("Add", &[&start, x], []);
            b.op("Gather", &[&table, &position], [])
        });
        b.op("Sub", &[&to_right, &to_left], [])
    });
    let sums = b.op("Sub", &[&above_bottom, &above_top], []);
    let sums = b.cast(&sums, DType::Float32);

    let (height, width) = (b.op("Sub", &[&bottom, &top], []), b.op("Sub", &[&right, &left], []));
    let area = b.op("Mul", &[&height, &width], []);
    let area = b.cast(&area, DType::Float32);
    // An empty bin has the sum 0, which is also its result.
    let area = b.op_with("Max", &area, 1.0);
    let area = b.op_with_lists("Unsqueeze", &area, &[&[3]]);
    let means = b.op("Div", &[&sums, &area], []);
    let dims = [&regions.dims[..1], &[outputs, bins, bins].map(Extent::fixed)].concat();
    Ok(Value { name: b.transpose(&means, &[0, 3, 1, 2]), dims })
}

/// The sum of all pixels above and to the left of each corner of a pixel, as a matrix with a row for each image,
/// bin and corner, and a column for each output. Also the numbers of corners down and across. The sums are
/// doubles, because a small bin is a difference of large sums.
fn summed_areas(b: &mut Builder<'_>, x: &Value, outputs: i64, cells: i64) -> (String, [String; 2]) {
    let padded = b.op_with_lists("Pad", &x.name, &[&[0, 0, 1, 1, 0, 0, 0, 0]]);
    let (leading, plane) = (b.integers(&[-1, outputs, cells]), b.shape(&padded, 2..4));
    let shape = b.concat(&[&leading, &plane], 0);
    let split = b.op("Reshape", &[&padded, &shape], []);
    let moved = b.transpose(&split, &[0, 2, 3, 4, 1]);
    let mut sums = b.cast(&moved, DType::Float64);
    for axis in [2_i64, 3] {
        let axis = b.constant(&[], &[axis]);
        sums = b.op("CumSum", &[&sums, &axis], []);
    }
    (
        b.op_with_lists("Reshape", &sums, &[&[-1, outputs]]),
        [b.slice(&plane, 0, 0..1), b.slice(&plane, 0, 1..2)],
    )
}

/// Rounds halves away from zero, as C does. ONNX's Round takes them to the even number.
fn round(b: &mut Builder<'_>, x: &str) -> String {
    let (sign, magnitude) = (b.op("Sign", &[x], []), b.op("Abs", &[x], []));
    let raised = b.affine(&magnitude, 1.0, 0.5);
    let whole = b.op("Floor", &[&raised], []);
    b.op("Mul", &[&sign, &whole], [])
}

/// The first pixel of each bin along an axis of `x`, and the pixel after its last. For the height they have the
/// shape `[regions, bins, 1]`, and for the width `[regions, 1, bins]`.
fn bin_bounds(
    b: &mut Builder<'_>,
    corners: &str,
    x: &Value,
    axis: usize,
    bins: i64,
    scale: f32,
) -> [String; 2] {
    let (column, new_axis) = if axis == 2 { (2, 2) } else { (1, 1) };
    let (first, last) =
        (b.slice(corners, 1, column..column + 1), b.slice(corners, 1, column + 2..column + 3));
    let after_last = b.affine(&last, 1.0, 1.0);
    let (start, end) = (b.affine(&first, scale, 0.0), b.affine(&after_last, scale, 0.0));
    let length = b.op("Sub", &[&end, &start], []);
    let length = b.op_with("Max", &length, 0.1);
    let bin_length = b.op_with("Div", &length, bins as f32);
    let counts = b.constant(&[bins + 1], &(0..=bins).map(|count| count as f32).collect::<Vec<_>>());
    let distances = b.op("Mul", &[&bin_length, &counts], []);
    let edges = b.op("Add", &[&distances, &start], []);
    let side = b.shape(&x.name, axis..axis + 1);
    let side = b.cast(&side, DType::Float32);
    [("Floor", 0..bins), ("Ceil", 1..bins + 1)].map(|(rounding, part)| {
        let bounds = b.slice(&edges, 1, part);
        let bounds = b.op(rounding, &[&bounds], []);
        let bounds = b.op("Relu", &[&bounds], []);
        let bounds = b.op("Min", &[&bounds, &side], []);
        let bounds = b.cast(&bounds, DType::Int64);
        b.op_with_lists("Unsqueeze", &bounds, &[&[new_axis]])
    })
}
