//! SSD's DetectionOutput: decodes boxes, suppresses those that overlap, and lists the best.

use super::suppression::{DROPPED, suppress};
use super::{Builder, Layer, Value, positive};
use crate::error::{Result, bail};
use crate::format::caffe::extent::{Extent, sizes};
use crate::format::caffe::fillers::bounded_count;
use crate::format::caffe::proto::DetectionOutput;
use crate::format::caffe::proto::detection_output::Coding;
use crate::format::onnx::proto::Attribute;

/// The top is `[1, 1, rows, 7]`, in OpenCV's order and with its padding. A fourth bottom is the image, which Caffe only draws on.
pub fn detection_output(b: &mut Builder<'_>, layer: &Layer, bottoms: &[Value]) -> Result<Value> {
    let p = layer.detection_output_param.clone().unwrap_or_default();
    let [locations, confidences, priors, ..] = bottoms else {
        bail!(BadModel, "it needs three bottoms: locations, confidences and prior boxes")
    };
    let classes = bounded_count(&[positive("num_classes", p.num_classes())?])? as i64;
    let box_sets = if p.share_location() { 1 } else { classes };
    check_shapes([locations, confidences, priors], classes, box_sets)?;
    let labels: Vec<i64> =
        (0..classes).filter(|&label| label != i64::from(p.background_label_id())).collect();
    if labels.is_empty() {
        bail!(BadModel, "its only class is the background");
    }
    b.mixes_rows();

    // The candidates are the best boxes of each class, best first: [images, classes, candidates].
    let scores = b.op_with_lists("Reshape", &confidences.name, &[&[0, -1, classes]]);
    let scores = b.transpose(&scores, &[0, 2, 1]);
    let scores = b.pick(&scores, 1, &labels);
    let limit = p.nms_param.unwrap_or_default().top_k();
    let (scores, chosen) = best(b, &scores, 2, if limit > 0 { limit } else { i32::MAX });
    let chosen = b.op_with_lists("Unsqueeze", &chosen, &[&[3]]);
    let boxes = decode(b, &p, locations, priors, box_sets);
    let (boxes, batch_axes) = match p.share_location() {
        true => (b.op_with_lists("Squeeze", &boxes, &[&[1]]), 1),
        false => (b.pick(&boxes, 1, &labels), 2),
    };
    let boxes = b.op("GatherND", &[&boxes, &chosen], [Attribute::integer("batch_dims", batch_axes)]);

    let survivors = suppress(b, &p, &boxes, &scores)?;
    let keep = p.keep_top_k();
    let (kept, positions) = best(b, &survivors, 1, if keep >= 0 { keep } else { i32::MAX });
    let rows = candidate_rows(b, &labels, &boxes, &scores);
    let rows_per_image = bounded_count(&[keep.max(1).into()])? as i64;
    let name = list(b, &rows, &kept, &positions, rows_per_image);
    let length = locations.dims[0].size * rows_per_image;
    let length =
        if keep >= 0 { Extent::derived(length, &locations.dims[..1]) } else { Extent::of_data(length) };
    Ok(Value { name, dims: vec![Extent::fixed(1), Extent::fixed(1), length, Extent::fixed(7)] })
}

fn check_shapes(bottoms: [&Value; 3], classes: i64, box_sets: i64) -> Result<()> {
    let [locations, confidences, priors] = bottoms.map(|bottom| sizes(&bottom.dims));
    let count = match priors[..] {
        [_, 2, length] | [_, 2, length, 1] if length % 4 == 0 => length / 4,
        _ => bail!(BadModel, "its prior boxes have shape {priors:?}, but must have [1, 2, 4 * boxes]"),
    };
    for (noun, shape, each) in
        [("locations", &locations, 4 * box_sets), ("confidences", &confidences, classes)]
    {
        if shape.len() < 2 || shape[0] != locations[0] || shape[1..].iter().product::<i64>() != count * each {
            bail!(
                BadModel,
                "its {noun} have shape {shape:?}, but each image needs {each} for each of {count} boxes"
            );
        }
    }
    Ok(())
}

/// The largest values along an axis, at most `limit` of them, and their positions.
fn best(b: &mut Builder<'_>, x: &str, axis: usize, limit: i32) -> (String, String) {
    let length = b.shape(x, axis..axis + 1);
    let count = b.op_with_lists("Min", &length, &[&[limit.into()]]);
    (b.op("TopK", &[x, &count], [Attribute::integer("axis", axis as i64)]), b.extra_output())
}

