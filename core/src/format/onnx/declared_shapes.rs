//! Finds the outputs whose declared shapes the graph contradicts, and corrects them in the graph.
//!
//! ONNX Runtime refuses a bound buffer that does not have the declared shape, and warns at every run whose
//! result does not.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Document;
use super::proto::{Graph, Port, ValueType, text};
use crate::error::Result;
use crate::format::{InferredDim, OutputShape};
use crate::{DType, Dim};

/// The dims of each input, by name.
fn input_dims(graph: &Graph) -> impl Fn(&str) -> Option<Vec<Dim>> {
    let ports: HashMap<&[u8], &Port> = graph.inputs.iter().map(|port| (&port.name[..], port)).collect();
    move |name| ports.get(name.as_bytes())?.dims()
}

/// Compares the `inferred` dims of outputs with what the file declares.
pub(super) fn compare(
    graph: &Graph,
    mut inferred: BTreeMap<String, Vec<InferredDim>>,
) -> BTreeMap<String, OutputShape> {
    let input_dims = input_dims(graph);
    let compared = |port: &Port| {
        let (name, dims) = inferred.remove_entry(&text(&port.name))?;
        let mut shape = OutputShape { dims, wrong_declaration: None };
        shape.wrong_declaration =
            port.dims().filter(|declared| shape.correct(declared, &input_dims).is_some());
        Some((name, shape))
    };
    graph.outputs.iter().filter_map(compared).collect()
}

pub(super) fn any_is_wrong(shapes: &BTreeMap<String, OutputShape>) -> bool {
    shapes.values().any(|shape| shape.wrong_declaration.is_some())
}

pub(super) fn correct(document: &mut Document, shapes: &BTreeMap<String, OutputShape>) -> Result<()> {
    let before = document.clone();
    let (graph, mut names) = (before.graph(), HashSet::new());
    let input_dims = input_dims(graph);
    let true_type = |port: &Port| {
        let dims = shapes.get(&text(&port.name))?.correct(&port.dims()?, &input_dims)?;
        let dtype = DType::from_code(port.value_type.as_ref()?.tensor.as_ref()?.dtype).ok()?;
        Some(ValueType::of_tensor(dtype, Some(&dims)))
    };
    document.edit_graph(|edited| {
        for (position, port) in graph.outputs.iter().enumerate() {
            if let Some(value_type) = true_type(port) {
                edited.item("outputs", position).set("value_type", &value_type);
                names.insert(&port.name);
            }
        }
        edited.retain("values", graph.values.iter().map(|port| !names.contains(&port.name)));
    })
}
