//! Finds the Crop layers that mean one thing in BVLC's Caffe and another in the forks of HED and the first FCN.
//!
//! Those forks have no `crop_param`. They follow each bottom back to the input, and crop so that the pixels of the
//! two line up. BVLC's Crop starts at offset 0 unless it is told otherwise.

use std::collections::HashMap;

use super::layers::window;
use super::plan::{BlobId, Plan};
use super::proto::Layer;

/// Along one axis of a blob, pixel `p` is centred on the input's coordinate `origin + p * step`.
#[derive(Clone, Copy)]
struct Grid {
    origin: f64,
    step: f64,
}

/// The grids of a layer's tops, along the height and width, from those of its first bottom.
fn follow(layer: &Layer, mut grids: [Grid; 2]) -> Option<[Grid; 2]> {
    match layer.r#type() {
        "Convolution" | "ConvolutionDepthwise" | "DepthwiseConvolution" | "Pooling" | "Deconvolution" => {
            for (grid, window) in grids.iter_mut().zip(window::of_images(layer)?) {
                let (centre, stride) = (window.first_centre(), window.stride as f64);
                *grid = match layer.r#type() {
                    "Deconvolution" => {
                        Grid { origin: grid.origin - centre * grid.step / stride, step: grid.step / stride }
                    }
                    _ => Grid { origin: grid.origin + centre * grid.step, step: grid.step * stride },
                };
            }
            Some(grids)
        }
        "AbsVal" | "BatchNorm" | "Bias" | "BNLL" | "Concat" | "Dropout" | "Eltwise" | "ELU" | "Exp"
        | "LRN" | "MVN" | "Normalize" | "Power" | "PReLU" | "ReLU" | "Scale" | "Sigmoid" | "Softmax"
        | "Split" | "TanH" | "Threshold" => Some(grids),
        _ => None,
    }
}

/// A warning for each Crop without settings that those forks would shift.
pub fn warnings(plan: &Plan<'_>) -> Vec<String> {
    let mut grids: HashMap<BlobId, [Grid; 2]> =
        plan.inputs.iter().map(|&id| (id, [Grid { origin: 0.0, step: 1.0 }; 2])).collect();
    let mut warnings = Vec::new();
    for step in &plan.steps {
        let bottom = |position: usize| grids.get(step.bottoms.get(position)?).copied();
        let top = match (step.layer.r#type(), bottom(0), bottom(1)) {
            ("Crop", Some(from), Some(to)) if step.layer.crop_param.is_none() => {
                let offset = |axis: usize| ((to[axis].origin - from[axis].origin) / from[axis].step).round();
                let (down, across) = (offset(0), offset(1));
                let is_comparable = (0..2).all(|axis| (from[axis].step / to[axis].step - 1.0).abs() < 1e-9);
                if is_comparable && down.min(across) >= 0.0 && down.max(across) > 0.0 {
                    warnings.push(format!(
                        "layer \"{}\" (Crop) has no offset, so it crops from the corner, as BVLC's Caffe does. The \
                         forks of HED and FCN align the bottoms instead. If the net comes from one, the result is \
                         shifted: add `crop_param {{ offset: {down} offset: {across} }}`",
                        step.layer.name()
                    ));
                }
                Some(to)
            }
            ("Crop", _, to) => to,
            (_, from, _) => from.and_then(|from| follow(step.layer, from)),
        };
        grids.extend(step.tops.iter().filter_map(|&id| Some((id, top?))));
    }
    warnings
}
