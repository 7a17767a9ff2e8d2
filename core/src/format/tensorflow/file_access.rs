//! Finding the operators by which a graph could touch files that are not its own.

use std::collections::HashMap;

use super::node_of;
use super::proto::{Attribute, Graph, Node};

/// Operators that write files, read whichever file they are told to, reach the network, or call into or end
/// the host.
const OPERATORS: &[&str] = &[
    "Abort",
    "CSVDataset",
    "CacheDataset",
    "CreateSummaryDbWriter",
    "CreateSummaryFileWriter",
    "DataServiceDataset",
    "DatasetToTFRecord",
    "DebugIdentity",
    "DebugNanCount",
    "DebugNumericSummary",
    "DistributedSave",
    "EagerPyFunc",
    "FixedLengthRecordDataset",
    "FixedLengthRecordReader",
    "ImmutableConst",
    "LMDBDataset",
    "LMDBReader",
    "LoadDataset",
    "MatchingFiles",
    "MatchingFilesDataset",
    "MergeV2Checkpoints",
    "PyFunc",
    "PyFuncStateless",
    "ReadFile",
    "Save",
    "SaveDataset",
    "SaveSlices",
    "SnapshotChunkDataset",
    "SnapshotDataset",
    "SnapshotDatasetReader",
    "SqlDataset",
    "TFRecordDataset",
    "TFRecordReader",
    "TextLineDataset",
    "TextLineReader",
    "WholeFileReader",
    "WriteFile",
];

fn touches_files(node: &Node) -> bool {
    let op = node.op.trim_start_matches("Experimental");
    let op = ["V2", "V3", "V4"].iter().find_map(|version| op.strip_suffix(version)).unwrap_or(op);
    let stream = node.attributes.get("output_stream");
    OPERATORS.contains(&op) || stream.is_some_and(|stream| stream.text.starts_with(b"file://"))
}

fn collect_called_functions<'a>(attributes: &'a HashMap<String, Attribute>, functions: &mut Vec<&'a str>) {
    for attribute in attributes.values() {
        for call in attribute.call.iter().chain(attribute.list.iter().flat_map(|list| &list.calls)) {
            functions.push(&call.function);
            collect_called_functions(&call.attributes, functions);
        }
    }
}

/// Describes an operator that touches files, if `roots` depend on one. Other nodes are ignored, because every
/// SavedModel also holds the operators that saved it.
pub(super) fn find<'a>(graph: &'a Graph, roots: impl Iterator<Item = &'a String>) -> Option<String> {
    // Two nodes may have the same name. Check both, rather than guess which one TensorFlow would use.
    let mut nodes: HashMap<&str, Vec<&Node>> = HashMap::new();
    graph.nodes.iter().for_each(|node| nodes.entry(&node.name).or_default().push(node));
    let mut bodies: HashMap<&str, Vec<&Node>> = HashMap::new();
    for function in graph.library.iter().flat_map(|library| &library.functions) {
        let name = function.head.as_ref().map_or("", |head| &head.name);
        bodies.entry(name).or_default().extend(&function.nodes);
    }
    let mut reached: Vec<&Node> = Vec::new();
    let mut wanted: Vec<&String> = roots.collect();
    while let Some(tensor) = wanted.pop() {
        for node in nodes.remove(node_of(tensor)).unwrap_or_default() {
            wanted.extend(&node.inputs);
            reached.push(node);
        }
    }
    while let Some(node) = reached.pop() {
        if touches_files(node) {
            return Some(format!("{} (node \"{}\")", node.op, node.name));
        }
        let mut functions = vec![node.op.as_str()];
        collect_called_functions(&node.attributes, &mut functions);
        reached.extend(functions.into_iter().filter_map(|name| bodies.remove(name)).flatten());
    }
    None
}
