//! A tree ensemble's parallel lists of attributes, as one table of nodes.

use foldhash::HashMap;

use super::{Aggregate, Test};
use crate::DType;
use crate::error::{Error, Result, bail, error};
use crate::format::onnx::proto::Node;
use crate::format::onnx::tensor_data::Elements;

/// The most features, and the most targets.
const MAX_INDEX: usize = 1 << 24;

/// The nodes of all trees. Every index in it is in range.
pub(super) struct Table {
    /// `None` is a leaf.
    pub nodes: Vec<Option<Branch>>,
    pub roots: Vec<usize>,
    /// Sorted by node.
    pub weights: Vec<Weight>,
    pub members: Vec<f64>,
    pub targets: usize,
    pub aggregate: Aggregate,
}

pub(super) struct Branch {
    pub feature: usize,
    pub test: Test,
    pub missing_goes_left: bool,
    /// Left and right.
    pub children: [usize; 2],
}

pub(super) struct Weight {
    pub node: usize,
    pub target: usize,
    pub value: f64,
}

/// The modes of a branch, in the order of their numbers in the newest operator.
const MODES: [&str; 7] =
    ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"];
const MEMBER: i64 = 6;

pub(super) fn damaged(cause: std::fmt::Arguments<'_>) -> Error {
    error!(BadModel, "the forest is damaged: {cause}")
}

pub(super) fn read(node: &Node, dtype: DType) -> Result<Table> {
    let mut table = match node.op() {
        "TreeEnsemble" => read_indexed(node, dtype)?,
        "TreeEnsembleClassifier" => {
            let labels =
                node.texts("classlabels_strings").len().max(node.integers("classlabels_int64s").len());
            read_with_ids(node, dtype, "class", labels as i64)?
        }
        _ => read_with_ids(node, dtype, "target", node.integer("n_targets").unwrap_or(0))?,
    };
    table.weights.sort_by_key(|weight| weight.node);
    Ok(table)
}

pub(super) fn numbers(node: &Node, name: &str, dtype: DType) -> Result<Vec<f64>> {
    let as_tensor = format!("{name}_as_tensor");
    let tensor = [name, &as_tensor].into_iter().find_map(|name| node.attribute(name)?.tensor.as_ref());
    match tensor.map(|tensor| tensor.elements()).transpose()? {
        None => Ok(node.floats(name).iter().map(|&value| value.into()).collect()),
        Some((own, Elements::Floats(values))) if own == dtype && node.floats(name).is_empty() => Ok(values),
        Some((own, _)) => bail!(Unsupported, "its {name} are {own}, and its input is {dtype}"),
    }
}

/// A list that must have `count` entries.
fn list<'a>(node: &'a Node, name: &str, count: usize) -> Result<&'a [i64]> {
    check_length(name, node.integers(name).len(), count).map(|()| node.integers(name))
}

fn check_length(name: &str, length: usize, count: usize) -> Result<()> {
    if length == count {
        Ok(())
    } else {
        Err(damaged(format_args!("{name} has {length} entries, not {count}")))
    }
}

fn index(noun: &str, value: i64, count: usize) -> Result<usize> {
    let found = usize::try_from(value).ok().filter(|&found| found < count);
    found.ok_or_else(|| damaged(format_args!("{noun} {value} is out of range")))
}

impl Table {
    fn new(targets: i64, aggregate: Aggregate) -> Result<Self> {
        if !(1..=MAX_INDEX as i64).contains(&targets) {
            bail!(Unsupported, "it has {targets} targets");
        }
        let (nodes, roots, weights, members) = Default::default();
        Ok(Self { nodes, roots, weights, members, targets: targets as usize, aggregate })
    }

    /// Adds a branch with one of [`MODES`]. `values` are its threshold, or its members.
    fn push_branch(
        &mut self,
        mode: i64,
        feature: i64,
        values: &[f64],
        missing_is_true: bool,
        [if_true, if_false]: [usize; 2],
    ) -> Result<()> {
        let (test, is_negated) = match (mode, values) {
            (0..=3, [threshold]) if threshold.is_nan() => (Test::Below(f64::NEG_INFINITY), false),
            (0 | 3, &[threshold]) => (Test::AtMost(threshold), mode == 3),
            (1 | 2, &[threshold]) => (Test::Below(threshold), mode == 2),
            (4..=MEMBER, _) => {
                let start = self.members.len();
                self.members.extend(values.iter().filter(|value| !value.is_nan()));
                // ONNX Runtime looks a value up by its integer part, unless the set fits in 31 bits or has one member.
                let is_small = values.len() == 1
                    || values.len() < 31 && values.iter().all(|value| (0.0..31.0).contains(value));
                let truncates = !is_small && values.iter().all(|&value| f64::from(value as i32) == value);
                (Test::Member { members: start..self.members.len(), truncates }, mode == 5)
            }
            _ => bail!(Unsupported, "a node has an unknown mode"),
        };
        self.nodes.push(Some(Branch {
            feature: index("feature", feature, MAX_INDEX)?,
            test,
            // NaN differs from every value.
            missing_goes_left: (missing_is_true || mode == 5) != is_negated,
            children: if is_negated { [if_false, if_true] } else { [if_true, if_false] },
        }));
        Ok(())
    }

    fn push_weight(&mut self, node: usize, target: i64, value: f64) -> Result<()> {
        self.weights.push(Weight { node, target: index("target", target, self.targets)?, value });
        Ok(())
    }
}

