//! ONNX models: what Ferrule learns from a graph, and the edits that options ask for.

mod classes;
mod cut;
mod document;
mod external;
mod overrides;
pub(super) mod proto;
mod rows;
mod skim;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
pub(crate) use cut::cut;
pub(super) use document::Document;
use prost::Message;
use proto::{Attribute, Graph, Model, Node, Port, SequenceType, ValueType, text};

use super::{Facts, OnnxCode};
use crate::error::{Result, bail, suggest};
use crate::files::OpenFile;
use crate::{DType, Labels, Options};

/// A smaller file is read whole, which is quick and adds little to the peak of memory.
const LARGE_FILE: u64 = 1 << 20;
/// An edit takes time and memory in proportion to the graph, which for a forest is the whole model. So a
/// larger one gets no edit that the caller did not ask for.
const LARGE_GRAPH: usize = 8 << 20;

pub(super) fn load(document: Document, path: Option<&Path>, options: &Options) -> Result<(OnnxCode, Facts)> {
    let inner_names = inner_names(document.graph());
    load_with_inner_names(document, inner_names, path, options)
}

/// Learns the facts of a large ONNX file that needs no edit, and leaves its weights for the engine to read.
/// `None` for any other file, and on any failure, which reading it whole will explain.
pub(super) fn leave_in_file(path: &Path, options: &Options) -> Option<(OnnxCode, Facts)> {
    // Opening a pipe twice would lose what is in it.
    let is_large = path.metadata().is_ok_and(|found| found.is_file() && found.len() >= LARGE_FILE);
    if !is_large || options.flag("isolated") || options.has_file("weights") || first_edit(options).is_some() {
        return None;
    }
    let file = OpenFile::open(path).ok().filter(|file| file.alias().is_file())?;
    let model = skim::read(file.file(), file.size())?;
    let facts = facts(&model, inner_names(model.graph.as_ref()?));
    let may_defer_maps = !facts.labels.is_empty() && file.size() <= LARGE_GRAPH;
    let labels = facts.classes.iter().flat_map(|labels| match labels {
        Labels::Strings(labels) => labels.as_slice(),
        Labels::Integers(_) => &[],
    });
    let lost_a_name = facts.inner_names.iter().chain(labels).any(|name| skim::may_be_skipped(name));
    (!may_defer_maps && !lost_a_name && !external::is_used(&model))
        .then(|| (OnnxCode { file: Some(Arc::new(file)), ..OnnxCode::default() }, facts))
}

fn inner_names(graph: &Graph) -> Vec<String> {
    let outputs: HashSet<&Bytes> = graph.outputs.iter().map(|port| &port.name).collect();
    let produced = graph.nodes.iter().flat_map(|node| &node.outputs);
    produced.filter(|name| !name.is_empty() && !outputs.contains(name)).map(|name| text(name)).collect()
}

fn facts(model: &Model, inner_names: Vec<String>) -> Facts {
    Facts {
        labels: model.graph.as_ref().map(classes::of_outputs).unwrap_or_default(),
        classes: classes::all(model),
        row_mixer: rows::find_mixer(model),
        may_loop: model.all_nodes().iter().any(|node| node.op() == "Loop"),
        inner_names,
        symbols: model.graph.as_ref().map(input_symbols),
        ..Facts::default()
    }
}

/// The key of an option that needs the graph in memory, if one is set.
fn first_edit(options: &Options) -> Option<&'static str> {
    let edits = [
        ("expose", !options.list("expose").is_empty()),
        ("initializer.<name>", options.family("initializer.").next().is_some()),
        ("dense_maps", options.flag("dense_maps")),
        ("save_onnx", options.text("save_onnx").is_some()),
    ];
    edits.into_iter().find_map(|(key, is_asked)| is_asked.then_some(key))
}

/// Like [`load`], for a graph that was translated from a format with names of its own.
pub(super) fn load_with_inner_names(
    mut document: Document,
    inner_names: Vec<String>,
    path: Option<&Path>,
    options: &Options,
) -> Result<(OnnxCode, Facts)> {
    let exposed = expose(&mut document, &options.list("expose"), &inner_names)?;
    let facts = facts(document.model(), inner_names);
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
    let is_seen = options.flag("dense_maps") || options.text("save_optimized").is_some();
    if !facts.labels.is_empty()
        && !is_seen
        && code.model.len() <= LARGE_GRAPH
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
    if let Some(key) = first_edit(options) {
        bail!(Unsupported, "option \"{key}\" does not work on the ORT format; open the .onnx file instead");
    }
    // The search reads the whole file, so only a session that batches pays for it.
    let row_mixer = (options.count("max_batch") > 1).then(|| rows::find_mixer_by_name(&model)).flatten();
    Ok((OnnxCode { model, ..OnnxCode::default() }, Facts { row_mixer, may_loop: true, ..Facts::default() }))
}

/// A model whose output "y" is an empty sequence, which the runtime's API cannot make.
pub(crate) fn empty_sequence_model(dtype: DType) -> Vec<u8> {
    let node = Node::new("SequenceEmpty", &[], "y", [Attribute::integer("dtype", dtype as i64)]);
    let element = Some(Box::new(ValueType::of_tensor(dtype, None)));
    let value_type = Some(ValueType { sequence: Some(Box::new(SequenceType { element })), tensor: None });
    let outputs = vec![Port { name: "y".into(), value_type }];
    Model::new(Graph { name: "empty".into(), nodes: vec![node], outputs, ..Graph::default() }).encode_to_vec()
}
