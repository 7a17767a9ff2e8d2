//! Whether the shapes of a graph's outputs follow from the shapes of its inputs, whatever their values are.

use std::collections::HashSet;

use bytes::Bytes;

use super::is_standard;
use super::proto::{Model, Node};

/// The sizes of their results depend on the values that they read.
const SIZED_BY_DATA: [&str; 10] = [
    "Compress",
    "ImageDecoder",
    "NonMaxSuppression",
    "NonZero",
    "StringNormalizer",
    "StringSplit",
    "Unique",
    "CastMap",
    "Optional",
    "OptionalGetElement",
];

/// The first of a node's inputs from which on their values give sizes.
fn first_size_input(node: &Node) -> Option<usize> {
    match node.op() {
        "Range" | "ConstantOfShape" | "BlackmanWindow" | "HammingWindow" | "HannWindow"
        | "MelWeightMatrix" => Some(0),
        "AffineGrid" | "CenterCropPad" | "Col2Im" | "DFT" | "DynamicSlice" | "Expand" | "OneHot" | "Pad"
        | "Reshape" | "Resize" | "STFT" | "Slice" | "Split" | "Squeeze" | "Tile" | "TopK" | "Unsqueeze"
        | "Upsample" => Some(1),
        "MaxUnpool" => Some(2),
        op => op.starts_with("Reduce").then_some(1),
    }
}

/// False also when that is unknown.
pub(super) fn holds(model: &Model) -> bool {
    let Some(graph) = model.graph.as_ref().filter(|_| model.functions.is_empty()) else { return false };
    // The values that are the same in every run whose inputs have the same shapes.
    let mut fixed: HashSet<&Bytes> = graph.initializers.iter().map(|tensor| &tensor.name).collect();
    // Since IR version 4, a caller may replace an initializer that is also an input.
    graph.inputs.iter().filter(|_| model.ir_version >= 4).for_each(|port| _ = fixed.remove(&port.name));
    graph.nodes.iter().all(|node| {
        let op = node.op();
        let are_fixed =
            |first: usize| node.inputs.iter().skip(first).all(|name| name.is_empty() || fixed.contains(name));
        let is_static = is_standard(node)
            && node.subgraphs().next().is_none()
            && !SIZED_BY_DATA.contains(&op)
            && !op.contains("Sequence")
            && first_size_input(node).is_none_or(are_fixed);
        let is_random = op.starts_with("Random") || matches!(op, "Bernoulli" | "Multinomial" | "Dropout");
        if matches!(op, "Shape" | "Size") || !is_random && are_fixed(0) {
            fixed.extend(&node.outputs);
        }
        is_static
    })
}
