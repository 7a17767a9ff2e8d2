//! ONNX models: what Ferrule learns from a graph, and the edits that options ask for.

mod classes;
mod declared_shapes;
mod document;
mod external;
pub(crate) mod forest;
mod locale;
mod outline;
mod overrides;
pub(crate) mod proto;
mod prune;
mod rows;
mod skim;
mod static_shapes;
mod tensor_data;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
pub(super) use document::{Document, MAX_BYTES};
pub(super) use external::save;
pub(crate) use outline::{Outline, operator_name};
use prost::Message;
use proto::{Attribute, Graph, Model, Node, Port, SequenceType, ValueType, text};
pub(crate) use prune::prune;

pub(crate) use rows::is_pure_ort_format;
pub(crate) use tensor_data::Elements;

use super::{FormatInfo, OnnxCode, RowIndependence};
use crate::error::{Result, bail, suggest};
use crate::files::{ModelReader, OpenFile};
use crate::options::SessionConfig;
use crate::{DType, Labels};

/// A smaller file is read whole, which is quick and adds little to the peak of memory.
const LARGE_FILE: usize = 1 << 20;
/// An edit takes time and memory in proportion to the graph, which for a forest is the whole model. So a
/// larger one gets no edit that the caller did not ask for.
const LARGE_GRAPH: usize = 8 << 20;

pub(super) fn load(
    document: Document,
    path: Option<&Path>,
    config: &SessionConfig,
    reader: &ModelReader,
) -> Result<(OnnxCode, FormatInfo)> {
    let inner_names = inner_names(document.graph());
    load_with_inner_names(document, inner_names, path, config, reader)
}

/// Analyses a large ONNX file that needs no edit, and leaves its weights for the engine to read.
/// `None` for any other file, and on any failure, which reading it whole will explain.
pub(super) fn leave_in_file(file: &Arc<OpenFile>, config: &SessionConfig) -> Option<(OnnxCode, FormatInfo)> {
    if file.size() < LARGE_FILE || config.isolated || config.weights.is_some() || first_edit(config).is_some()
    {
        return None;
    }
    let model = skim::read(file.file(), file.size())?;
    let format = analyze(&model, inner_names(model.graph.as_ref()?));
    let gains_by_edit = !format.labels.is_empty() || declared_shapes::any_is_wrong(&format.output_shapes);
    let will_be_edited = gains_by_edit && file.size() <= LARGE_GRAPH;
    let labels = format.classes.iter().flat_map(|labels| match labels {
        Labels::Strings(labels) => labels.as_slice(),
        Labels::Integers(_) => &[],
    });
    let lost_a_name = format.inner_names.iter().chain(labels).any(|name| skim::may_be_skipped(name));
    (!will_be_edited && !lost_a_name && !external::is_used(&model) && !format.lacks_locale).then(|| {
        (
            OnnxCode {
                file: Some(file.clone()),
                has_static_shapes: static_shapes::holds(&model),
                outline: Outline::of(&model),
                ..OnnxCode::default()
            },
            format,
        )
    })
}

fn inner_names(graph: &Graph) -> Vec<String> {
    let outputs: HashSet<&Bytes> = graph.outputs.iter().map(|port| &port.name).collect();
    let produced = graph.nodes.iter().flat_map(|node| &node.outputs);
    produced.filter(|name| !name.is_empty() && !outputs.contains(name)).map(|name| text(name)).collect()
}

fn analyze(model: &Model, inner_names: Vec<String>) -> FormatInfo {
    let labels = model.graph.as_ref().map(classes::of_outputs).unwrap_or_default();
    let rows::Analysis { rows, mut output_dims } = rows::analyze(model);
    // Those are maps, or tensors that an edit gives their shape.
    output_dims.retain(|name, _| !labels.contains_key(name));
    let output_shapes = model.graph.as_ref().map(|graph| declared_shapes::compare(graph, output_dims));
    FormatInfo {
        labels,
        score_labels: model.graph.as_ref().map(classes::of_scores).unwrap_or_default(),
        classes: classes::all(model),
        rows,
        output_shapes: output_shapes.unwrap_or_default(),
        is_pure: rows::is_pure(model),
        // An operator of another domain may loop inside, as those that generate text do.
        is_loop_free: model.all_nodes().iter().all(|node| is_standard(node) && node.op() != "Loop"),
        is_sized_by_data: !static_shapes::holds(model),
        inner_names,
        lacks_locale: locale::is_missing(model),
        symbols: model.graph.as_ref().map(input_symbols),
        ..FormatInfo::default()
    }
}

/// Whether ONNX itself defines the node's operator.
fn is_standard(node: &Node) -> bool {
    matches!(&node.domain[..], b"" | b"ai.onnx" | b"ai.onnx.ml")
}

