//! Non-maximum suppression, as SSD's DetectionOutput does it.

use super::Builder;
use crate::DType;
use crate::error::{Result, bail};
use crate::format::caffe::proto::DetectionOutput;
use crate::format::onnx::proto::Attribute;

/// The score of a box that has been dropped.
pub const DROPPED: f32 = f32::NEG_INFINITY;

/// Takes `scores` of shape `[images, classes, candidates]`, best first, and their `boxes`. The result is the scores as
/// `[images, classes * candidates]`, with the weak ones dropped, and those that overlap a better one of their class.
pub fn suppress(b: &mut Builder<'_>, p: &DetectionOutput, boxes: &str, scores: &str) -> Result<String> {
    let settings = p.nms_param.unwrap_or_default();
    let (overlap, eta) = (settings.nms_threshold(), settings.eta());
    if !(overlap >= 0.0 && eta > 0.0 && eta <= 1.0) {
        bail!(
            BadModel,
            "`nms_threshold` must be at least 0 and `eta` above 0 and at most 1, not {overlap} and {eta}"
        );
    }
    // In Caffe a box whose corners are swapped overlaps nothing. ONNX would swap them back, so it is made empty.
    let (low, high) = (b.slice(boxes, 3, 0..2), b.slice(boxes, 3, 2..4));
    let high = b.op("Max", &[&low, &high], []);
    let boxes = b.concat(&[&low, &high], 3);

    // From here on, there is one list of candidates for each class of each image.
    let lists = b.op("Flatten", &[scores], [Attribute::integer("axis", 2)]);
    let (shape, four) = (b.shape(&lists, 0..2), b.integers(&[4]));
    let shape = b.concat(&[&shape, &four], 0);
    let boxes = b.op("Reshape", &[&boxes, &shape], []);
    let least_score = p.confidence_threshold.unwrap_or(f32::MIN);
    let kept = if eta < 1.0 && overlap > ADAPTS_ABOVE {
        with_falling_threshold(b, &boxes, &lists, [overlap, eta], least_score)
    } else {
        with_fixed_threshold(b, &boxes, &lists, overlap, least_score)
    };
    let shape = b.shape(scores, 0..3);
    let kept = b.op("Reshape", &[&kept, &shape], []);
    Ok(b.op("Flatten", &[&kept], []))
}

fn with_fixed_threshold(
    b: &mut Builder<'_>,
    boxes: &str,
    scores: &str,
    overlap: f32,
    least_score: f32,
) -> String {
    let (count, of_one_class) = (b.shape(scores, 1..2), b.op_with_lists("Unsqueeze", scores, &[&[1]]));
    let [overlap, least_score] = [overlap.min(1.0), least_score].map(|limit| b.constant(&[1], &[limit]));
    let chosen = b.op("NonMaxSuppression", &[boxes, &of_one_class, &count, &overlap, &least_score], []);

    let (list, candidate) = (b.slice(&chosen, 1, 0..1), b.slice(&chosen, 1, 2..3));
    let start = b.op("Mul", &[&list, &count], []);
    let positions = b.op("Add", &[&start, &candidate], []);
    let positions = b.op_with_lists("Squeeze", &positions, &[&[1]]);
    let flat = b.op_with_lists("Reshape", scores, &[&[-1]]);
    let (values, length) = (b.op("Gather", &[&flat, &positions], []), b.shape(&flat, 0..1));
    let dropped = b.fill(&length, DROPPED);
    b.op("ScatterElements", &[&dropped, &positions, &values], [])
}

/// Caffe multiplies the threshold by `eta` after each box that it keeps, as long as the threshold is above this.
const ADAPTS_ABOVE: f32 = 0.5;

/// ONNX's operator has one threshold, so this is a Scan over the candidates. Its state is each list's threshold, and
/// each candidate's largest overlap with a box that was kept.
fn with_falling_threshold(
    b: &mut Builder<'_>,
    boxes: &str,
    scores: &str,
    [overlap, eta]: [f32; 2],
    least_score: f32,
) -> String {
    let (shape, column) = (b.shape(scores, 0..2), b.slice(scores, 1, 0..1));
    let column_shape = b.shape(&column, 0..2);
    let (thresholds, overlaps) = (b.fill(&column_shape, overlap), b.fill(&shape, 0.0));
    let positions = b.positions(scores, 1);
    let positions = b.op("Expand", &[&positions, &shape], []);
    let positions = b.op_with_lists("Unsqueeze", &positions, &[&[2]]);
    let positions = b.transpose(&positions, &[1, 0, 2]);
    let [left, top, right, bottom] = [0, 1, 2, 3].map(|at| {
        let side = b.slice(boxes, 2, at..at + 1);
        b.op_with_lists("Squeeze", &side, &[&[2]])
    });
    let (width, height) = (b.op("Sub", &[&right, &left], []), b.op("Sub", &[&bottom, &top], []));
    let areas = b.op("Mul", &[&width, &height], []);

    let body = b.body(3, |b, arguments| {
        let (threshold, overlaps) = (&arguments[0], &arguments[1]);
        let position = b.cast(&arguments[2], DType::Int64);
        let own = |b: &mut Builder<'_>, of: &str| {
            b.op("GatherElements", &[of, &position], [Attribute::integer("axis", 1)])
        };
        let [width, height] = [(&left, &right), (&top, &bottom)].map(|(low, high)| {
            let (own_low, own_high) = (own(b, low), own(b, high));
            let (low, high) = (b.op("Max", &[low, &own_low], []), b.op("Min", &[high, &own_high], []));
            let length = b.op("Sub", &[&high, &low], []);
            b.op("Relu", &[&length], [])
        });
        let (shared, area) = (b.op("Mul", &[&width, &height], []), own(b, &areas));
        let sum = b.op("Add", &[&areas, &area], []);
        let union = b.op("Sub", &[&sum, &shared], []);
        let union = b.op_with("Max", &union, f32::MIN_POSITIVE);
        let new_overlaps = b.op("Div", &[&shared, &union], []);
        let new_overlaps = b.op("Max", &[overlaps, &new_overlaps], []);

        let (overlap, score) = (own(b, overlaps), own(b, scores));
        let is_apart = b.op("LessOrEqual", &[&overlap, threshold], []);
        let is_strong = b.op_with("Greater", &score, least_score);
        let is_kept = b.op("And", &[&is_apart, &is_strong], []);
        let is_high = b.op_with("Greater", threshold, ADAPTS_ABOVE);
        let falls = b.op("And", &[&is_kept, &is_high], []);
        let (lower, dropped) = (b.affine(threshold, eta, 0.0), b.constant(&[], &[DROPPED]));
        vec![
            b.op("Where", &[&falls, &lower, threshold], []),
            b.op("Where", &[&is_kept, &new_overlaps, overlaps], []),
            b.op("Where", &[&is_kept, &score, &dropped], []),
        ]
    });
    let attributes = [Attribute::of_graph("body", body), Attribute::integer("num_scan_inputs", 1)];
    b.op("Scan", &[&thresholds, &overlaps, &positions], attributes);
    let [_, kept] = [b.extra_output(), b.extra_output()];
    b.transpose(&kept, &[1, 0, 2])
}
