//! The edit that puts custom operators in the place of a graph's tree ensembles.

use super::Forest;
use crate::error::Result;
use crate::format::OnnxCode;
use crate::format::onnx::Document;
use crate::format::onnx::proto::{Graph, Node, Opset, Port};
use crate::{DType, Spec};

pub(crate) const DOMAIN: &str = "dev.ferrule";

/// Offers each tree ensemble to `compile`, with the dtype of its input and a name for its operator. If that gives
/// the specs of its outputs, the node is replaced. `None` if no node is.
pub(crate) fn with_custom_operators(
    code: &OnnxCode,
    mut compile: impl FnMut(&Node, DType, &str) -> Result<Option<Vec<Spec>>>,
) -> Result<Option<OnnxCode>> {
    let mut operators = code.outline.iter().flat_map(|outline| &outline.operators);
    if !operators.any(|name| name.starts_with("ai.onnx.ml.TreeEnsemble")) {
        return Ok(None);
    }
    let code = OnnxCode { model: code.model_bytes()?, file: None, ..code.clone() };
    let graph = code.model_with_data()?.graph.unwrap_or_default();
    let (mut replacements, mut results) = (Vec::new(), Vec::new());
    for (position, node) in graph.nodes.iter().enumerate().filter(|(_, node)| Forest::is_in(node)) {
        let name = format!("Trees{position}");
        let Some(outputs) = compile(node, input_dtype(&graph, node), &name)? else { continue };
        let (inputs, outputs_names) = (node.inputs.clone(), node.outputs.clone());
        let (operator, domain, name) = (name.into(), DOMAIN.into(), node.name.clone());
        replacements.push((
            position,
            Node { inputs, outputs: outputs_names, name, operator, domain, attributes: Vec::new() },
        ));
        results.extend(outputs);
    }
    let Some(mut document) = Document::parse(code.model.clone()).filter(|_| !replacements.is_empty()) else {
        return Ok(None);
    };
    // The runtime cannot infer the shapes of a custom operator's results.
    let is_declared =
        |spec: &Spec| graph.outputs.iter().chain(&graph.values).any(|port| port.name == spec.name);
    let declare = |spec: &Spec| Some(Port::new(&spec.name, spec.ty.dtype()?, spec.ty.dims()?));
    document.edit(|model| {
        model.push("opsets", &Opset { domain: DOMAIN.into(), version: 1 });
        let mut edited = model.child("graph");
        replacements.into_iter().for_each(|(position, node)| edited.replace("nodes", position, &[node]));
        results
            .iter()
            .filter(|spec| !is_declared(spec))
            .filter_map(declare)
            .for_each(|port| edited.push("values", &port));
        Ok(())
    })?;
    Ok(Some(OnnxCode { model: document.into_bytes(), ..code }))
}

/// The declared dtype, or else that of the thresholds. If it is wrong, the runtime refuses the edited graph.
fn input_dtype(graph: &Graph, node: &Node) -> DType {
    let port = graph.inputs.iter().chain(&graph.values).find(|port| node.inputs.first() == Some(&port.name));
    let declared = port.and_then(|port| Some(port.value_type.as_ref()?.tensor.as_ref()?.dtype));
    let thresholds =
        ["nodes_splits", "nodes_values_as_tensor"].into_iter().find_map(|name| node.attribute(name));
    let code = declared.or_else(|| Some(thresholds?.tensor.as_ref()?.dtype));
    code.and_then(|code| DType::from_code(code).ok()).unwrap_or(DType::Float32)
}
