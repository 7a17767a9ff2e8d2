//! Finding the operators that fill a frozen graph's lookup tables.

use std::collections::{HashMap, HashSet};

use super::node_of;
use super::proto::{Graph, Node};

fn fills_table(node: &Node) -> bool {
    node.op.starts_with("InitializeTable") || node.op.starts_with("LookupTableImport")
}

/// The names of the table initialisers. Nodes that fill a table from an input or from a checkpoint are not among
/// them, because they are not meant to run at load.
pub(super) fn initializers(graph: &Graph) -> Vec<String> {
    if !graph.nodes.iter().any(fills_table) {
        return Vec::new();
    }
    let mut readers: HashMap<&str, Vec<&str>> = HashMap::new();
    for node in &graph.nodes {
        node.inputs.iter().for_each(|input| readers.entry(node_of(input)).or_default().push(&node.name));
    }
    let is_outside = |op: &str| matches!(op, "Placeholder" | "PlaceholderV2") || op.starts_with("Restore");
    let mut pending: Vec<&str> =
        graph.nodes.iter().filter(|node| is_outside(&node.op)).map(|node| node.name.as_str()).collect();
    let mut dependent = HashSet::new();
    while let Some(name) = pending.pop() {
        dependent.insert(name);
        pending.extend(readers.remove(name).unwrap_or_default());
    }
    let is_initializer = |node: &&Node| fills_table(node) && !dependent.contains(node.name.as_str());
    graph.nodes.iter().filter(is_initializer).map(|node| node.name.clone()).collect()
}
