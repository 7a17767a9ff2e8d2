//! Runs a forest: finds each row's leaves, and combines their weights.
//!
//! The weights are always combined in the order of the trees, so a result is the same to the last bit whether its
//! row ran alone or in a batch.

mod keys;
mod scan;
mod walk;

use std::ops::Range;

pub(super) use keys::Key;
use keys::{Keys, TILE};
use scan::Scan;
use walk::{Depth, Nodes, WALKS};

use super::block::{Block, Real, Temporary};
use super::kernels::{Kernels, LeafPlanes, SCAN_LANES};
use crate::error::Result;
use crate::format::onnx::forest::{Aggregate, Forest};

/// The most bytes of nodes to prefetch during one round of walks.
const MAX_PREFETCH: usize = 2048;

/// About the size of a core's own cache.
const CACHE_SIZE: usize = 1 << 20;

pub(super) struct CompiledForest<T: Real> {
    kernels: Kernels,
    keys: Keys<T::Key>,
    nodes: Nodes<T::Key>,
    trees: Vec<CompiledTree>,
    groups: Groups,
    /// A leaf's payload is the index of its first weight here. If every tree has one target, this is empty, and
    /// the payload is the weight itself.
    weights: Vec<T>,
    /// The target of all trees, if they have only one.
    only_target: Option<usize>,
    targets: usize,
    aggregate: Aggregate,
    small: Option<SmallTrees<T>>,
}

/// The roots and the depth of the trees that one row walks side by side. The last group repeats a root to fill up.
type Group<const TREES: usize> = ([u32; TREES], Depth);

enum Groups {
    /// So few that the walks stay in registers.
    Narrow(Vec<Group<8>>),
    /// For a forest that is too large for the cache, so that many loads from memory are under way at once.
    Wide(Vec<Group<32>>),
}

fn groups<const TREES: usize>(trees: &[CompiledTree]) -> Vec<Group<TREES>> {
    let group = |trees: &[CompiledTree]| {
        let deepest = |a: Depth, b: Depth| Depth { usual: a.usual.max(b.usual), most: a.most.max(b.most) };
        let depth = trees.iter().map(|tree| tree.depth).fold(Depth::default(), deepest);
        (std::array::from_fn(|at| trees.get(at).unwrap_or(&trees[0]).positions.start as u32), depth)
    };
    trees.chunks(TREES).map(group).collect()
}

struct CompiledTree {
    /// The first is its root.
    positions: Range<usize>,
    depth: Depth,
    targets: Vec<usize>,
}

struct SmallTrees<T: Real> {
    scan: Scan<T::Key>,
    /// For each target of each tree, the weights of its leaves from left to right, also as planes if they are
    /// few and to be added.
    weights: Vec<(Vec<T>, Option<LeafPlanes>)>,
    /// Walking is faster for fewer rows than this.
    least_rows: usize,
}

impl<T: Real> CompiledForest<T> {
    /// `places` says where each feature is in a block.
    pub fn new(kernels: Kernels, forest: &Forest, places: &[usize]) -> Result<Self> {
        let (mut keys, mut nodes, mut trees, mut weights) =
            (Keys::new(), Nodes::new(), Vec::new(), Vec::new());
        let has_lone_weights = forest.trees.iter().all(|tree| tree.targets.len() == 1);
        for tree in &forest.trees {
            let payload = |leaf: usize| match has_lone_weights {
                true => bytemuck::cast(T::from_f64(tree.weights[leaf])),
                false => ((weights.len() + leaf * tree.targets.len()) as u32).into(),
            };
            let (positions, depth) = nodes.add::<T>(tree, &forest.members, places, payload, &mut keys)?;
            if !has_lone_weights {
                weights.extend(tree.weights.iter().map(|&weight| T::from_f64(weight)));
            }
            trees.push(CompiledTree { positions, depth, targets: tree.targets.clone() });
        }
        let shares_target =
            has_lone_weights && trees.windows(2).all(|pair| pair[0].targets == pair[1].targets);
        let only_target = trees.first().filter(|_| shares_target).map(|tree| tree.targets[0]);
        keys.finish()?;
        let is_large = nodes.size() > CACHE_SIZE && trees.len() >= 24;
        let groups = if is_large { Groups::Wide(groups(&trees)) } else { Groups::Narrow(groups(&trees)) };
        let (targets, aggregate) = (forest.targets, forest.aggregate);
        let mut compiled = Self {
            kernels,
            keys,
            nodes,
            trees,
            groups,
            weights,
            only_target,
            targets,
            aggregate,
            small: None,
        };
        compiled.small = compiled.as_small_trees();
        Ok(compiled)
    }