/// The corners of each predicted box: `[images, box_sets, priors, 4]`.
fn decode(
    b: &mut Builder<'_>,
    p: &DetectionOutput,
    locations: &Value,
    priors: &Value,
    box_sets: i64,
) -> String {
    // The priors are the last axis meanwhile, so that each operator works on long rows.
    let halves = |b: &mut Builder<'_>, x: &str| [b.slice(x, -2, 0..2), b.slice(x, -2, 2..4)];
    let priors = b.slice(&priors.name, 0, 0..1);
    let priors = b.op_with_lists("Reshape", &priors, &[&[2, -1, 4]]);
    let priors = b.transpose(&priors, &[0, 2, 1]);
    let corners = b.slice(&priors, 0, 0..1);
    let offsets = b.op_with_lists("Reshape", &locations.name, &[&[0, -1, box_sets, 4]]);
    let mut offsets = b.transpose(&offsets, &[0, 2, 3, 1]);
    if !p.variance_encoded_in_target() {
        let variances = b.slice(&priors, 0, 1..2);
        offsets = b.op("Mul", &[&offsets, &variances], []);
    }
    let [low, high] = halves(b, &corners);
    let size = b.op("Sub", &[&high, &low], []);
    let boxes = match p.code_type() {
        Coding::Corner => b.op("Add", &[&corners, &offsets], []),
        Coding::CornerSize => {
            let sizes = b.concat(&[&size, &size], -2);
            let moves = b.op("Mul", &[&offsets, &sizes], []);
            b.op("Add", &[&corners, &moves], [])
        }
        Coding::CenterSize => {
            let [shift, log_growth] = halves(b, &offsets);
            let (sum, moves) = (b.op("Add", &[&low, &high], []), b.op("Mul", &[&shift, &size], []));
            let middle = b.affine(&sum, 0.5, 0.0);
            let centre = b.op("Add", &[&moves, &middle], []);
            let (growth, half) = (b.op("Exp", &[&log_growth], []), b.affine(&size, 0.5, 0.0));
            let reach = b.op("Mul", &[&growth, &half], []);
            let [low, high] = ["Sub", "Add"].map(|operator| b.op(operator, &[&centre, &reach], []));
            b.concat(&[&low, &high], -2)
        }
    };
    let boxes = if p.clip() { b.clip(&boxes, 0.0, 1.0) } else { boxes };
    b.transpose(&boxes, &[0, 1, 3, 2])
}

/// A row of `image, label, score, left, top, right, bottom` for each candidate: `[images, classes * candidates, 7]`.
fn candidate_rows(b: &mut Builder<'_>, labels: &[i64], boxes: &str, scores: &str) -> String {
    let scores = b.op_with_lists("Unsqueeze", scores, &[&[3]]);
    let (shape, images) = (b.shape(&scores, 0..4), b.positions(&scores, 0));
    let images = b.op_with_lists("Unsqueeze", &images, &[&[1, 2, 3]]);
    let labels: Vec<f32> = labels.iter().map(|&label| label as f32).collect();
    let labels = b.constant(&[labels.len() as i64, 1, 1], &labels);
    let [images, labels] = [images, labels].map(|column| b.op("Expand", &[&column, &shape], []));
    let rows = b.concat(&[&images, &labels, &scores, boxes], 3);
    b.op_with_lists("Reshape", &rows, &[&[0, -1, 7]])
}

/// Each image's `rows` at its `positions`, unless their `scores` say that they are dropped. Rows of zeros follow,
/// until there are `rows_per_image` for each image.
fn list(b: &mut Builder<'_>, rows: &str, scores: &str, positions: &str, rows_per_image: i64) -> String {
    let positions = b.op_with_lists("Unsqueeze", positions, &[&[2]]);
    let chosen = b.op("GatherND", &[rows, &positions], [Attribute::integer("batch_dims", 1)]);
    let chosen = b.op_with_lists("Reshape", &chosen, &[&[-1, 7]]);
    let scores = b.op_with_lists("Reshape", scores, &[&[-1]]);
    let is_kept = b.op_with("Greater", &scores, DROPPED);
    let found = b.op("Compress", &[&chosen, &is_kept], [Attribute::integer("axis", 0)]);

    let (images, count) = (b.shape(rows, 0..1), b.shape(&found, 0..1));
    let least = b.op_with_lists("Mul", &images, &[&[rows_per_image]]);
    let missing = b.op("Sub", &[&least, &count], []);
    let (missing, seven) = (b.op_with_lists("Max", &missing, &[&[0]]), b.integers(&[7]));
    let shape = b.concat(&[&missing, &seven], 0);
    let padding = b.fill(&shape, 0.0);
    let padded = b.concat(&[&found, &padding], 0);
    b.op_with_lists("Unsqueeze", &padded, &[&[0, 1]])
}