/// TreeEnsembleClassifier and TreeEnsembleRegressor, which name a node by the id of its tree and its own.
fn read_with_ids(node: &Node, dtype: DType, prefix: &str, targets: i64) -> Result<Table> {
    let aggregate = match node.text("aggregate_function").unwrap_or(b"SUM") {
        b"SUM" => Aggregate::Sum,
        b"AVERAGE" => Aggregate::Average,
        b"MIN" => Aggregate::Min,
        b"MAX" => Aggregate::Max,
        _ => bail!(Unsupported, "its aggregate function is unknown"),
    };
    let mut table = Table::new(targets, aggregate)?;
    let (modes, thresholds) = (node.texts("nodes_modes"), numbers(node, "nodes_values", dtype)?);
    check_length("nodes_values", thresholds.len(), modes.len())?;
    let [trees, ids, features, if_true, if_false] =
        ["treeids", "nodeids", "featureids", "truenodeids", "falsenodeids"]
            .map(|name| list(node, &format!("nodes_{name}"), modes.len()));
    let (trees, ids, features, if_true, if_false) = (trees?, ids?, features?, if_true?, if_false?);
    let missing = node.integers("nodes_missing_value_tracks_true");

    let positions: HashMap<(i64, i64), usize> =
        trees.iter().copied().zip(ids.iter().copied()).zip(0..).collect();
    if positions.len() < modes.len() {
        return Err(damaged(format_args!("two nodes have the same id")));
    }
    let find = |tree: i64, id: i64| {
        let position = positions.get(&(tree, id)).copied();
        position.ok_or_else(|| damaged(format_args!("tree {tree} has no node {id}")))
    };
    for (at, mode) in modes.iter().enumerate() {
        if at == 0 || trees[at] != trees[at - 1] {
            table.roots.push(at);
        }
        if mode == "LEAF" {
            table.nodes.push(None);
            continue;
        }
        let mode = MODES[..MEMBER as usize].iter().position(|name| mode == name).map_or(-1, |at| at as i64);
        let children = [find(trees[at], if_true[at])?, find(trees[at], if_false[at])?];
        table.push_branch(mode, features[at], &[thresholds[at]], missing.get(at) == Some(&1), children)?;
    }

    let values = numbers(node, &format!("{prefix}_weights"), dtype)?;
    let [trees, ids, targets] =
        ["treeids", "nodeids", "ids"].map(|name| list(node, &format!("{prefix}_{name}"), values.len()));
    for (((&tree, &id), &target), value) in trees?.iter().zip(ids?).zip(targets?).zip(values) {
        // Old exporters also give weights to branches, where they mean nothing.
        let position = find(tree, id)?;
        if table.nodes[position].is_none() {
            table.push_weight(position, target, value)?;
        }
    }
    Ok(table)
}

/// TreeEnsemble, which lists branches and leaves apart, and names each by its position.
fn read_indexed(node: &Node, dtype: DType) -> Result<Table> {
    let aggregate = match node.integer("aggregate_function").unwrap_or(1) {
        0 => Aggregate::Average,
        1 => Aggregate::Sum,
        2 => Aggregate::Min,
        3 => Aggregate::Max,
        _ => bail!(Unsupported, "its aggregate function is unknown"),
    };
    let mut table = Table::new(node.integer("n_targets").unwrap_or(0), aggregate)?;
    let modes = node.attribute("nodes_modes").and_then(|modes| modes.tensor.as_ref());
    let Some((_, Elements::Integers(modes))) = modes.map(|modes| modes.elements()).transpose()? else {
        return Err(damaged(format_args!("it has no nodes_modes")));
    };
    let (thresholds, values) = (numbers(node, "nodes_splits", dtype)?, numbers(node, "leaf_weights", dtype)?);
    let count = modes.len();
    check_length("nodes_splits", thresholds.len(), count)?;
    let [features, if_true, if_false, true_is_leaf, false_is_leaf] =
        ["featureids", "truenodeids", "falsenodeids", "trueleafs", "falseleafs"]
            .map(|name| list(node, &format!("nodes_{name}"), count));
    let (features, sides) = (features?, [(if_true?, true_is_leaf?), (if_false?, false_is_leaf?)]);
    let missing = node.integers("nodes_missing_value_tracks_true");
    let members = numbers(node, "membership_values", dtype)?;
    let mut sets = members.split(|value| value.is_nan());

    for (at, &mode) in modes.iter().enumerate() {
        let [if_true, if_false] = sides.map(|(ids, is_leaf)| match is_leaf[at] {
            0 => index("node", ids[at], count),
            _ => index("leaf", ids[at], values.len()).map(|leaf| count + leaf),
        });
        let operands = match mode {
            MEMBER => sets.next().ok_or_else(|| damaged(format_args!("membership_values is too short")))?,
            _ => &thresholds[at..=at],
        };
        let missing_is_true = missing.get(at).is_some_and(|&flag| flag != 0);
        table.push_branch(mode, features[at], operands, missing_is_true, [if_true?, if_false?])?;
    }
    for (&target, &value) in list(node, "leaf_targetids", values.len())?.iter().zip(&values) {
        table.push_weight(table.nodes.len(), target, value)?;
        table.nodes.push(None);
    }
    table.roots =
        node.integers("tree_roots").iter().map(|&root| index("root", root, count)).collect::<Result<_>>()?;
    Ok(table)
}
