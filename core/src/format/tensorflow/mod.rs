//! TensorFlow's frozen graphs and SavedModels: which tensors go in and come out.

mod file_access;
mod tables;

pub(crate) mod proto {
    include!(concat!(env!("OUT_DIR"), "/tensorflow.rs"));
}

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use prost::Message;
use proto::{Graph, MetaGraph, SavedModel, TensorInfo};
use serde::{Deserialize, Serialize};

use super::package::Files;
use super::{Code, FormatInfo, Parsed, sniff};
use crate::Dim;
use crate::error::{Result, bail, error, suggest};
use crate::options::SessionConfig;

/// The file that makes a folder a SavedModel.
pub(crate) const SAVED_MODEL: &str = "saved_model.pb";
/// The signature under which a SavedModel names the operator that fills its tables.
const INIT_SIGNATURE: &str = "__saved_model_init_op";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stored {
    Frozen(Bytes),
    Saved { files: Files, tags: Vec<String> },
}

/// A tensor of the graph, under the name that runs use.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Port {
    pub name: String,
    /// `node` or `node:output`.
    pub tensor: String,
    /// The dims from the model's signature, which are more precise than those that TensorFlow infers.
    pub dims: Option<Vec<Dim>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TensorFlowCode {
    pub stored: Stored,
    pub inputs: Vec<Port>,
    /// Nodes that no other node reads. Their outputs are listed before `outputs`, by the engine, because only
    /// TensorFlow knows how many each node has.
    pub sinks: Vec<String>,
    pub outputs: Vec<Port>,
    pub init_ops: Vec<String>,
    /// The table initialisers of a bare frozen graph. Nobody asked for them, so the model opens even if one fails.
    pub table_initializers: Vec<String>,
    /// A package's custom operator libraries.
    pub libraries: Vec<(String, Bytes)>,
    /// The versions of TensorFlow that a package asks for.
    pub versions: Option<String>,
}

impl Port {
    pub fn new(name: &str, tensor: &str) -> Self {
        Self { name: name.into(), tensor: tensor.into(), dims: None }
    }
}

/// A parsed model with its own inputs and outputs. A package may replace them with those that it declares.
pub(super) struct Model {
    pub code: TensorFlowCode,
    graph: Graph,
    /// The nodes that loading a SavedModel runs.
    setup: Vec<String>,
}

/// The node's name in a reference of the form `node`, `node:1` or `^node` (a control input).
fn node_of(tensor: &str) -> &str {
    tensor.trim_start_matches('^').split(':').next().unwrap_or_default()
}

impl Model {
    fn new(stored: Stored, graph: Graph, inputs: Vec<Port>) -> Self {
        let (sinks, outputs, init_ops, table_initializers, libraries) = Default::default();
        let code = TensorFlowCode {
            stored,
            inputs,
            sinks,
            outputs,
            init_ops,
            table_initializers,
            libraries,
            versions: None,
        };
        Self { code, graph, setup: Vec::new() }
    }

    /// Reads a frozen graph. Its placeholders are the inputs, and the nodes that no other node reads are the
    /// outputs. Returns `None` if `bytes` are not a `GraphDef`.
    pub fn frozen(bytes: &Bytes) -> Option<Self> {
        let graph = Graph::decode(bytes.clone()).ok()?;
        if graph.nodes.is_empty() || graph.nodes.iter().any(|node| node.name.is_empty() || node.op.is_empty())
        {
            return None;
        }
        let read: HashSet<&str> =
            graph.nodes.iter().flat_map(|node| &node.inputs).map(|at| node_of(at)).collect();
        let (placeholders, others): (Vec<_>, Vec<_>) =
            graph.nodes.iter().partition(|node| node.op.starts_with("Placeholder"));
        let inputs = placeholders.iter().map(|node| Port::new(&node.name, &node.name)).collect();
        let sinks = others.iter().filter(|node| node.op != "Const" && !read.contains(node.name.as_str()));
        let sinks = sinks.map(|node| node.name.clone()).collect();
        let mut model = Self::new(Stored::Frozen(bytes.clone()), graph, inputs);
        model.code.sinks = sinks;
        Some(model)
    }

    /// Reads a SavedModel, with the inputs and outputs of the signature that `config` names. `files` must
    /// hold [`SAVED_MODEL`].
    pub fn saved(files: Files, config: &SessionConfig) -> Result<Self> {
        let meta = serving_graph(&files[SAVED_MODEL]).map_err(|error| error.context(SAVED_MODEL))?;
        let wanted = &config.signature;
        let Some(signature) = meta.signatures.get(wanted) else {
            let mut known: Vec<&str> = meta.signatures.keys().map(String::as_str).collect();
            known.retain(|name| *name != INIT_SIGNATURE);
            known.sort_unstable();
            let hint = suggest(wanted, known);
            return Err(error!(NotFound, "the SavedModel has no \"{wanted}\"; {hint}").in_option("signature"));
        };
        let (inputs, outputs) = (ports(&signature.inputs)?, ports(&signature.outputs)?);
        let setup = (meta.signatures.get(INIT_SIGNATURE).into_iter())
            .flat_map(|init| init.outputs.values().map(|info| info.name.clone()))
            .chain(meta.saver.map(|saver| saver.restore_op))
            .chain(["saved_model_main_op", "legacy_init_op"].into_iter().flat_map(|key| {
                meta.collections
                    .get(key)
                    .and_then(|collection| collection.nodes.clone())
                    .unwrap_or_default()
                    .names
            }))
            .collect();
        let stored = Stored::Saved { files, tags: meta.info.unwrap_or_default().tags };
        let mut model = Self { setup, ..Self::new(stored, meta.graph.unwrap_or_default(), inputs) };
        model.code.outputs = outputs;
        Ok(model)
    }