    /// `None` if scanning would never be faster than walking.
    fn as_small_trees(&self) -> Option<SmallTrees<T>> {
        let scan = Scan::new(&self.nodes, self.trees.iter().map(|tree| tree.positions.start), &self.keys)?;
        // Estimates in cycles. A scan costs the same for any number of rows, apart from ranking them.
        let walk_of_row: usize = scan.leaves.iter().map(|leaves| 3 * leaves.len().ilog2() as usize + 3).sum();
        let scan_of_block = scan.split_count() * (3 + SCAN_LANES / self.kernels.vector_size());
        let gain_of_row = walk_of_row.checked_sub(3 * scan.search_steps() / 2 + self.trees.len())?;
        let least_rows = scan_of_block / gain_of_row.max(1);
        let mut weights = Vec::new();
        for (tree, leaves) in self.trees.iter().zip(&scan.leaves) {
            for at in 0..tree.targets.len() {
                let own: Vec<T> = leaves.iter().map(|&leaf| self.weight(leaf, at)).collect();
                let is_sum = matches!(self.aggregate, Aggregate::Sum | Aggregate::Average);
                let planes = LeafPlanes::new(self.kernels, &own).filter(|_| is_sum);
                weights.push((own, planes));
            }
        }
        (least_rows <= SCAN_LANES).then_some(SmallTrees { scan, weights, least_rows })
    }

    /// A leaf's weight for one of its tree's targets.
    #[inline(always)]
    fn weight(&self, payload: T::Key, at: usize) -> T {
        if self.weights.is_empty() {
            bytemuck::cast(payload)
        } else {
            self.weights[payload.into() as usize + at]
        }
    }

    /// The memory that [`Self::run`] needs after its results.
    pub fn temporary(&self) -> Temporary {
        let bytes = self.small.as_ref().map_or(0, |small| small.scan.columns() * SCAN_LANES);
        Temporary { per_lane: self.keys.columns * size_of::<T>(), per_block: bytes }
    }

    /// Roughly how many nanoseconds a row takes in a large batch.
    pub fn cost(&self) -> usize {
        self.keys.columns / 4 + self.trees.len() * if self.small.is_some() { 1 } else { 8 }
    }

    /// Writes a column for each target at the start of `memory`.
    pub fn run(&self, block: Block<'_>, memory: &mut [T]) {
        let (results, rest) = memory.split_at_mut(self.targets * block.lanes);
        let (keys, rest) = rest.split_at_mut(self.keys.columns * block.lanes);
        let keys: &mut [T::Key] = bytemuck::cast_slice_mut(keys);
        self.keys.compute::<T>(self.kernels, block, keys);
        results.fill(T::from_f64(self.aggregate.neutral()));
        match self.aggregate {
            Aggregate::Sum | Aggregate::Average => self.combine(block, keys, rest, results, |a, b| a + b),
            Aggregate::Min => self.combine(block, keys, rest, results, |a, b| if b < a { b } else { a }),
            Aggregate::Max => self.combine(block, keys, rest, results, |a, b| if b > a { b } else { a }),
        }
    }

