//! SSD's PriorBox: the default boxes around each cell of a feature map.

use super::{Builder, Layer, Value, expect_images};
use crate::DType;
use crate::error::{Result, bail};
use crate::format::caffe::extent::Extent;
use crate::format::caffe::proto::PriorBox;

/// The limit on the number of sizes, and on that of aspect ratios.
const MAX_LISTED: usize = 256;

/// The top is `[1, 2, 4 * boxes]`: the corners of the boxes as fractions of the image, then their variances. It is
/// computed in the graph, so that it follows the size of the image.
pub fn prior_box(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value]) -> Result<Value> {
    let p = layer.prior_box_param.clone().unwrap_or_default();
    let [map, image] = bottoms else { bail!(BadModel, "it needs the image as its second bottom") };
    bottoms.iter().try_for_each(expect_images)?;
    let boxes = box_sizes(&p)?;
    let variances = match p.variance[..] {
        [] => vec![0.1; 4],
        [variance] => vec![variance; 4],
        [_, _, _, _] => p.variance.clone(),
        _ => bail!(BadModel, "it has {} `variance` fields, but takes 1 or 4", p.variance.len()),
    };
    let image_size =
        pair("img_size", [p.img_size, p.img_h, p.img_w].map(|size| size.map(|size| size as f32)))?;
    let steps = pair("step", [p.step, p.step_h, p.step_w])?;

    // Each cell has a row of `left, top, right, bottom` for all of its boxes, so x and y alternate in it.
    let row = [4 * boxes.len() as i64];
    let offsets =
        boxes.iter().flat_map(|[width, height]| [-width, -height, *width, *height].map(|side| side / 2.0));
    let mut corners = b.constant(&row, &offsets.collect::<Vec<_>>());
    let mut sides = Vec::new();
    for (at, is_this_axis, shape) in [(1, [1_f32, 0.0], &[-1, 1][..]), (0, [0.0, 1.0], &[-1, 1, 1])] {
        let side = match image_size {
            Some(size) => b.constant(&[1], &[size[at]]),
            None => side_of(b, image, 2 + at),
        };
        let step = match steps {
            Some(steps) => b.constant(&[1], &[steps[at]]),
            None => {
                let cells = side_of(b, map, 2 + at);
                b.op("Div", &[&side, &cells], [])
            }
        };
        let cells = b.positions(&map.name, 2 + at);
        let cells = b.affine(&cells, 1.0, p.offset());
        let centres = b.op("Mul", &[&cells, &step], []);
        let centres = b.op_with_lists("Reshape", &centres, &[shape]);
        let is_this_axis = b.constant(&row, &is_this_axis.repeat(2 * boxes.len()));
        let centres = b.op("Mul", &[&centres, &is_this_axis], []);
        corners = b.op("Add", &[&corners, &centres], []);
        sides.push(b.op("Mul", &[&side, &is_this_axis], []));
    }
    let sides = b.op("Add", &[&sides[0], &sides[1]], []);
    let corners = b.op("Div", &[&corners, &sides], []);
    let corners = if p.clip() { b.clip(&corners, 0.0, 1.0) } else { corners };

    let (variances, shape) = (b.constant(&row, &variances.repeat(boxes.len())), b.shape(&corners, 0..3));
    let variances = b.op("Expand", &[&variances, &shape], []);
    let both = b.concat(&[&corners, &variances], 0);
    let cells = Extent::product(&map.dims[2..]);
    let length = Extent::derived(cells.size.saturating_mul(row[0]), [&cells]);
    let name = b.op_with_lists("Reshape", &both, &[&[1, 2, -1]]);
    Ok(Value { name, dims: vec![Extent::fixed(1), Extent::fixed(2), length] })
}

fn side_of(b: &mut Builder<'_>, x: &Value, axis: usize) -> String {
    let side = b.shape(&x.name, axis..axis + 1);
    b.cast(&side, DType::Float32)
}

/// A setting for the height and width, which the net gives once for both, or once for each, or not at all.
fn pair(field: &str, values: [Option<f32>; 3]) -> Result<Option<[f32; 2]>> {
    match values {
        [None, None, None] => Ok(None),
        [Some(both), None, None] if both > 0.0 => Ok(Some([both; 2])),
        [None, Some(height), Some(width)] if height > 0.0 && width > 0.0 => Ok(Some([height, width])),
        _ => bail!(BadModel, "set a positive `{field}`, or else both its height and its width"),
    }
}

/// The width and height of each box of a cell, in pixels.
fn box_sizes(p: &PriorBox) -> Result<Vec<[f32; 2]>> {
    let (least, most) = (&p.min_size, &p.max_size);
    if !(1..=MAX_LISTED).contains(&least.len()) || p.aspect_ratio.len() > MAX_LISTED {
        bail!(
            BadModel,
            "it needs a `min_size`, and takes at most {MAX_LISTED} of them and of `aspect_ratio`"
        );
    }
    if !most.is_empty() && most.len() != least.len() {
        bail!(BadModel, "it has {} `min_size` fields, but {} `max_size` fields", least.len(), most.len());
    }
    if !least.iter().chain(most).chain(&p.aspect_ratio).all(|&number| number > 0.0) {
        bail!(BadModel, "its sizes and aspect ratios must be positive");
    }
    let mut ratios = vec![1_f32];
    for &ratio in &p.aspect_ratio {
        if ratios.iter().all(|known| (known - ratio).abs() >= 1e-6) {
            ratios.push(ratio);
            ratios.extend(p.flip().then(|| ratio.recip()));
        }
    }
    let mut boxes = Vec::new();
    for (at, &size) in least.iter().enumerate() {
        boxes.push([size; 2]);
        boxes.extend(most.get(at).map(|larger| [(size * larger).sqrt(); 2]));
        boxes.extend(ratios[1..].iter().map(|ratio| [size * ratio.sqrt(), size / ratio.sqrt()]));
    }
    Ok(boxes)
}
