//! Checks trees, and collects them into the attributes of one ONNX `TreeEnsemble` node.

use std::collections::{BTreeSet, VecDeque};

use super::graph::tensor;
use crate::DType;
use crate::error::{Result, bail};
use crate::format::onnx::proto::{Attribute, Tensor};

/// ONNX Runtime loads a tree by recursion, so a much deeper one would overflow the stack.
const MAX_DEPTH: usize = 1000;
const MAX_OUTPUTS: usize = 1 << 20;
/// Over all splits. As float64, these fill half of what an ONNX graph can hold.
const MAX_CATEGORIES: usize = 1 << 27;

// The values of `nodes_modes`.
const BRANCH_LEQ: u8 = 0;
const BRANCH_LT: u8 = 1;
const BRANCH_MEMBER: u8 = 6;

/// What a split reads of its feature.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum View {
    Plain,
    /// XGBoost's category code: the value rounded down.
    Floored,
    /// LightGBM's category code: the value rounded toward zero. It is -1 where that is negative or missing.
    Truncated,
    /// The value, but missing where LightGBM counts it as zero.
    ZeroAsMissing,
}

pub enum Test {
    Below(f64),
    AtMost(f64),
    OneOf(Vec<u32>),
}

pub struct Split {
    pub feature: usize,
    pub view: View,
    pub test: Test,
    /// Whether a missing value passes the test.
    pub missing_passes: bool,
    /// The nodes for a value that passes the test, and for one that does not.
    pub children: [usize; 2],
}

impl Split {
    /// ONNX Runtime merges a small set into that of the split above it, if both lead to equal leaves, and forgets
    /// that a missing value passes. It leaves a large set alone, so this repeats a category to make one.
    fn keep_apart_from(&mut self, parent: &Split) {
        const LARGE_SET: usize = 31;
        if let Test::OneOf(set) = &mut self.test
            && let Some(&last) = set.last()
            && (self.feature, self.view) == (parent.feature, parent.view)
            && self.missing_passes
            && !parent.missing_passes
        {
            set.resize(set.len().max(LARGE_SET), last);
        }
    }
}

pub enum Node {
    Leaf(f64),
    Split(Split),
}

/// For each split, the node on one of its sides.
#[derive(Default)]
struct Side {
    /// Positions among the leaves or among the splits.
    positions: Vec<i64>,
    is_leaf: Vec<i64>,
}

#[derive(Default)]
pub struct Forest {
    pub features: usize,
    pub outputs: usize,
    roots: Vec<i64>,
    // One item for each split.
    columns: Vec<(View, u32)>,
    modes: Vec<u8>,
    thresholds: Vec<f64>,
    missing_passes: Vec<i64>,
    sides: [Side; 2],
    /// The categories of each split that has some, followed by a NaN.
    categories: Vec<f64>,
    // One item for each leaf.
    leaf_outputs: Vec<i64>,
    leaf_values: Vec<f64>,
}

impl Forest {
    pub fn new(features: usize, outputs: usize) -> Result<Self> {
        if features == 0 || outputs == 0 {
            bail!(
                BadModel,
                "it has {features} features and {outputs} outputs, and needs at least one of each"
            );
        }
        if features > i32::MAX as usize {
            bail!(Limit, "it has {features} features, and the limit is {}", i32::MAX);
        }
        if outputs > MAX_OUTPUTS {
            bail!(Limit, "it has {outputs} outputs, and the limit is {MAX_OUTPUTS}");
        }
        Ok(Self { features, outputs, ..Self::default() })
    }

