//! Cuts a table of nodes into trees, and finds cycles.

use std::ops::Range;

use foldhash::HashMap;

use super::attributes::{Table, Weight, damaged};
use super::{Child, Split, Test, Tree};
use crate::error::{Result, bail};

/// The most splits and weights of all trees together. Trees that share nodes each get a copy, and a leaf gets a
/// place for each target of its tree, so a small file could otherwise fill the memory.
const MAX_SIZE: usize = 1 << 27;

#[derive(Clone, Copy)]
enum Visit {
    NotYet,
    /// The node is on the path from the root.
    Open,
    Done(Child),
}

/// What makes two subtrees interchangeable.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Leaf(Vec<(usize, u64)>),
    Split { feature: usize, kind: u8, operands: Vec<u64>, missing_goes_left: bool, children: [Child; 2] },
}

struct Builder<'a> {
    table: &'a Table,
    /// Each node's range of the table's weights.
    weights: Vec<Range<usize>>,
    visits: Vec<Visit>,
    /// What is left of the size limit.
    room: usize,
}

pub(super) fn build_all(table: &Table) -> Result<Vec<Tree>> {
    let (mut weights, mut start) = (vec![0..0; table.nodes.len()], 0);
    for run in table.weights.chunk_by(|a, b| a.node == b.node) {
        weights[run[0].node] = start..start + run.len();
        start += run.len();
    }
    let room = MAX_SIZE.min(64 * (table.nodes.len() + table.weights.len()) + (1 << 20));
    let mut builder = Builder { table, weights, visits: vec![Visit::NotYet; table.nodes.len()], room };
    table.roots.iter().enumerate().map(|(number, &root)| builder.build(number, root)).collect()
}

impl<'a> Builder<'a> {
    /// The nodes that `root` reaches, children first. The search keeps its own stack, as a tree may be very deep.
    fn post_order(&mut self, number: usize, root: usize) -> Result<Vec<usize>> {
        let (mut order, mut stack) = (Vec::new(), vec![(root, false)]);
        while let Some((node, is_leaving)) = stack.pop() {
            match (self.visits[node], is_leaving) {
                (_, true) => {
                    self.visits[node] = Visit::Done(Child::Leaf(0));
                    order.push(node);
                }
                (Visit::NotYet, _) => {
                    self.visits[node] = Visit::Open;
                    stack.push((node, true));
                    let children = self.table.nodes[node].iter().flat_map(|branch| branch.children);
                    stack.extend(children.rev().map(|child| (child, false)));
                }
                (Visit::Open, _) => return Err(damaged(format_args!("tree {number} has a cycle"))),
                (Visit::Done(_), _) => {}
            }
        }
        Ok(order)
    }

    fn build(&mut self, number: usize, root: usize) -> Result<Tree> {
        let (table, order) = (self.table, self.post_order(number, root)?);
        self.spend(order.len())?;
        let (mut splits, mut leaves) = (Vec::new(), Vec::<&'a [Weight]>::new());
        // Exporters write a set of categories as a chain of tests for equality, with a copy of the same subtree
        // under each. Merging the copies lets the engine turn the chain back into one test.
        let mut seen: HashMap<Identity, Child> = HashMap::default();
        for &node in &order {
            let (own_weights, child_of) =
                (&table.weights[self.weights[node].clone()], |node| self.child(node));
            let split = table.nodes[node].as_ref().map(|branch| Split {
                feature: branch.feature,
                test: branch.test.clone(),
                missing_goes_left: branch.missing_goes_left,
                left: child_of(branch.children[0]),
                right: child_of(branch.children[1]),
            });
            let fresh = match split {
                Some(_) => Child::Split(splits.len() as u32),
                None => Child::Leaf(leaves.len() as u32),
            };
            let child = match table.members.is_empty() {
                true => fresh,
                false => *seen.entry(self.identity(split.as_ref(), own_weights)).or_insert(fresh),
            };
            match split {
                _ if child != fresh => {}
                Some(split) => splits.push(split),
                None => leaves.push(own_weights),
            }
            self.visits[node] = Visit::Done(child);
        }
        let root = self.child(root);
        order.into_iter().for_each(|node| self.visits[node] = Visit::NotYet);
        self.with_weights(root, splits, &leaves)
    }

    fn child(&self, node: usize) -> Child {
        let Visit::Done(child) = self.visits[node] else { unreachable!("children are visited first") };
        child
    }

    fn identity(&self, split: Option<&Split>, weights: &[Weight]) -> Identity {
        let Some(&Split { feature, ref test, missing_goes_left, left, right }) = split else {
            return Identity::Leaf(
                weights.iter().map(|weight| (weight.target, weight.value.to_bits())).collect(),
            );
        };
        let (kind, operands) = match test {
            Test::AtMost(threshold) => (0, std::slice::from_ref(threshold)),
            Test::Below(threshold) => (1, std::slice::from_ref(threshold)),
            Test::Member { members, .. } => (2, &self.table.members[members.clone()]),
        };
        let operands = operands.iter().map(|value| value.to_bits()).collect();
        Identity::Split { feature, kind, operands, missing_goes_left, children: [left, right] }
    }

    fn with_weights(&mut self, root: Child, splits: Vec<Split>, leaves: &[&[Weight]]) -> Result<Tree> {
        let mut targets: Vec<usize> = leaves.iter().copied().flatten().map(|weight| weight.target).collect();
        let given = targets.len();
        targets.sort_unstable();
        targets.dedup();
        self.spend(leaves.len().saturating_mul(targets.len()))?;
        let mut places = vec![None; leaves.len() * targets.len()];
        for (leaf, own) in leaves.iter().enumerate() {
            for weight in *own {
                let column = targets.partition_point(|&target| target < weight.target);
                if places[leaf * targets.len() + column].replace(weight.value).is_some() {
                    bail!(Unsupported, "a leaf has two weights for one target");
                }
            }
        }
        if self.table.targets == 1 && given < leaves.len() {
            bail!(Unsupported, "a leaf has no weight");
        }
        let (is_complete, neutral) = (given == places.len(), self.table.aggregate.neutral());
        let weights = places.into_iter().map(|weight| weight.unwrap_or(neutral)).collect();
        Ok(Tree { root, splits, targets, weights, is_complete })
    }

    fn spend(&mut self, size: usize) -> Result<()> {
        let Some(room) = self.room.checked_sub(size) else { bail!(Unsupported, "its trees are too large") };
        self.room = room;
        Ok(())
    }
}
