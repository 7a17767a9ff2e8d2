//! Walking from root to leaf without a branch. Several walks go side by side, to hide the latency of their loads.

use std::collections::VecDeque;
use std::ops::Range;

use super::keys::{Comparison, Key, Keys, TILE, key_of};
use crate::engine::builtin::block::Real;
use crate::engine::builtin::kernels;
use crate::error::{Result, bail};
use crate::format::onnx::forest::{Child, Split, Test, Tree};

/// How many rows are walked side by side in one tree.
pub(super) const WALKS: usize = 8;
/// The low bits of a node's column. Those above them hold its shift.
const COLUMN_BITS: u32 = 26;

/// A split. A leaf is a split on column 0 that is its own left child, so a walk stays there. Its threshold is
/// whatever the forest wants to find there.
#[derive(Clone, Copy)]
struct Node<K> {
    threshold: K,
    column: u32,
    /// The position of the left child. The right child's is one more.
    left: u32,
}

/// The nodes of all trees, each tree in breadth-first order. Every position and column in a node is in range.
///
/// Siblings are stored together, field by field: both thresholds, then their columns and left children. A
/// position is the index of a threshold, so a step needs no multiplication.
pub(super) struct Nodes<K> {
    pairs: Vec<K>,
    /// One more than the highest column of any node.
    columns: usize,
    has_shifts: bool,
}

/// What is at a position.
pub(super) enum Found<K> {
    Leaf(K),
    /// With the position of its left child.
    Split(Comparison<K>, usize),
}

/// How many levels of a tree are walked.
#[derive(Clone, Copy, Default)]
pub(super) struct Depth {
    /// These are walked without looking whether all walks have ended.
    pub usual: usize,
    pub most: usize,
}

impl Depth {
    fn of(tree: &Tree) -> Self {
        let height =
            |heights: &[usize], child| if let Child::Split(at) = child { heights[at as usize] } else { 0 };
        let mut heights = Vec::with_capacity(tree.splits.len());
        for split in &tree.splits {
            heights.push(1 + height(&heights, split.left).max(height(&heights, split.right)));
        }
        let (most, balanced) = (height(&heights, tree.root), (tree.splits.len() + 1).ilog2() as usize);
        Self { usual: if most <= balanced + 4 { most } else { balanced + 3 }, most }
    }
}

impl<K: Key> Nodes<K> {
    /// The keys that a pair of nodes takes.
    const PAIR: usize = 2 + 4 * size_of::<u32>() / size_of::<K>();

    pub fn new() -> Self {
        Self { pairs: Vec::new(), columns: 1, has_shifts: false }
    }

    /// Where a node's column and its left child are, counted in `u32`.
    #[inline(always)]
    fn links(position: usize) -> [usize; 2] {
        let column = (position + 2) * (size_of::<K>() / size_of::<u32>());
        [column, column + size_of::<u64>() / size_of::<K>()]
    }

    fn set(&mut self, position: usize, node: Node<K>) {
        let [column, left] = Self::links(position);
        self.pairs[position] = node.threshold;
        let words: &mut [u32] = bytemuck::cast_slice_mut(&mut self.pairs);
        (words[column], words[left]) = (node.column, node.left);
    }

    /// # Safety
    /// `position` is a node's.
    #[inline(always)]
    unsafe fn get(&self, position: usize) -> Node<K> {
        let ([column, left], words) = (Self::links(position), self.pairs.as_ptr().cast::<u32>());
        // SAFETY: the caller's promise.
        unsafe {
            Node {
                threshold: *self.pairs.get_unchecked(position),
                column: *words.add(column),
                left: *words.add(left),
            }
        }
    }

    fn add_pair(&mut self) -> usize {
        self.pairs.extend(std::iter::repeat_n(K::zero(), Self::PAIR));
        self.pairs.len() - Self::PAIR
    }

    /// Adds a tree, and gives its positions, of which the first is its root. `places` says where each feature is
    /// in a block, and `payload` what to keep in each leaf.
    pub fn add<T: Real<Key = K>>(
        &mut self,
        tree: &Tree,
        members: &[f64],
        places: &[usize],
        payload: impl Fn(usize) -> K,
        keys: &mut Keys<K>,
    ) -> Result<(Range<usize>, Depth)> {
        let root = self.add_pair();
        // A split that has several parents is copied to each, and its copies share their children.
        let mut laid_out: Vec<Option<Node<K>>> = vec![None; tree.splits.len()];
        let mut pending = VecDeque::from([(tree.root, root)]);
        while let Some((child, position)) = pending.pop_front() {
            let node = match child {
                Child::Leaf(leaf) => {
                    Node { threshold: payload(leaf as usize), column: 0, left: position as u32 }
                }
                Child::Split(index) if let Some(copy) = laid_out[index as usize] => copy,
                Child::Split(index) => {
                    let split = &tree.splits[index as usize];
                    let (comparison, right) = compare::<T>(tree, split, members, places[split.feature], keys);
                    let (Comparison { column, shift, threshold }, left) = (comparison, self.add_pair());
                    if column >> COLUMN_BITS > 0 {
                        bail!(Unsupported, "its splits need too many keys");
                    }
                    self.columns = self.columns.max(column + 1);
                    self.has_shifts |= shift > 0;
                    pending.extend([(split.left, left), (right, left + 1)]);
                    let column = (shift << COLUMN_BITS | column) as u32;
                    *laid_out[index as usize].insert(Node { threshold, column, left: left as u32 })
                }
            };
            self.set(position, node);
        }
        Ok((root..self.pairs.len(), Depth::of(tree)))
    }

