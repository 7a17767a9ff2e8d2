//! Finds operators that make one row's result depend on other rows, which rules out batching.
//!
//! It follows axis 0 of the inputs through the operators that are known to keep it in place, and so
//! reports only what is certain.

use std::collections::HashMap;

use bytes::Bytes;

use super::proto::{Graph, Model, Node, Tensor, text};
use crate::format::sniff::contains;

/// These take one scale from the whole tensor.
const QUANTIZERS: [&str; 3] = ["DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"];
const QUANTIZES: &str = "takes one scale from the whole batch";

/// Stands for an undeclared rank: so large that no negative axis reaches axis 0.
const UNKNOWN_RANK: i64 = 1 << 20;

/// Operators whose first output has the axes of their first input.
#[rustfmt::skip]
const SAME_AXES: &[&str] = &[
    "Abs", "AveragePool", "BatchNormalization", "Binarizer", "Cast", "Ceil", "Celu", "Clip", "Conv",
    "ConvTranspose", "Cos", "CumSum", "DequantizeLinear", "Dropout", "Elu", "Erf", "Exp", "Floor", "Gelu",
    "GlobalAveragePool", "GlobalMaxPool", "HardSigmoid", "HardSwish", "Hardmax", "Identity", "Imputer",
    "InstanceNormalization", "LRN", "LayerNormalization", "LeakyRelu", "Log", "LogSoftmax", "LpNormalization",
    "MaxPool", "Mish", "Neg", "Normalizer", "Not", "PRelu", "QuantizeLinear", "Reciprocal", "Relu", "Round",
    "Scaler", "Selu", "Sigmoid", "Sign", "Sin", "Softmax", "Softplus", "Softsign", "Sqrt", "Tanh", "TopK",
];

#[rustfmt::skip]
const BROADCASTING: &[&str] = &[
    "Add", "And", "Div", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Mean", "Min",
    "Mod", "Mul", "Or", "Pow", "Sub", "Sum", "Where", "Xor",
];

pub fn find_mixer(model: &Model) -> Option<String> {
    let always = model.all_nodes().into_iter().find_map(|node| {
        let trains = node.integer("training_mode") == Some(1)
            || node.outputs.iter().skip(1).any(|name| !name.is_empty());
        match node.op() {
            op if QUANTIZERS.contains(&op) => Some(describe(node, QUANTIZES)),
            "BatchNormalization" if trains => Some(describe(node, "is in training mode")),
            _ => None,
        }
    });
    let graph = model.graph.as_ref()?;
    always.or_else(|| {
        let standard = model.opsets.iter().find(|opset| opset.domain.is_empty() || opset.domain == "ai.onnx");
        let mut flow = Flow { opset: standard.map_or(0, |opset| opset.version), ..Flow::default() };
        for port in &graph.inputs {
            match port.axes() {
                None => flow.batched.insert(&port.name, UNKNOWN_RANK),
                Some([first, rest @ ..]) if first.size.is_none_or(|size| size < 0) => {
                    flow.batched.insert(&port.name, rest.len() as i64 + 1)
                }
                Some(_) => None,
            };
        }
        flow.search(graph)
    })
}

/// For the ORT format, whose graph is not read: it holds each operator's name as a length and the text.
pub fn find_mixer_by_name(model: &[u8]) -> Option<String> {
    let stored = |op: &str| [&(op.len() as u32).to_le_bytes(), op.as_bytes(), b"\0"].concat();
    QUANTIZERS.iter().find(|op| contains(model, &stored(op))).map(|op| format!("{op}, which {QUANTIZES}"))
}

fn describe(node: &Node, reason: &str) -> String {
    let name = [&node.name].into_iter().chain(&node.outputs).find(|name| !name.is_empty());
    format!("{} (node \"{}\"), which {reason}", node.op(), name.map(|name| text(name)).unwrap_or_default())
}

#[derive(Default)]
struct Flow<'a> {
    opset: i64,
    /// The rank of each value whose axis 0 is the batch.
    batched: HashMap<&'a Bytes, i64>,
    constants: HashMap<&'a Bytes, &'a Tensor>,
}

impl<'a> Flow<'a> {
    fn search(&mut self, graph: &'a Graph) -> Option<String> {
        for tensor in &graph.initializers {
            self.batched.remove(&tensor.name);
            self.constants.insert(&tensor.name, tensor);
        }
        for node in &graph.nodes {
            if let Some(found) = node.subgraphs().find_map(|graph| self.search(graph)) {
                return Some(found);
            }
            let Some(output) = node.outputs.first() else { continue };
            if node.op() == "Constant" {
                self.constants
                    .extend(node.attribute("value").and_then(|a| Some((output, a.tensor.as_ref()?))));
            } else if self.mixes(node) == Some(true) {
                return Some(describe(node, "works across axis 0"));
            } else if let Some(rank) = self.batched_rank(node) {
                self.batched.insert(output, rank);
            }
        }
        // Sibling subgraphs may reuse these names.
        for name in graph.nodes.iter().flat_map(|node| &node.outputs) {
            self.batched.remove(name);
        }
        None
    }

