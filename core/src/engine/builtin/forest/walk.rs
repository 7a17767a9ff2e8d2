//! Walking from root to leaf without a branch. Several walks go side by side, to hide the latency of their loads.

use std::collections::VecDeque;

use super::keys::{Comparison, Key, Keys, key_of};
use crate::engine::builtin::block::Real;
use crate::error::{Result, bail};
use crate::format::onnx::forest::{Child, Split, Test, Tree};

/// How many walks go side by side.
pub(super) const WALKS: usize = 8;
/// The low bits of [`Node::column`] that hold the shift.
const SHIFT_BITS: u32 = 6;

/// A split, whose two children are adjacent. A leaf is a split on column 0 that is its own left child, so a
/// walk stays there. Its threshold is the index of its first weight.
#[derive(Clone, Copy)]
struct Node<K> {
    threshold: K,
    column: u32,
    left: u32,
}

/// The nodes of all trees, each tree in breadth-first order. Every index in a node is in range.
pub(super) struct Nodes<K> {
    nodes: Vec<Node<K>>,
    /// One more than the highest column of any node.
    columns: usize,
    has_shifts: bool,
}

/// What is at a position.
pub(super) enum Found<K> {
    /// With the index of its first weight.
    Leaf(usize),
    /// With the position of its left child.
    Split(Comparison<K>, usize),
}

/// How many levels of a tree are walked.
#[derive(Clone, Copy, Default)]
pub(super) struct Depth {
    /// The depth of the shallowest leaf.
    pub least: usize,
    /// Whether every leaf has that depth.
    pub is_even: bool,
}

impl<K: Key> Nodes<K> {
    pub fn new() -> Self {
        Self { nodes: Vec::new(), columns: 1, has_shifts: false }
    }

    /// Adds a tree whose weights start at `first_weight`, and gives the position of its root. `places` says where
    /// each feature is in a block.
    pub fn add<T: Real<Key = K>>(
        &mut self,
        tree: &Tree,
        members: &[f64],
        places: &[usize],
        first_weight: usize,
        keys: &mut Keys<K>,
    ) -> Result<(u32, Depth)> {
        let root = self.nodes.len();
        // A split that has several parents is copied to each, and its copies share their children.
        let mut laid_out: Vec<Option<Node<K>>> = vec![None; tree.splits.len()];
        let (mut pending, mut least, mut is_even) = (VecDeque::from([(tree.root, 0)]), None, true);
        while let Some((child, level)) = pending.pop_front() {
            let position = self.nodes.len();
            let node = match child {
                Child::Leaf(leaf) => {
                    is_even &= *least.get_or_insert(level) == level;
                    let weight = (first_weight + leaf as usize * tree.targets.len()) as i32;
                    Node { threshold: weight.into(), column: 0, left: position as u32 }
                }
                Child::Split(index) if let Some(copy) = laid_out[index as usize] => {
                    is_even = false;
                    copy
                }
                Child::Split(index) => {
                    let split = &tree.splits[index as usize];
                    let (comparison, right) = compare::<T>(tree, split, members, places[split.feature], keys);
                    let Comparison { column, shift, threshold } = comparison;
                    if column >> (u32::BITS - SHIFT_BITS) > 0 {
                        bail!(Unsupported, "its splits need too many keys");
                    }
                    self.columns = self.columns.max(column + 1);
                    self.has_shifts |= matches!(split.test, Test::Member { .. });
                    let (column, left) =
                        ((column << SHIFT_BITS | shift) as u32, position + 1 + pending.len());
                    pending.extend([(split.left, level + 1), (right, level + 1)]);
                    *laid_out[index as usize].insert(Node { threshold, column, left: left as u32 })
                }
            };
            self.nodes.push(node);
        }
        Ok((root as u32, Depth { least: least.unwrap_or(0), is_even }))
    }

    pub fn at(&self, position: usize) -> Found<K> {
        let Node { threshold, column, left } = self.nodes[position];
        if column == 0 {
            return Found::Leaf(threshold.into() as usize);
        }
        let (column, shift) = ((column >> SHIFT_BITS) as usize, (column % (1 << SHIFT_BITS)) as usize);
        Found::Split(Comparison { column, shift, threshold }, left as usize)
    }