/// The key of an option that needs the graph in memory, if one is set.
fn first_edit(config: &SessionConfig) -> Option<&'static str> {
    let edits = [
        ("expose", !config.expose.is_empty()),
        ("initializer.<name>", !config.initializers.is_empty()),
        ("dense_maps", config.dense_maps),
        ("save_onnx", config.save_onnx.is_some()),
    ];
    edits.into_iter().find_map(|(key, is_asked)| is_asked.then_some(key))
}

/// Like [`load`], for a graph that was translated from a format with names of its own.
pub(super) fn load_with_inner_names(
    mut document: Document,
    inner_names: Vec<String>,
    path: Option<&Path>,
    config: &SessionConfig,
    reader: &ModelReader,
) -> Result<(OnnxCode, FormatInfo)> {
    let exposed = expose(&mut document, &config.expose, &inner_names)?;
    overrides::apply(&mut document, config)?;
    let format = analyze(document.model(), inner_names);
    if config.dense_maps {
        classes::make_dense(&mut document)?;
    }
    let files = external::gather(&mut document, path, config, reader)?;
    let (has_static_shapes, outline) =
        (static_shapes::holds(document.model()), Outline::of(document.model()));
    Ok((
        OnnxCode {
            model: document.into_bytes(),
            files,
            exposed,
            has_static_shapes,
            outline,
            ..OnnxCode::default()
        },
        format,
    ))
}

/// Makes the edits that suit the graph to this machine and engine. No saved or packed graph has them.
pub(super) fn adapt(code: &mut OnnxCode, format: &mut FormatInfo, config: &SessionConfig) -> Result<()> {
    if format.lacks_locale
        && let Some(mut document) = Document::parse(code.model.clone())
    {
        locale::replace_missing(&mut document, config.log_threshold)?;
        code.model = document.into_bytes();
    }
    correct_shapes(code, format, config);
    defer_maps(code, format, config);
    Ok(())
}

/// Corrects the declared shapes of outputs, if the edit is cheap and the edited graph is not saved. The specs are
/// corrected either way.
fn correct_shapes(code: &mut OnnxCode, format: &FormatInfo, config: &SessionConfig) {
    if declared_shapes::any_is_wrong(&format.output_shapes)
        && config.save_optimized.is_none()
        && code.model.len() <= LARGE_GRAPH
        && let Some(mut document) = Document::parse(code.model.clone())
        && declared_shapes::correct(&mut document, &format.output_shapes).is_ok()
    {
        code.model = document.into_bytes();
    }
}

/// Removes ZipMap nodes from the graph, so that a stage can build the maps faster than the engine does. It does
/// so only if the edit is cheap, and if the edited graph is not saved.
fn defer_maps(code: &mut OnnxCode, format: &mut FormatInfo, config: &SessionConfig) {
    let is_ruled_out = config.dense_maps || config.save_optimized.is_some();
    if !format.labels.is_empty()
        && !is_ruled_out
        && code.model.len() <= LARGE_GRAPH
        && let Some(mut document) = Document::parse(code.model.clone())
        && classes::make_dense(&mut document).is_ok()
    {
        (code.model, format.defers_maps) = (document.into_bytes(), true);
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

/// Whether each name is that of an input, an initializer or a node's result.
pub(super) fn has_values(code: &OnnxCode, names: &[String]) -> bool {
    let Some(document) = Document::parse(code.model.clone()) else { return false };
    let graph = document.graph();
    let known: HashSet<&[u8]> = (graph.nodes.iter().flat_map(|node| &node.outputs))
        .chain(graph.inputs.iter().map(|port| &port.name))
        .chain(graph.initializers.iter().map(|tensor| &tensor.name))
        .map(|name| &name[..])
        .collect();
    names.iter().all(|name| known.contains(name.as_bytes()))
}

pub(crate) fn is_ort_format(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(b"ORTM")
}

/// Passes a model in ONNX Runtime's own format through.
pub(super) fn load_ort_format(model: Bytes, config: &SessionConfig) -> Result<(OnnxCode, FormatInfo)> {
    if let Some(key) = first_edit(config) {
        bail!(Unsupported, "option \"{key}\" does not work on the ORT format; open the .onnx file instead");
    }
    let rows =
        rows::find_mixer_by_name(&model).map_or_else(RowIndependence::default, RowIndependence::Dependent);
    Ok((OnnxCode { model, ..OnnxCode::default() }, FormatInfo { rows, ..FormatInfo::default() }))
}

/// A model whose output "y" is an empty sequence, which the runtime's API cannot make.
pub(crate) fn empty_sequence_model(dtype: DType) -> Vec<u8> {
    let node = Node::new("SequenceEmpty", &[], "y", [Attribute::integer("dtype", dtype as i64)]);
    let element = Some(Box::new(ValueType::of_tensor(dtype, None)));
    let value_type = Some(ValueType { sequence: Some(Box::new(SequenceType { element })), tensor: None });
    let outputs = vec![Port { name: "y".into(), value_type }];
    Model::new(Graph { name: "empty".into(), nodes: vec![node], outputs, ..Graph::default() }).encode_to_vec()
}