    #[inline(always)]
    fn check(&self, position: usize) {
        assert!(position < self.pairs.len() && position % Self::PAIR < 2);
    }

    pub fn at(&self, position: usize) -> Found<K> {
        self.check(position);
        // SAFETY: it was just checked.
        let Node { threshold, column, left } = unsafe { self.get(position) };
        if column == 0 {
            return Found::Leaf(threshold);
        }
        let (column, shift) = ((column % (1 << COLUMN_BITS)) as usize, (column >> COLUMN_BITS) as usize);
        Found::Split(Comparison { column, shift, threshold }, left as usize)
    }

    /// The bytes that the nodes take.
    pub fn size(&self) -> usize {
        size_of_val(&self.pairs[..])
    }

    /// Starts loading these positions into the cache.
    #[inline(always)]
    pub fn prefetch(&self, positions: Range<usize>) {
        kernels::prefetch(&self.pairs[positions]);
    }

    /// Walks one row's `keys` from several roots, and gives the payload of each leaf.
    ///
    /// # Safety
    /// The roots are those that [`Self::add`] gave.
    #[inline(always)]
    pub unsafe fn walk_trees<const N: usize>(&self, roots: &[u32; N], depth: Depth, keys: &[K]) -> [K; N] {
        assert!(keys.len() >= self.columns);
        // SAFETY: the caller's promise, and no node's column reaches `self.columns`.
        unsafe { self.walk(*roots, depth, |_, column| *keys.get_unchecked(column)) }
    }

    /// Walks one tree for the first rows of `keys`, whose columns are a tile apart.
    #[inline(always)]
    pub fn walk_rows(&self, root: usize, depth: Depth, keys: &[K]) -> [K; WALKS] {
        assert!(keys.len() >= (self.columns - 1) * TILE + WALKS);
        self.check(root);
        // SAFETY: the root was checked, no node's column reaches `self.columns`, and `row` is below `WALKS`.
        unsafe {
            self.walk([root as u32; WALKS], depth, |row, column| *keys.get_unchecked(column * TILE + row))
        }
    }

    #[inline(always)]
    unsafe fn walk<const N: usize>(
        &self,
        roots: [u32; N],
        depth: Depth,
        key: impl Fn(usize, usize) -> K,
    ) -> [K; N] {
        // SAFETY: the caller's promise.
        unsafe {
            if self.has_shifts {
                self.descend::<true, N>(roots, depth, key)
            } else {
                self.descend::<false, N>(roots, depth, key)
            }
        }
    }

    #[inline(always)]
    unsafe fn descend<const SHIFTS: bool, const N: usize>(
        &self,
        roots: [u32; N],
        depth: Depth,
        key: impl Fn(usize, usize) -> K,
    ) -> [K; N] {
        // SAFETY: the roots are nodes, a split's children exist, and column 0 sends no walk past a leaf.
        let node = |position: usize| unsafe { self.get(position) };
        let (mut positions, mut level, mut pause) = (roots.map(|root| root as usize), 0, depth.usual);
        loop {
            for _ in level..pause {
                for (walk, position) in positions.iter_mut().enumerate() {
                    let Node { threshold, column, left } = node(*position);
                    let key = match SHIFTS {
                        true => {
                            key(walk, (column % (1 << COLUMN_BITS)) as usize)
                                << ((column >> COLUMN_BITS) as usize % K::BITS)
                        }
                        false => key(walk, column as usize),
                    };
                    *position = left as usize + usize::from(key > threshold);
                }
            }
            if pause >= depth.most
                || positions.iter().fold(0, |any, &position| any | node(position).column) == 0
            {
                return positions.map(|position| node(position).threshold);
            }
            (level, pause) = (pause, pause + 2);
        }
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
        Test::Below(threshold) => keys.above(place, key(*threshold) - num_traits::one(), missing_goes_left),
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
