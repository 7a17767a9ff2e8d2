//! Tree ensembles: every version of ONNX's operators, read into one checked form.
//!
//! A damaged forest fails with the bad-model status. One that is sound but odd, so that only ONNX Runtime can say
//! what it means, fails with the unsupported status.

mod attributes;
pub(crate) mod replace;
mod tree;

use std::ops::Range;

use super::proto::Node;
use crate::DType;
use crate::error::Result;

pub(crate) struct Forest {
    pub trees: Vec<Tree>,
    /// The values that [`Test::Member`] refers to.
    pub members: Vec<f64>,
    /// How many sums the trees add to: classes, or outputs of a regression.
    pub targets: usize,
    pub aggregate: Aggregate,
    /// Whether no leaf has a negative weight.
    pub has_only_positive_weights: bool,
    pub has_finite_weights: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aggregate {
    Sum,
    Average,
    Min,
    Max,
}

/// A decision tree. Splits may share children, but form no cycle.
pub(crate) struct Tree {
    pub root: Child,
    /// Children come before their parents.
    pub splits: Vec<Split>,
    /// The targets for which any leaf has a weight, in ascending order.
    pub targets: Vec<usize>,
    /// For each leaf, a weight for each of `targets`. One that the leaf lacks is [`Aggregate::neutral`].
    pub weights: Vec<f64>,
    /// Whether every leaf has all of those weights.
    pub is_complete: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Child {
    Split(u32),
    Leaf(u32),
}

/// A row goes left if its feature passes the test.
#[derive(Clone)]
pub(crate) struct Split {
    pub feature: usize,
    pub test: Test,
    /// Where NaN goes.
    pub missing_goes_left: bool,
    pub left: Child,
    pub right: Child,
}

/// No threshold or member is NaN.
#[derive(Clone)]
pub(crate) enum Test {
    AtMost(f64),
    Below(f64),
    /// The value, perhaps without its fraction, equals one of these of [`Forest::members`].
    Member {
        members: Range<usize>,
        truncates: bool,
    },
}

impl Aggregate {
    /// The weight that changes no result.
    pub fn neutral(self) -> f64 {
        match self {
            Self::Sum | Self::Average => 0.0,
            Self::Min => f64::INFINITY,
            Self::Max => f64::NEG_INFINITY,
        }
    }
}

impl Forest {
    /// Whether the node is a tree ensemble.
    pub fn is_in(node: &Node) -> bool {
        node.domain == "ai.onnx.ml" && node.op().starts_with("TreeEnsemble")
    }

    /// Reads a tree ensemble node that compares and adds in `dtype`.
    pub fn read(node: &Node, dtype: DType) -> Result<Self> {
        let table = attributes::read(node, dtype)?;
        Ok(Self {
            trees: tree::build_all(&table)?,
            has_only_positive_weights: table.weights.iter().all(|weight| weight.value >= 0.0),
            has_finite_weights: table.weights.iter().all(|weight| weight.value.is_finite()),
            members: table.members,
            targets: table.targets,
            aggregate: table.aggregate,
        })
    }

    /// The numbers that a tree ensemble node keeps under `name` as a list or a tensor.
    pub fn numbers(node: &Node, name: &str, dtype: DType) -> Result<Vec<f64>> {
        attributes::numbers(node, name, dtype)
    }

    /// How many columns an input must have.
    pub fn features(&self) -> usize {
        let splits = self.trees.iter().flat_map(|tree| &tree.splits);
        splits.map(|split| split.feature + 1).max().unwrap_or(0)
    }
}
