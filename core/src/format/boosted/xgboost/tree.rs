//! One tree of an XGBoost model.

use std::collections::HashMap;

use serde::Deserialize;

use super::count;
use crate::error::{Result, bail, error};
use crate::format::boosted::forest::{Forest, Node, Split, Test, View};

/// XGBoost puts a larger code, which float32 may not hold exactly, in no split's set.
const MAX_CATEGORY: u32 = (1 << 24) - 1;

/// The lists without a comment have an item for each node, and a node whose left child is -1 is a leaf.
#[derive(Deserialize)]
pub struct Tree {
    tree_param: TreeParam,
    left_children: Vec<i32>,
    right_children: Vec<i32>,
    split_indices: Vec<u32>,
    /// A split's threshold, or a leaf's value.
    split_conditions: Vec<f32>,
    default_left: Vec<Flag>,
    #[serde(default)]
    split_type: Vec<u8>,
    /// The categorical splits, with the start and the size of each one's part of `categories`.
    #[serde(default)]
    categories_nodes: Vec<usize>,
    #[serde(default)]
    categories_segments: Vec<usize>,
    #[serde(default)]
    categories_sizes: Vec<usize>,
    #[serde(default)]
    categories: Vec<u32>,
    /// Leaves that are vectors, at the position that each leaf has as its right child. Since version 3.2.
    leaf_weights: Option<Vec<f32>>,
    /// A vector for every node, where earlier versions keep such leaves.
    #[serde(default)]
    base_weights: Vec<f32>,
}

#[derive(Deserialize)]
struct TreeParam {
    size_leaf_vector: Option<String>,
}

/// Versions before 1.6 write booleans.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "expected 0, 1, true or false")]
enum Flag {
    Number(u8),
    Bool(bool),
}

impl Tree {
    /// Adds it for `output` with its leaves scaled by `weight`, or once for each output if they are vectors.
    pub fn add_to(&self, forest: &mut Forest, output: usize, weight: f32) -> Result<()> {
        let size = self.left_children.len();
        let lengths = [
            ("right_children", self.right_children.len()),
            ("split_indices", self.split_indices.len()),
            ("split_conditions", self.split_conditions.len()),
            ("default_left", self.default_left.len()),
            ("split_type", if self.split_type.is_empty() { size } else { self.split_type.len() }),
        ];
        if let Some((name, length)) = lengths.into_iter().find(|list| list.1 != size) {
            bail!(BadModel, "left_children has {size} items, but {name} has {length}");
        }
        let sets = self.category_sets()?;
        let mut add = |output: usize, leaf: &dyn Fn(usize) -> Result<f32>| {
            forest.add_tree(output, size, |node| match self.left_children[node] {
                -1 => Ok(Node::Leaf((leaf(node)? * weight).into())),
                _ => self.split(node, &sets).map(Node::Split),
            })
        };
        let width = count("size_leaf_vector", self.tree_param.size_leaf_vector.as_deref())?;
        if width <= 1 {
            return add(output, &|node| Ok(self.split_conditions[node]));
        }
        let weights = self.leaf_weights.as_ref().unwrap_or(&self.base_weights);
        let leaves: Vec<&[f32]> = weights.chunks_exact(width).collect();
        if leaves.len() < size / 2 {
            bail!(BadModel, "it has {size} nodes, but only {} weights for leaves of {width}", weights.len());
        }
        (0..width).try_for_each(|output| {
            add(output, &|node| {
                let at = if self.leaf_weights.is_some() { self.right_children[node] as usize } else { node };
                Ok(leaves.get(at).ok_or_else(|| error!(BadModel, "leaf {node} has no weights"))?[output])
            })
        })
    }

    /// The categories of each categorical split, by its node.
    fn category_sets(&self) -> Result<HashMap<usize, &[u32]>> {
        let parts = self.categories_segments.iter().zip(&self.categories_sizes);
        let (mut sets, mut end) = (HashMap::new(), 0);
        for (&node, (&start, &size)) in self.categories_nodes.iter().zip(parts) {
            let set = self.categories.get(start..start.saturating_add(size)).filter(|_| start >= end);
            let Some(set) = set else { bail!(BadModel, "the categories of node {node} are out of range") };
            sets.insert(node, set);
            end = start + size;
        }
        Ok(sets)
    }

    fn split(&self, node: usize, sets: &HashMap<usize, &[u32]>) -> Result<Split> {
        let child = |children: &[i32]| {
            let child = children[node];
            usize::try_from(child).map_err(|_| error!(BadModel, "node {node} has the child {child}"))
        };
        let (left, right) = (child(&self.left_children)?, child(&self.right_children)?);
        let missing_goes_left = matches!(self.default_left[node], Flag::Number(1..) | Flag::Bool(true));
        let (view, test, missing_passes, children) = match self.split_type.get(node) {
            None | Some(0) => (
                View::Plain,
                Test::Below(self.split_conditions[node].into()),
                missing_goes_left,
                [left, right],
            ),
            // The listed categories go right, and any other value goes left.
            Some(1) => {
                let Some(set) = sets.get(&node) else { bail!(BadModel, "node {node} lacks its categories") };
                let set = set.iter().copied().filter(|&code| code <= MAX_CATEGORY).collect();
                (View::Floored, Test::OneOf(set), !missing_goes_left, [right, left])
            }
            Some(other) => {
                bail!(Unsupported, "node {node} has the split type {other}, which is not supported")
            }
        };
        Ok(Split { feature: self.split_indices[node] as usize, view, test, missing_passes, children })
    }
}