    /// Fails unless the graph has the node behind `tensor`.
    pub fn check_has(&self, tensor: &str) -> Result<()> {
        let (wanted, names) = (node_of(tensor), self.graph.nodes.iter().map(|node| node.name.as_str()));
        if !names.clone().any(|name| name == wanted) {
            bail!(NotFound, "the graph has no node \"{wanted}\"; {}", suggest(wanted, names));
        }
        Ok(())
    }

    /// Describes an operator that loading or running the model could reach, and that touches files.
    pub fn find_file_access(&self) -> Option<String> {
        let code = &self.code;
        let outputs = code.outputs.iter().map(|port| &port.tensor);
        file_access::find(&self.graph, outputs.chain(&code.sinks).chain(&code.init_ops).chain(&self.setup))
    }

    /// Adds the operators that the option `init_ops` names, and the outputs that `expose` does.
    pub fn apply_options(&mut self, config: &SessionConfig) -> Result<()> {
        for name in &config.init_ops {
            self.check_has(name).map_err(|error| error.in_option("init_ops"))?;
            // As an output, it would run again with every run.
            self.code.sinks.retain(|sink| sink != node_of(name));
            if !self.code.init_ops.contains(name) {
                self.code.init_ops.push(name.clone());
            }
        }
        for name in &config.expose {
            if !self.code.sinks.contains(name) && !self.code.outputs.iter().any(|port| port.name == *name) {
                self.check_has(name).map_err(|error| error.in_option("expose"))?;
                self.code.outputs.push(Port::new(name, name));
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Parsed {
        let is_inner = |op: &str| !matches!(op, "NoOp" | "Const") && !op.starts_with("Placeholder");
        let inner = self.graph.nodes.into_iter().filter(|node| is_inner(&node.op)).map(|node| node.name);
        let sinks: HashSet<&String> = self.code.sinks.iter().collect();
        let inner_names = inner.filter(|name| !sinks.contains(name)).collect();
        (Code::TensorFlow(self.code), FormatInfo { inner_names, ..FormatInfo::default() })
    }

    /// Finishes loading a model that is not inside a package.
    pub fn load(mut self, config: &SessionConfig) -> Result<Parsed> {
        self.apply_options(config)?;
        if matches!(self.code.stored, Stored::Frozen(_)) {
            self.code.table_initializers = tables::initializers(&self.graph);
        }
        Ok(self.finish())
    }
}

/// The error for a file that should have been a `what`.
pub(super) fn damaged(bytes: &[u8], what: &str) -> crate::Error {
    let verdict = sniff::describe(bytes).unwrap_or_else(|| "seems to be cut off or damaged".into());
    error!(BadModel, "it is not a TensorFlow {what}: it {verdict}")
}

fn serving_graph(bytes: &Bytes) -> Result<MetaGraph> {
    let graphs = SavedModel::decode(bytes.clone()).map(|model| model.meta_graphs).unwrap_or_default();
    // The plain `serve` graph is the one for CPUs; others add tags such as `gpu`.
    let rank = |graph: &MetaGraph| {
        let tags = graph.info.as_ref().map_or(&[][..], |info| &info.tags);
        // Count distinct tags, because TensorFlow compares tags as sets and loads the first graph that
        // matches.
        (!tags.iter().any(|tag| tag == "serve"), tags.iter().collect::<std::collections::HashSet<_>>().len())
    };
    graphs.into_iter().min_by_key(rank).ok_or_else(|| damaged(bytes, "SavedModel"))
}

/// A signature's tensors, sorted by name because a protobuf map has no order.
fn ports(tensors: &HashMap<String, TensorInfo>) -> Result<Vec<Port>> {
    let mut tensors: Vec<_> = tensors.iter().collect();
    tensors.sort_unstable_by_key(|(name, _)| *name);
    let port = |(name, info): (&String, &TensorInfo)| {
        if info.name.is_empty() {
            bail!(Unsupported, "\"{name}\" is sparse or ragged; export a signature that has its dense parts");
        }
        let dim = |size| if size < 0 { Dim::Any } else { Dim::Size(size) };
        let shape = info.shape.as_ref().filter(|shape| !shape.unknown_rank);
        let dims = shape.map(|shape| shape.dims.iter().map(|axis| dim(axis.size)).collect());
        Ok(Port { dims, ..Port::new(name, &info.name) })
    };
    tensors.into_iter().map(port).collect()
}
