//! Prunes a graph down to what some of its outputs need.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use super::proto::{Port, text};
use super::{Document, external};
use crate::error::{Result, error};
use crate::format::OnnxCode;
use crate::options::SessionConfig;

/// The model with only these `outputs`, and `config` without the `dim` options of symbols that it has lost.
pub(crate) fn prune(
    code: &OnnxCode,
    config: &SessionConfig,
    outputs: &[&str],
) -> Result<(OnnxCode, SessionConfig)> {
    let whole =
        Document::parse(code.model.clone()).ok_or_else(|| error!(Internal, "there is no graph to prune"))?;
    let graph = whole.graph();
    let is_wanted = |port: &Port| outputs.iter().any(|name| port.name == name);

    // The nodes need not be in topological order, because the runtime sorts them itself.
    let producers: HashMap<&Bytes, usize> = (graph.nodes.iter().enumerate())
        .flat_map(|(position, node)| node.outputs.iter().map(move |name| (name, position)))
        .collect();
    let mut kept = vec![false; graph.nodes.len()];
    let mut live: HashSet<&Bytes> = HashSet::new();
    let mut pending: Vec<&Bytes> =
        graph.outputs.iter().filter(|port| is_wanted(port)).map(|port| &port.name).collect();
    while let Some(name) = pending.pop() {
        live.insert(name);
        if let Some(&position) = producers.get(name)
            && !std::mem::replace(&mut kept[position], true)
        {
            pending.extend(graph.nodes[position].reads());
        }
    }

    let mut part = whole.clone();
    part.edit_graph(|edited| {
        edited.retain("nodes", kept);
        edited.retain("outputs", graph.outputs.iter().map(is_wanted));
        edited.retain("inputs", graph.inputs.iter().map(|port| live.contains(&port.name)));
        edited.retain("values", graph.values.iter().map(|port| live.contains(&port.name)));
        edited.retain("initializers", graph.initializers.iter().map(|tensor| live.contains(&tensor.name)));
        let sparse = graph.sparse_initializers.iter();
        edited.retain("sparse_initializers", sparse.map(|s| s.values.iter().any(|v| live.contains(&v.name))));
    })?;

    let external = part.graph().initializers.iter().filter(|tensor| tensor.is_external());
    let locations = external.map(external::location).collect::<Result<HashSet<_>>>()?;
    let files = code.files.iter().filter(|(location, _)| locations.contains(location)).cloned().collect();
    let axes = part.graph().inputs.iter().filter_map(Port::axes).flatten();
    let symbols: HashSet<String> = axes.map(|axis| text(axis.symbol())).collect();
    let mut config = config.clone();
    config.dims.retain(|symbol, _| symbols.contains(symbol));
    Ok((
        OnnxCode {
            model: part.into_bytes(),
            files,
            libraries: code.libraries.clone(),
            has_static_shapes: code.has_static_shapes,
            ..OnnxCode::default()
        },
        config,
    ))
}
