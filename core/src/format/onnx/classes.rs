//! Classifiers: their class labels, and the edit behind `dense_maps`.

use std::collections::{BTreeMap, HashMap, HashSet};

use bytes::Bytes;

use super::Document;
use super::proto::{Attribute, Graph, Model, Node, OPSET, Opset, Tensor, ValueType, text};
use crate::error::{Result, bail};
use crate::{DType, Dim, Labels};

fn labels(node: &Node) -> Option<Labels> {
    if node.domain != "ai.onnx.ml" {
        return None;
    }
    let mut lists = node.attributes.iter().filter(|attribute| attribute.name.starts_with(b"classlabels_"));
    lists.find_map(|list| match (&list.texts[..], &list.ints[..]) {
        ([], []) => None,
        ([], integers) => Some(Labels::Integers(integers.to_vec())),
        (texts, _) => Some(Labels::Strings(texts.iter().map(|label| text(label)).collect())),
    })
}

/// The labels of every classifier and ZipMap.
pub fn all(model: &Model) -> Vec<Labels> {
    model.all_nodes().into_iter().filter_map(labels).collect()
}

/// A ZipMap whose result is an output of the graph.
struct MapOutput<'a> {
    position: usize,
    labels: Labels,
    /// The name of its result, then the names that Identity nodes give it.
    names: Vec<&'a Bytes>,
}

fn map_outputs(graph: &Graph) -> Vec<MapOutput<'_>> {
    let zip_maps = graph.nodes.iter().enumerate().filter(|(_, node)| node.op() == "ZipMap");
    let map_outputs = zip_maps.filter_map(|(position, node)| {
        let mut names = vec![node.outputs.first()?];
        let mut next = 0;
        while let Some(&name) = names.get(next) {
            let copies =
                graph.nodes.iter().filter(|node| node.op() == "Identity" && node.inputs.contains(name));
            let fresh: Vec<_> =
                copies.flat_map(|node| &node.outputs).filter(|name| !names.contains(name)).collect();
            names.extend(fresh);
            next += 1;
        }
        Some(MapOutput { position, labels: labels(node)?, names })
    });
    map_outputs.filter(|output| graph.outputs.iter().any(|port| output.names.contains(&&port.name))).collect()
}

/// The labels of each output that a ZipMap makes.
pub fn of_outputs(graph: &Graph) -> BTreeMap<String, Labels> {
    let map_outputs = map_outputs(graph);
    let labels = |name| Some(map_outputs.iter().find(|output| output.names.contains(&name))?.labels.clone());
    graph.outputs.iter().filter_map(|port| Some((text(&port.name), labels(&port.name)?))).collect()
}

/// The labels of each output that holds a classifier's scores as a tensor, as in an export without ZipMap.
pub fn of_scores(graph: &Graph) -> BTreeMap<String, Labels> {
    let mut scores: HashMap<&Bytes, Labels> = HashMap::new();
    for node in &graph.nodes {
        let (found, output) = match node.op() {
            // An SVM is left out, because its scores may be those of pairs of classes.
            "LinearClassifier" | "TreeEnsembleClassifier" => (labels(node), node.outputs.get(1)),
            "Identity" | "Cast" | "Normalizer" | "Softmax" => {
                (node.inputs.first().and_then(|input| scores.get(input)).cloned(), node.outputs.first())
            }
            _ => continue,
        };
        scores.extend(output.zip(found));
    }
    graph.outputs.iter().filter_map(|port| Some((text(&port.name), scores.remove(&port.name)?))).collect()
}

/// Makes each output that a ZipMap feeds a `[rows, classes]` tensor.
pub fn make_dense(document: &mut Document) -> Result<()> {
    let before = document.clone();
    let graph = before.graph();
    let map_outputs = map_outputs(graph);
    if map_outputs.is_empty() {
        return Ok(());
    }
    let classes_of = |output: &MapOutput<'_>| match &output.labels {
        Labels::Integers(labels) => labels.len() as i64,
        Labels::Strings(labels) => labels.len() as i64,
    };
    let dense: HashMap<&Bytes, i64> = map_outputs
        .iter()
        .flat_map(|output| output.names.iter().map(|&name| (name, classes_of(output))))
        .collect();
    for node in graph.nodes.iter().filter(|node| node.op() != "Identity") {
        if let Some(name) = node.reads().into_iter().find(|name| dense.contains_key(name)) {
            let (name, reader) = (text(name), node.op());
            bail!(Unsupported, "option \"dense_maps\": a {reader} node needs \"{name}\" as maps");
        }
    }
    let taken: HashSet<&Bytes> =
        before.model().all_nodes().into_iter().flat_map(|node| &node.outputs).collect();
    let opset =
        before.model().opsets.iter().find(|opset| opset.domain.is_empty() || opset.domain == "ai.onnx");
    document.edit(|model| {
        if opset.is_none() {
            model.push("opsets", &Opset { domain: Bytes::new(), version: OPSET });
        }
        let mut edited = model.child("graph");
        for output in map_outputs.iter().rev() {
            let version = opset.map_or(OPSET, |opset| opset.version);
            let nodes = reshape(&graph.nodes[output.position], classes_of(output), version, &taken);
            edited.replace("nodes", output.position, &nodes);
        }
        for (position, port) in graph.outputs.iter().enumerate() {
            if let Some(&classes) = dense.get(&port.name) {
                let value_type = ValueType::of_tensor(DType::Float32, Some(&[Dim::Any, Dim::Size(classes)]));
                edited.item("outputs", position).set("value_type", &value_type);
            }
        }
        edited.retain("values", graph.values.iter().map(|port| !dense.contains_key(&port.name)));
        Ok(())
    })
}

/// The nodes that stand in for a ZipMap. They reshape, because ZipMap takes scores of rank 1 as one row.
fn reshape(zip_map: &Node, classes: i64, opset: i64, taken: &HashSet<&Bytes>) -> Vec<Node> {
    let shape = [-1, classes];
    let mut node =
        Node { operator: "Reshape".into(), domain: Bytes::new(), attributes: Vec::new(), ..zip_map.clone() };
    if opset < 5 {
        node.attributes.push(Attribute::integers("shape", &shape));
        return vec![node];
    }
    let mut name = format!("{}/dense_shape", text(&node.outputs[0]));
    while taken.contains(&Bytes::from(name.clone())) {
        name.push('_');
    }
    let constant =
        Node::new("Constant", &[], &name, [Attribute::of_tensor("value", Tensor::new("", &[2], &shape))]);
    node.inputs.push(name.into());
    vec![constant, node]
}