    fn combine(
        &self,
        block: Block<'_>,
        keys: &[T::Key],
        spare: &mut [T],
        results: &mut [T],
        combine: impl Fn(T, T) -> T + Copy,
    ) {
        match &self.small {
            _ if block.lanes == 1 => match &self.groups {
                Groups::Narrow(groups) => self.walk_one_row(groups, keys, results, combine),
                Groups::Wide(groups) => self.walk_one_row(groups, keys, results, combine),
            },
            Some(small) if block.rows >= small.least_rows => {
                let bytes =
                    &mut bytemuck::cast_slice_mut::<T, i8>(spare).as_chunks_mut().0[..small.scan.columns()];
                small.scan.compute_bytes(keys, self.keys.columns, bytes);
                self.scan_block(small, block, bytes, results, combine);
            }
            _ => self.walk_block(block, keys, results, combine),
        }
    }

    #[inline(never)]
    fn walk_one_row<const TREES: usize>(
        &self,
        groups: &[Group<TREES>],
        keys: &[T::Key],
        results: &mut [T],
        combine: impl Fn(T, T) -> T,
    ) {
        // A lone result stays in a register, which shortens the chain of additions.
        let mut only = results[0];
        for ((roots, depth), trees) in groups.iter().zip(self.trees.chunks(TREES)) {
            // SAFETY: these are the roots of the trees.
            let leaves = unsafe { self.nodes.walk_trees(roots, *depth, keys) };
            if self.only_target.is_some() {
                only = leaves[..trees.len()]
                    .iter()
                    .fold(only, |result, &leaf| combine(result, bytemuck::cast(leaf)));
                continue;
            }
            for (tree, leaf) in trees.iter().zip(leaves) {
                for (at, &target) in tree.targets.iter().enumerate() {
                    results[target] = combine(results[target], self.weight(leaf, at));
                }
            }
        }
        if let Some(target) = self.only_target {
            results[target] = only;
        }
    }

    #[inline(never)]
    fn walk_block(&self, block: Block<'_>, keys: &[T::Key], results: &mut [T], combine: impl Fn(T, T) -> T) {
        let rounds = block.rows.div_ceil(WALKS);
        for (number, tree) in self.trees.iter().enumerate() {
            // Each round loads a part of the next tree, unless that would take longer than the round does.
            let next = self.trees.get(number + 1).map_or(0..0, |next| next.positions.clone());
            let part = (next.len() / rounds).min(MAX_PREFETCH / size_of::<T>());
            for round in 0..rounds {
                self.nodes.prefetch(next.start + round * part..next.start + (round + 1) * part);
                let first = round * WALKS;
                let keys = &keys[first / TILE * TILE * self.keys.columns + first % TILE..];
                let leaves = self.nodes.walk_rows(tree.positions.start, tree.depth, keys);
                for (at, &target) in tree.targets.iter().enumerate() {
                    for (result, leaf) in
                        results[target * block.lanes + first..][..WALKS].iter_mut().zip(leaves)
                    {
                        *result = combine(*result, self.weight(leaf, at));
                    }
                }
            }
        }
    }

    #[inline(never)]
    fn scan_block(
        &self,
        small: &SmallTrees<T>,
        block: Block<'_>,
        bytes: &[[i8; SCAN_LANES]],
        results: &mut [T],
        combine: impl Fn(T, T) -> T + Copy,
    ) {
        let (mut leaves, mut weights) = ([0; SCAN_LANES], small.weights.iter());
        for (number, tree) in self.trees.iter().enumerate() {
            small.scan.find_leaves(self.kernels, number, bytes, block.rows, &mut leaves);
            for (&target, (weights, planes)) in tree.targets.iter().zip(&mut weights) {
                let results = &mut results[target * block.lanes..][..block.lanes];
                if let Some(planes) = planes {
                    planes.add(self.kernels, &leaves, results);
                    continue;
                }
                for (result, &leaf) in results[..block.rows].iter_mut().zip(&leaves) {
                    // SAFETY: a scan gives the number of one of the tree's leaves.
                    *result = combine(*result, unsafe { *weights.get_unchecked(usize::from(leaf)) });
                }
            }
        }
    }
}