    /// Walks one row's `keys` from several roots, and gives the index of the first weight of each leaf.
    #[inline(always)]
    pub fn walk_trees(&self, roots: &[u32; WALKS], depth: Depth, keys: &[K]) -> [usize; WALKS] {
        assert!(keys.len() >= self.columns);
        // SAFETY: no node's column reaches `self.columns`.
        self.walk(*roots, depth, |_, column| unsafe { *keys.get_unchecked(column) })
    }

    /// Like [`Self::walk_trees`], for the first rows of `keys`, whose columns are `lanes` apart, in one tree.
    #[inline(always)]
    pub fn walk_rows(&self, root: u32, depth: Depth, keys: &[K], lanes: usize) -> [usize; WALKS] {
        assert!(keys.len() >= (self.columns - 1) * lanes + WALKS);
        // SAFETY: no node's column reaches `self.columns`, and `row` is below `WALKS`.
        self.walk([root; WALKS], depth, |row, column| unsafe { *keys.get_unchecked(column * lanes + row) })
    }

    #[inline(always)]
    fn walk(&self, roots: [u32; WALKS], depth: Depth, key: impl Fn(usize, usize) -> K) -> [usize; WALKS] {
        assert!(roots.iter().all(|&root| (root as usize) < self.nodes.len()));
        match self.has_shifts {
            true => self.descend::<true>(roots, depth, key),
            false => self.descend::<false>(roots, depth, key),
        }
    }

    #[inline(always)]
    fn descend<const SHIFTS: bool>(
        &self,
        mut positions: [u32; WALKS],
        depth: Depth,
        key: impl Fn(usize, usize) -> K,
    ) -> [usize; WALKS] {
        // SAFETY: the roots were checked, a split's children exist, and column 0 sends no walk past a leaf.
        let node = |position: u32| unsafe { self.nodes.get_unchecked(position as usize) };
        let step = |positions: &mut [u32; WALKS]| {
            for (walk, position) in positions.iter_mut().enumerate() {
                let node = node(*position);
                let shift = if SHIFTS { node.column as usize % K::BITS } else { 0 };
                let key = key(walk, (node.column >> SHIFT_BITS) as usize) << shift;
                *position = node.left + u32::from(key > node.threshold);
            }
        };
        (0..depth.least).for_each(|_| step(&mut positions));
        while !depth.is_even && positions.iter().fold(0, |any, &position| any | node(position).column) != 0 {
            step(&mut positions);
            step(&mut positions);
        }
        positions.map(|position| node(position).threshold.into() as usize)
    }
}

/// The split as a comparison of keys, and its right child. Tests for membership that follow each other on one
/// feature, with the same left child, become one.
fn compare<T: Real>(
    tree: &Tree,
    split: &Split,
    members: &[f64],
    place: usize,
    keys: &mut Keys<T::Key>,
) -> (Comparison<T::Key>, Child) {
    let key = |value: f64| key_of(T::from_f64(value));
    let (mut right, mut missing_goes_left) = (split.right, split.missing_goes_left);
    let comparison = match &split.test {
        Test::AtMost(threshold) => keys.above(place, key(*threshold), missing_goes_left),
        Test::Below(threshold) => keys.above(place, key(*threshold) - 1.into(), missing_goes_left),
        Test::Member { members: own, truncates } => {
            let mut set = members[own.clone()].to_vec();
            while let Child::Split(next) = right
                && let next = &tree.splits[next as usize]
                && let Test::Member { members: more, truncates: also } = &next.test
                && (next.feature, next.left, also) == (split.feature, split.left, truncates)
            {
                set.extend(&members[more.clone()]);
                (right, missing_goes_left) = (next.right, missing_goes_left || next.missing_goes_left);
            }
            keys.outside(place, *truncates, set.into_iter().map(key).collect(), missing_goes_left)
        }
    };
    (comparison, right)
}
