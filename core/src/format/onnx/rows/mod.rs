//! Follows the batch axis through a graph, to learn whether rows are independent and what shapes the outputs
//! have.
//!
//! Axis 0 of every input holds the rows. Each operator has a rule (`operators.rs`, `rules/`) that says where
//! they are in its outputs (`tensor.rs`), with symbolic sizes (`size.rs`). A value is lost (`value.rs`) at a
//! node that mixes rows or that no rule can follow, and so is all that is computed from it (`walk.rs`).
//!
//! The declared shapes of outputs and inner values are never read, because exporters get them wrong.

mod control_flow;
mod inputs;
mod operators;
mod rules;
mod size;
mod step;
mod tensor;
mod value;
mod walk;

use std::collections::BTreeMap;

use inputs::Inputs;
use operators::{LOOPS, QUANTIZERS, QUANTIZES, RANDOM};
use size::{Size, Symbols};
use tensor::{RowAxis, Tensor};
use value::{Dependence, Value, describe, worst_loss};
use walk::Walker;

use super::is_ort_format;
use super::proto::{Graph, Model, text, with_nested};
use crate::RowIndependence;
use crate::format::InferredDim;
use crate::format::sniff::contains;

pub struct Analysis {
    pub rows: RowIndependence,
    /// The dims of the outputs whose rank the graph shows.
    pub output_dims: BTreeMap<String, Vec<InferredDim>>,
}

pub fn analyze(model: &Model) -> Analysis {
    let empty = Graph::default();
    let graph = model.graph.as_ref().unwrap_or(&empty);
    let standard = model.opsets.iter().find(|opset| opset.domain.is_empty() || opset.domain == "ai.onnx");
    let mut symbols = Symbols::default();
    let inputs = Inputs::of(graph, &mut symbols);
    let mut walker =
        Walker { opset: standard.map_or(0, |opset| opset.version), batch: inputs.batch, symbols };
    let results = walker.graph(graph, inputs.values.iter().cloned(), None);

    let named = || graph.outputs.iter().map(|port| text(&port.name)).zip(&results);
    let outputs: Vec<Value> = named().map(|(name, value)| check_output(&name, value, inputs.batch)).collect();
    let rows = match worst_loss(inputs.without_rows.iter().chain(&outputs)) {
        None => RowIndependence::Independent,
        Some(loss) if loss.dependence != Dependence::Unknown => {
            RowIndependence::Dependent(loss.reason.to_string())
        }
        Some(loss) => unknown(model, &loss.reason),
    };
    let dims = |tensor: &Tensor| tensor.shape.iter().map(|&size| inputs.dim(size)).collect();
    Analysis {
        rows,
        output_dims: named().filter_map(|(name, value)| Some((name, dims(value.tensor()?)))).collect(),
    }
}

/// Whether a model is known to have no loop, random operator or custom operator.
pub fn is_pure(model: &Model) -> bool {
    model.all_nodes().into_iter().all(|node| operators::is_deterministic(node) && !LOOPS.contains(&node.op()))
}

/// The graph of a model in the ORT format is not read, but it holds each operator's name as a length and the
/// text.
fn names_operator(ort_model: &[u8], op: &str) -> bool {
    contains(ort_model, &[&(op.len() as u32).to_le_bytes(), op.as_bytes(), b"\0"].concat())
}

/// Describes an operator that mixes rows in a model in the ORT format.
pub fn find_mixer_by_name(ort_model: &[u8]) -> Option<String> {
    QUANTIZERS.iter().find(|op| names_operator(ort_model, op)).map(|op| format!("{op}, which {QUANTIZES}"))
}

/// Whether `bytes` are a model in the ORT format that has no loop or random operator.
pub fn is_pure_ort_format(bytes: &[u8]) -> bool {
    let mut impure = LOOPS.iter().chain(&RANDOM).chain(&["Dropout", "BiasDropout", "BitmaskDropout"]);
    is_ort_format(bytes) && !impure.any(|op| names_operator(bytes, op))
}

/// The answer when the rows were not followed. Functions are not entered, but some operators mix rows
/// wherever they are.
fn unknown(model: &Model, reason: &str) -> RowIndependence {
    let nodes = with_nested(model.functions.iter().flat_map(|function| &function.nodes));
    let mixer = nodes.into_iter().find_map(|node| Some(describe(node, operators::batch_statistics(node)?)));
    mixer.map_or_else(|| RowIndependence::Unknown(reason.into()), RowIndependence::Dependent)
}

/// The value of an output, or a loss if it cannot be split into each row's own result.
fn check_output(name: &str, value: &Value, batch: Size) -> Value {
    let lost = |dependence, fault: &str| Value::lost(dependence, format!("output \"{name}\", which {fault}"));
    match value {
        Value::Lost(_) => value.clone(),
        Value::Followed(tensor) if tensor.holds_batch_size() || tensor.content.depends_on_batch() => {
            lost(Dependence::Certain, "changes with the other rows in the batch")
        }
        Value::Followed(tensor) if tensor.row_layout() == Some((RowAxis::FIRST, batch)) => value.clone(),
        _ => lost(Dependence::Unknown, "does not have one row for each input row on its axis 0"),
    }
}
