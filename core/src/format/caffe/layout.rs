//! What the axes of an input stand for, which the layers that read it tell.

use std::collections::HashMap;

use super::plan::{BlobId, Plan};

#[derive(Clone, Copy, Default)]
pub enum Layout {
    /// Rows along axis 0, which are images if there are four axes.
    #[default]
    Batch,
    /// `[steps, batch, ...]`, for a recurrent layer.
    Sequence,
    /// `[1, batch, size]`, the state of a recurrent layer.
    State,
    /// Regions of interest, each of five numbers.
    Regions,
}

impl Layout {
    /// The symbol of an axis that may be free.
    pub fn role(self, axis: usize, shape: &[i64]) -> Option<&'static str> {
        match (self, axis, shape) {
            (Self::Batch, 0, _) | (Self::Sequence | Self::State, 1, _) => Some("batch"),
            (Self::Batch, 2, [_, _, _, _]) => Some("height"),
            (Self::Batch, 3, [_, _, _, _]) => Some("width"),
            (Self::Sequence, 0, _) => Some("steps"),
            (Self::Regions, 2, [1, 1, _, 5]) | (Self::Regions, 0, [_, 5, ..]) => Some("regions"),
            _ => None,
        }
    }
}

/// Layer types whose bottoms have the leading axes of their tops.
const KEEP_LAYOUT: [&str; 11] = [
    "Concat",
    "Dropout",
    "Eltwise",
    "Embed",
    "InnerProduct",
    "Power",
    "ReLU",
    "Sigmoid",
    "Slice",
    "Split",
    "TanH",
];

/// The layout of each blob that is not a plain batch.
pub fn infer(plan: &Plan<'_>) -> HashMap<BlobId, Layout> {
    let mut layouts = HashMap::new();
    for step in plan.steps.iter().rev() {
        let (kind, bottoms) = (step.layer.r#type(), step.bottoms.iter().copied());
        match kind {
            "LSTM" | "RNN" => {
                // With `expose_hidden`, each top after the first has a bottom at the end of the list.
                layouts.extend(bottoms.clone().rev().take(step.tops.len() - 1).map(|id| (id, Layout::State)));
                layouts.extend(bottoms.take(2).map(|id| (id, Layout::Sequence)));
            }
            "ROIPooling" | "PSROIPooling" => layouts.extend(bottoms.skip(1).map(|id| (id, Layout::Regions))),
            _ if KEEP_LAYOUT.contains(&kind) => {
                if let Some(&layout) = step.tops.iter().find_map(|id| layouts.get(id)) {
                    layouts.extend(bottoms.map(|id| (id, layout)));
                }
            }
            _ => {}
        }
    }
    layouts
}
