//! Fusion: a node can absorb the chain of nodes that alone read its result.

use std::cell::RefCell;

use bytes::Bytes;
use foldhash::HashMap;

use super::value::Value;
use crate::format::onnx::proto::{Graph, Node};

/// For each name, the node that reads it, unless several do or it is an output.
#[derive(Default)]
pub(super) struct Readers<'a>(HashMap<&'a Bytes, Option<&'a Node>>);

impl<'a> Readers<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut readers: HashMap<_, _> = graph.outputs.iter().map(|port| (&port.name, None)).collect();
        for node in &graph.nodes {
            for name in &node.inputs {
                readers.entry(name).and_modify(|reader| *reader = None).or_insert(Some(node));
            }
        }
        Self(readers)
    }
}

pub(super) struct Followers<'a> {
    readers: &'a Readers<'a>,
    values: &'a HashMap<&'a Bytes, Value>,
    /// The node, then those that it has absorbed.
    chain: RefCell<Vec<&'a Node>>,
}

impl<'a> Followers<'a> {
    pub fn new(node: &'a Node, readers: &'a Readers<'a>, values: &'a HashMap<&'a Bytes, Value>) -> Self {
        Self { readers, values, chain: vec![node].into() }
    }

    /// The names of the absorbed nodes' results, in order.
    pub fn absorbed(&self) -> Vec<&'a Bytes> {
        self.chain.borrow()[1..].iter().map(|node| &node.outputs[0]).collect()
    }

    fn result_name(&self) -> Option<&'a Bytes> {
        self.chain.borrow().last()?.outputs.first()
    }

    fn next(&self, operator: &str) -> Option<&'a Node> {
        let next = (*self.readers.0.get(self.result_name()?)?)?;
        (next.is_default_domain() && next.op() == operator && next.outputs.len() == 1).then_some(next)
    }

    /// Absorbs the next node if it has this operator.
    pub fn absorb(&self, operator: &str) -> bool {
        self.next(operator).map(|next| self.chain.borrow_mut().push(next)).is_some()
    }

    /// Absorbs the next node if it adds a constant that `fits`, and gives the constant.
    pub fn absorb_addition(&self, fits: impl Fn(&Value) -> bool) -> Option<Value> {
        let next = self.next("Add").filter(|next| next.inputs.len() == 2)?;
        let addend = self.values.get(next.inputs.iter().find(|&name| Some(name) != self.result_name())?)?;
        (addend.batch.is_none() && fits(addend)).then(|| {
            self.chain.borrow_mut().push(next);
            addend.clone()
        })
    }
}
