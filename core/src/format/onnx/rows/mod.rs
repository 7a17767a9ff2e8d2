//! Follows the batch axis through a graph, to learn whether rows are independent and what shapes the outputs have.
//!
//! Axis 0 of every input holds the rows. Each operator has a rule (`operators.rs`, `rules/`) that says where
//! they are in its outputs (`tensor.rs`), with symbolic sizes (`size.rs`). A value is lost (`value.rs`) at a node
//! that mixes rows or that no rule can follow, and so is all that is computed from it (`walk.rs`).
//!
//! The declared shapes of outputs and inner values are never read, because exporters get them wrong.

mod control_flow;
mod operators;
mod rules;
mod size;
mod step;
mod tensor;
mod value;
mod walk;

use std::collections::{BTreeMap, HashMap, HashSet};

use bytes::Bytes;
use operators::{QUANTIZERS, QUANTIZES};
use size::{Size, Symbols};
use tensor::{MAX_RANK, RowAxis, Tensor};
use value::{Dependence, Value, describe, worst_loss};
use walk::Walker;

use super::proto::{Axis, Graph, Model, Port, text, with_nested};
use crate::format::sniff::contains;
use crate::{Dim, RowIndependence};

pub struct Analysis {
    pub rows: RowIndependence,
    /// The dims of the outputs whose rank the graph shows, with `None` for a size that it does not show.
    pub output_dims: BTreeMap<String, Vec<Option<Dim>>>,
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
        Some(loss) => mixer_in_functions(model)
            .map_or_else(|| RowIndependence::Unknown(loss.reason.to_string()), RowIndependence::Dependent),
    };
    let dims = |tensor: &Tensor| tensor.shape.iter().map(|&size| inputs.dim(size)).collect();
    Analysis {
        rows,
        output_dims: named().filter_map(|(name, value)| Some((name, dims(value.tensor()?)))).collect(),
    }
}

/// For the ORT format, whose graph is not read: it holds each operator's name as a length and the text.
pub fn find_mixer_by_name(model: &[u8]) -> Option<String> {
    let stored = |op: &str| [&(op.len() as u32).to_le_bytes(), op.as_bytes(), b"\0"].concat();
    QUANTIZERS.iter().find(|op| contains(model, &stored(op))).map(|op| format!("{op}, which {QUANTIZES}"))
}

/// Functions are not entered, but some operators mix rows wherever they are.
fn mixer_in_functions(model: &Model) -> Option<String> {
    let nodes = with_nested(model.functions.iter().flat_map(|function| &function.nodes));
    nodes.into_iter().find_map(|node| Some(describe(node, operators::batch_statistics(node)?)))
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

/// The inputs that a caller must give. One that has a default counts as that constant.
struct Inputs<'a> {
    /// The number of rows: [`Size::BATCH`], or a constant if no input leaves its axis 0 free.
    batch: Size,
    values: Vec<(&'a Bytes, Value)>,
    /// A loss for an input that does not hold the rows, if there is one.
    without_rows: Option<Value>,
    /// How the inputs declare each symbolic size.
    declared: HashMap<Size, Dim>,
    /// Whether the inputs are declared to have equal numbers of rows, as the analysis assumes.
    share_one_batch: bool,
}

impl<'a> Inputs<'a> {
    fn of(graph: &'a Graph, symbols: &mut Symbols) -> Self {
        let defaults: HashSet<&Bytes> = graph.initializers.iter().map(|tensor| &tensor.name).collect();
        let ports: Vec<&Port> = graph.inputs.iter().filter(|port| !defaults.contains(&port.name)).collect();
        let first_axes = || ports.iter().filter_map(|port| port.axes()?.first());
        let free: Vec<&Axis> = first_axes().filter(|axis| fixed_size(axis).is_none()).collect();
        let batch_names: HashSet<&[u8]> = free.iter().map(|axis| axis.symbol()).collect();
        let fixed = first_axes().find_map(fixed_size).filter(|&rows| rows > 1 && free.is_empty());
        let share_one_batch = free.len() <= 1 || (batch_names.len() == 1 && !batch_names.contains(&b""[..]));
        let batch_dim = free.first().filter(|_| share_one_batch).map_or(Dim::Any, |axis| free_dim(axis));
        let mut inputs = Self {
            batch: fixed.map_or(Size::BATCH, Size::of),
            values: Vec::new(),
            without_rows: None,
            declared: HashMap::from([(Size::BATCH, batch_dim)]),
            share_one_batch,
        };
        let mut named: HashMap<&[u8], Size> = HashMap::new();
        for port in ports {
            let lost = |fault: &str| {
                Value::lost(Dependence::Unknown, format!("input \"{}\", which {fault}", text(&port.name)))
            };
            let is_batch = |axis: &Axis| !axis.symbol().is_empty() && batch_names.contains(axis.symbol());
            let value = match port.axes().filter(|axes| axes.len() <= MAX_RANK) {
                None => lost("is not a tensor of known rank"),
                Some([_, later @ ..]) if later.iter().any(is_batch) => {
                    lost("has the batch size on a later axis")
                }
                Some(axes) => {
                    let size = |(position, axis): (usize, &'a Axis)| match (fixed_size(axis), axis.symbol()) {
                        (Some(size), _) => Size::of(size),
                        (None, _) if position == 0 => Size::BATCH,
                        (None, name) => {
                            let size = if name.is_empty() {
                                symbols.fresh()
                            } else {
                                *named.entry(name).or_insert_with(|| symbols.fresh())
                            };
                            inputs.declared.insert(size, free_dim(axis));
                            size
                        }
                    };
                    let shape: Vec<Size> = axes.iter().enumerate().map(size).collect();
                    let rows = (shape.first() == Some(&inputs.batch)).then_some(RowAxis::FIRST);
                    if rows.is_none() {
                        inputs
                            .without_rows
                            .get_or_insert_with(|| lost("cannot hold several rows on its axis 0"));
                    }
                    Tensor { has_data: rows.is_some(), ..Tensor::new(shape, rows) }.into()
                }
            };
            inputs.values.push((&port.name, value));
        }
        inputs
    }

    /// A size as a spec would show it, if it is a constant or the size of an input's axis.
    fn dim(&self, size: Size) -> Option<Dim> {
        match size.constant() {
            Some(size) => self.share_one_batch.then_some(Dim::Size(size)),
            None if size.has_batch() && size != Size::BATCH => Some(Dim::Any),
            None => self.declared.get(&size).cloned(),
        }
    }
}

fn fixed_size(axis: &Axis) -> Option<i64> {
    axis.size.filter(|&size| size >= 0)
}

fn free_dim(axis: &Axis) -> Dim {
    if axis.symbol().is_empty() { Dim::Any } else { Dim::Symbol(text(axis.symbol())) }
}