    /// Adds a tree for one output. `node` gives each of its `size` nodes by number, and the root is node 0.
    /// Nodes that the root does not lead to are never asked for.
    pub fn add_tree(
        &mut self,
        output: usize,
        size: usize,
        mut node: impl FnMut(usize) -> Result<Node>,
    ) -> Result<()> {
        if output >= self.outputs {
            bail!(BadModel, "it is for output {output}, but the model has {}", self.outputs);
        }
        let mut is_reached = vec![false; size];
        let mut reach = |number: usize| match is_reached.get_mut(number) {
            None => bail!(BadModel, "it has {size} nodes, so there is no node {number}"),
            Some(true) => bail!(BadModel, "node {number} is reached twice, by a cycle or from two parents"),
            Some(is_reached) => {
                *is_reached = true;
                node(number)
            }
        };
        let root = match reach(0)? {
            Node::Split(root) => root,
            Node::Leaf(value) => return self.add_constant(output, value),
        };
        self.roots.push(self.modes.len() as i64);
        // Splits are stored breadth first, so the position of one is known when it joins the queue.
        let mut queue = VecDeque::from([(root, 1)]);
        while let Some((split, depth)) = queue.pop_front() {
            if depth > MAX_DEPTH {
                bail!(Limit, "it is deeper than the limit of {MAX_DEPTH} splits");
            }
            self.push_test(&split)?;
            for (side, child) in self.sides.iter_mut().zip(split.children) {
                let child = reach(child)?;
                side.is_leaf.push(matches!(child, Node::Leaf(_)).into());
                match child {
                    Node::Leaf(value) => {
                        side.positions.push(self.leaf_values.len() as i64);
                        self.leaf_values.push(value);
                        self.leaf_outputs.push(output as i64);
                    }
                    Node::Split(mut child) => {
                        child.keep_apart_from(&split);
                        side.positions.push((self.modes.len() + queue.len()) as i64);
                        queue.push_back((child, depth + 1));
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds a tree of one leaf. It gets a split with two equal leaves, because ONNX Runtime takes the wrong
    /// leaf when both sides of a root are the same one.
    fn add_constant(&mut self, output: usize, value: f64) -> Result<()> {
        let test = Test::AtMost(0.0);
        let mut root =
            Some(Split { feature: 0, view: View::Plain, test, missing_passes: false, children: [1, 2] });
        self.add_tree(output, 3, |_| Ok(root.take().map_or(Node::Leaf(value), Node::Split)))
    }

    fn push_test(&mut self, split: &Split) -> Result<()> {
        if split.feature >= self.features {
            bail!(BadModel, "it splits on feature {}, but the model has {}", split.feature, self.features);
        }
        let (mode, threshold) = match &split.test {
            Test::Below(threshold) => (BRANCH_LT, *threshold),
            Test::AtMost(threshold) => (BRANCH_LEQ, *threshold),
            // ONNX Runtime crashes on an empty set, so this is another test that no value passes.
            Test::OneOf(categories) if categories.is_empty() => (BRANCH_LT, f64::NEG_INFINITY),
            Test::OneOf(categories) => {
                if self.categories.len() + categories.len() > MAX_CATEGORIES {
                    bail!(Limit, "the splits so far list more than the limit of {MAX_CATEGORIES} categories");
                }
                self.categories.extend(categories.iter().map(|&code| f64::from(code)).chain([f64::NAN]));
                (BRANCH_MEMBER, 0.0)
            }
        };
        self.columns.push((split.view, split.feature as u32));
        self.modes.push(mode);
        self.thresholds.push(threshold);
        self.missing_passes.push(split.missing_passes.into());
        Ok(())
    }

    /// The columns other than plain features that splits read. The node takes them after the features, in
    /// this order.
    pub fn derived_columns(&self) -> Vec<(View, u32)> {
        let mut derived = BTreeSet::new();
        derived.extend(self.columns.iter().filter(|column| column.0 != View::Plain));
        derived.into_iter().collect()
    }

    pub fn into_attributes(mut self, dtype: DType) -> Result<Vec<Attribute>> {
        if self.roots.is_empty() {
            self.add_constant(0, 0.0)?;
        }
        let derived = self.derived_columns();
        let position = |column: &(View, u32)| match derived.binary_search(column) {
            Ok(at) => (self.features + at) as i64,
            Err(_) => column.1.into(),
        };
        let list = |name, ints| Attribute { ints, ..Attribute::integers(name, &[]) };
        let numbers = |name, values: &[f64]| Attribute::of_tensor(name, tensor("", dtype, values));
        let [passed, failed] = self.sides;
        let mut attributes = vec![
            Attribute::integer("n_targets", self.outputs as i64),
            // The sum, with no transform.
            Attribute::integer("aggregate_function", 1),
            Attribute::integer("post_transform", 0),
            list("tree_roots", self.roots),
            list("nodes_featureids", self.columns.iter().map(position).collect()),
            Attribute::of_tensor("nodes_modes", Tensor::new("", &[self.modes.len() as i64], &self.modes)),
            numbers("nodes_splits", &self.thresholds),
            list("nodes_missing_value_tracks_true", self.missing_passes),
            list("nodes_truenodeids", passed.positions),
            list("nodes_trueleafs", passed.is_leaf),
            list("nodes_falsenodeids", failed.positions),
            list("nodes_falseleafs", failed.is_leaf),
            list("leaf_targetids", self.leaf_outputs),
            numbers("leaf_weights", &self.leaf_values),
        ];
        if !self.categories.is_empty() {
            attributes.push(numbers("membership_values", &self.categories));
        }
        Ok(attributes)
    }
}
