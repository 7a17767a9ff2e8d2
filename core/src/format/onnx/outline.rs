//! What choosing an engine needs to know of a graph, so that a large net is never parsed again for that.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::proto::{Model, Node, text};
use crate::element_count;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Outline {
    /// The operators of the main graph, each as [`operator_name`] gives it.
    pub operators: BTreeSet<String>,
    /// The number of elements in its initializers.
    pub weights: usize,
}

impl Outline {
    pub(super) fn of(model: &Model) -> Option<Self> {
        let graph = model.graph.as_ref()?;
        let counts = graph.initializers.iter().map(|tensor| element_count(&tensor.dims).unwrap_or(0));
        Some(Self {
            operators: graph.nodes.iter().map(operator_name).collect(),
            weights: counts.fold(0, usize::saturating_add),
        })
    }
}

/// The node's operator, after its domain unless that is the default one: `Add`, or `ai.onnx.ml.Scaler`.
pub(crate) fn operator_name(node: &Node) -> String {
    if node.is_default_domain() { node.op().into() } else { format!("{}.{}", text(&node.domain), node.op()) }
}