    fn rank(&self, node: &Node, input: usize) -> Option<i64> {
        self.batched.get(node.inputs.get(input)?).copied()
    }

    fn constant(&self, node: &Node, input: usize) -> Option<&Tensor> {
        self.constants.get(node.inputs.get(input)?).copied()
    }

    /// Axes that are an attribute in old operator sets and the second input in new ones.
    fn axes(&self, node: &Node) -> Option<Vec<i64>> {
        match node.inputs.get(1).filter(|name| !name.is_empty()) {
            Some(_) => self.constant(node, 1)?.integers(),
            None => Some(node.attribute("axes").map(|axes| axes.ints.clone()).unwrap_or_default()),
        }
    }

    fn mixes(&self, node: &Node) -> Option<bool> {
        let rank = self.rank(node, 0)?;
        let axis = |default| vec![node.integer("axis").unwrap_or(default)];
        let axes = match node.op() {
            "Softmax" | "LogSoftmax" | "Hardmax" => axis(if self.opset < 13 { 1 } else { -1 }),
            "TopK" | "LpNormalization" | "LayerNormalization" | "RMSNormalization" => axis(-1),
            "ArgMax" | "ArgMin" | "Unique" | "Gather" | "Concat" | "Split" => axis(0),
            "Slice" => self.constant(node, 3)?.integers()?,
            "CumSum" | "CumProd" => self.axes(node)?,
            "MeanVarianceNormalization" => node.attribute("axes").map_or(vec![0], |axes| axes.ints.clone()),
            "Gemm" if node.integer("transA") == Some(1) => vec![0],
            // Their axis 0 is time, unless the layout puts the batch first.
            "LSTM" | "GRU" | "RNN" if node.integer("layout") != Some(1) => vec![0],
            op if op.starts_with("Reduce") => match self.axes(node)? {
                all if all.is_empty() && node.integer("noop_with_empty_axes") != Some(1) => vec![0],
                axes => axes,
            },
            _ => return None,
        };
        Some(axes.iter().any(|&axis| axis == 0 || axis == -rank))
    }

    /// The rank of the node's first output, if its axis 0 is certainly the batch.
    fn batched_rank(&self, node: &Node) -> Option<i64> {
        let op = node.op();
        if BROADCASTING.contains(&op) {
            let inputs = 0..node.inputs.len();
            let rank = inputs.clone().filter_map(|input| self.rank(node, input)).max()?;
            let fits = |input| {
                self.rank(node, input).is_some()
                    || self.constant(node, input).is_some_and(|tensor| tensor.dims.len() as i64 <= rank)
            };
            return inputs.into_iter().all(fits).then_some(rank);
        }
        if op == "Gather" && node.integer("axis").unwrap_or(0) == 0 {
            return Some(self.rank(node, 1)? + self.constant(node, 0)?.dims.len() as i64 - 1);
        }
        let rank = self.rank(node, 0)?;
        let spares_batch = |axis: i64, rank: i64| axis != 0 && axis != -rank;
        match op {
            _ if SAME_AXES.contains(&op) => Some(rank),
            "Gemm" => Some(2),
            "MatMul" => (rank >= 2 && self.constant(node, 1)?.dims.len() == 2).then_some(rank),
            "Flatten" => spares_batch(node.integer("axis").unwrap_or(1), rank).then_some(2),
            "Concat" => spares_batch(node.integer("axis")?, rank).then_some(rank),
            "Transpose" => (node.attribute("perm")?.ints.first() == Some(&0)).then_some(rank),
            "Reshape" => match &self.constant(node, 1)?.integers()?[..] {
                shape @ [0 | -1, ..] => Some(shape.len() as i64),
                _ => None,
            },
            "Unsqueeze" => {
                let axes = self.axes(node)?;
                let rank = rank + axes.len() as i64;
                axes.iter().all(|&axis| spares_batch(axis, rank)).then_some(rank)
            }
            _ if op.starts_with("Reduce") => {
                let axes = self.axes(node)?;
                Some(if node.integer("keepdims") == Some(0) { rank - axes.len() as i64 } else { rank })
            }
            _ => None,
        }
    }
}
