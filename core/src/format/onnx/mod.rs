//! ONNX models: what Ferrule learns from a graph, and the edits that options ask for.

mod classes;
mod cut;
mod document;
mod external;
mod overrides;
pub(super) mod proto;
mod rows;

use std::collections::HashSet;
use std::path::Path;

use bytes::Bytes;
pub(crate) use cut::cut;
pub(super) use document::Document;
use prost::Message;
use proto::{Attribute, Graph, Model, Node, Port, SequenceType, ValueType, text};

use super::{Facts, OnnxCode};
use crate::error::{Result, bail, suggest};
use crate::{DType, Options};

pub(super) fn load(document: Document, path: Option<&Path>, options: &Options) -> Result<(OnnxCode, Facts)> {
    let graph = document.graph();
    let outputs: HashSet<&Bytes> = graph.outputs.iter().map(|port| &port.name).collect();
    let produced = graph.nodes.iter().flat_map(|node| &node.outputs);
    let inner_names =
        produced.filter(|name| !name.is_empty() && !outputs.contains(name)).map(|name| text(name));
    let inner_names = inner_names.collect();
    load_with_inner_names(document, inner_names, path, options)
}

/// Like [`load`], for a graph that was translated from a format with names of its own.
pub(super) fn load_with_inner_names(
    mut document: Document,
    inner_names: Vec<String>,
    path: Option<&Path>,
    options: &Options,
) -> Result<(OnnxCode, Facts)> {
    let exposed = expose(&mut document, &options.list("expose"), &inner_names)?;
    let facts = Facts {
        labels: classes::of_outputs(document.graph()),
        classes: classes::all(document.model()),
        row_mixer: rows::find_mixer(document.model()),
        has_loop: document.model().all_nodes().iter().any(|node| node.op() == "Loop"),
        inner_names,
        symbols: Some(input_symbols(document.graph())),
        ..Facts::default()
    };
    if options.flag("dense_maps") {
        classes::make_dense(&mut document)?;
    }
    overrides::apply(&mut document, options)?;
    let files = external::gather(&mut document, path, options)?;
    if let Some(target) = options.text("save_onnx") {
        external::save(document.clone(), &files, Path::new(&target))?;
    }
    Ok((OnnxCode { model: document.into_bytes(), files, exposed, ..OnnxCode::default() }, facts))
}

/// Makes ZipMap outputs dense where the caller did not ask for it, if that is cheap and cannot be seen.
pub(super) fn defer_maps(code: &mut OnnxCode, facts: &mut Facts, options: &Options) {
    // An edit takes time and memory in proportion to the graph, which for a forest is the whole model.
    const LARGEST: usize = 8 << 20;
    let is_seen = options.flag("dense_maps") || options.text("save_optimized").is_some();
    if !facts.labels.is_empty()
        && !is_seen
        && code.model.len() <= LARGEST
        && let Some(mut document) = Document::parse(code.model.clone())
        && classes::make_dense(&mut document).is_ok()
    {
        (code.model, facts.defers_maps) = (document.into_bytes(), true);
    }
}

fn input_symbols(graph: &Graph) -> Vec<String> {
    let shapes =
        graph.inputs.iter().filter_map(|port| port.value_type.as_ref()?.tensor.as_ref()?.shape.as_ref());
    shapes.flat_map(|shape| &shape.axes).filter_map(|axis| axis.symbol.as_deref().map(text)).collect()
}

/// Adds `names` to the graph's outputs, and returns those that were not outputs before.
fn expose(document: &mut Document, names: &[String], inner_names: &[String]) -> Result<Vec<String>> {
    let graph = document.graph();
    let mut added: Vec<Port> = Vec::new();
    for name in names {
        if graph.outputs.iter().chain(&added).any(|port| port.name == name) {
            continue;
        }
        let is_given = graph.inputs.iter().any(|port| port.name == name)
            || graph.initializers.iter().any(|tensor| tensor.name == name);
        if !is_given && !inner_names.contains(name) {
            let hint = suggest(name, inner_names.iter().map(String::as_str));
            bail!(NotFound, "option \"expose\": there is no inner blob \"{name}\"; {hint}");
        }
        // The runtime infers the type of an output that has none.
        let declared = graph.inputs.iter().chain(&graph.values).find(|port| port.name == name);
        let value_type = declared.and_then(|port| port.value_type.clone()).filter(|ty| ty.tensor.is_some());
        added.push(Port { name: name.clone().into(), value_type });
    }
    if !added.is_empty() {
        document.edit_graph(|graph| added.iter().for_each(|port| graph.push("outputs", port)))?;
    }
    Ok(added.iter().map(|port| text(&port.name)).collect())
}

pub(crate) fn is_ort_format(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(b"ORTM")
}

/// Passes a model in ONNX Runtime's own format through.
pub(super) fn load_ort_format(model: Bytes, options: &Options) -> Result<(OnnxCode, Facts)> {
    let edits = [
        ("expose", !options.list("expose").is_empty()),
        ("initializer.<name>", options.family("initializer.").next().is_some()),
        ("dense_maps", options.flag("dense_maps")),
        ("save_onnx", options.text("save_onnx").is_some()),
    ];
    if let Some((key, _)) = edits.iter().find(|(_, asked)| *asked) {
        bail!(Unsupported, "option \"{key}\" does not work on the ORT format; open the .onnx file instead");
    }
    // The search reads the whole file, so only a session that batches pays for it.
    let row_mixer = (options.count("max_batch") > 1).then(|| rows::find_mixer_by_name(&model)).flatten();
    Ok((OnnxCode { model, ..OnnxCode::default() }, Facts { row_mixer, ..Facts::default() }))
}

/// A model whose output "y" is an empty sequence, which the runtime's API cannot make.
pub(crate) fn empty_sequence_model(dtype: DType) -> Vec<u8> {
    let node = Node::new("SequenceEmpty", &[], "y", [Attribute::integer("dtype", dtype as i64)]);
    let element = Some(Box::new(ValueType::of_tensor(dtype, None)));
    let value_type = Some(ValueType { sequence: Some(Box::new(SequenceType { element })), tensor: None });
    let outputs = vec![Port { name: "y".into(), value_type }];
    Model::new(Graph { name: "empty".into(), nodes: vec![node], outputs, ..Graph::default() }).encode_to_vec()
}
