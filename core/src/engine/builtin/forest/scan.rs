//! The form of small trees for many rows. Keys become bytes, so that one vector instruction tries a split on up to
//! 64 rows, and every split of a tree is tried on every row.
//!
//! A numeric feature's byte is its rank among the thresholds that the forest has for it. A categorical feature's
//! bytes are those of its keys.

use std::collections::BTreeMap;
use std::hint::select_unpredictable;
use std::ops::Range;

use foldhash::HashMap;

use super::keys::{Comparison, Key, Keys, TILE};
use super::walk::{Found, Nodes};
use crate::engine::builtin::kernels::{Kernels, SCAN_LANES, ScanSplit};

/// A leaf's number must fit in a byte.
const MAX_LEAVES: usize = 256;
/// So must a rank. A feature with more thresholds gets several columns.
const MAX_THRESHOLDS: usize = 255;
/// How many binary searches go side by side.
const SEARCHES: usize = 8;

pub(super) struct Scan<K> {
    ranked: Vec<Ranked<K>>,
    /// For each column of bytes after those of `ranked`: the column of keys, and which byte of them.
    bit_columns: Vec<(usize, usize)>,
    splits: Vec<ScanSplit>,
    /// Each tree's range of `splits`.
    trees: Vec<Range<usize>>,
    /// For each leaf of each tree, from left to right, its payload.
    pub leaves: Vec<Vec<K>>,
}

/// Two columns of bytes: a feature's rank with missing values lowest, and with them highest.
struct Ranked<K> {
    key_column: usize,
    /// Sorted, and padded with the highest key to one less than a power of two.
    thresholds: Vec<K>,
}

/// A split in preorder, with the first leaf under it and the first on its right.
type Unrolled<K> = (Comparison<K>, usize, usize);

impl<K: Key> Scan<K> {
    /// `None` if a tree has too many leaves.
    pub fn new(nodes: &Nodes<K>, roots: impl Iterator<Item = usize>, keys: &Keys<K>) -> Option<Self> {
        let (mut unrolled, mut trees, mut leaves) = (Vec::new(), Vec::new(), Vec::new());
        for root in roots {
            let (start, mut own) = (unrolled.len(), Vec::new());
            unroll(nodes, root, 0, &mut unrolled, &mut own)?;
            trees.push(start..unrolled.len());
            leaves.push(own);
        }
        // The first of its feature's columns, for each column of numeric keys.
        let mut first_of = vec![None; keys.columns];
        keys.numeric.iter().for_each(|&(_, column)| first_of[column..column + 2].fill(Some(column)));
        let mut thresholds: BTreeMap<usize, Vec<K>> = BTreeMap::new();
        for (comparison, ..) in &unrolled {
            if let Some(first) = first_of[comparison.column] {
                thresholds.entry(first).or_default().push(comparison.threshold);
            }
        }
        let (mut ranked, mut first_ranked) = (Vec::new(), vec![0; keys.columns]);
        for (&key_column, sorted) in &mut thresholds {
            sorted.sort_unstable();
            sorted.dedup();
            first_ranked[key_column] = ranked.len();
            for part in sorted.chunks(MAX_THRESHOLDS) {
                let mut thresholds = part.to_vec();
                thresholds.resize((part.len() + 1).next_power_of_two() - 1, K::max_value());
                ranked.push(Ranked { key_column, thresholds });
            }
        }
        let (mut bit_columns, mut bit_column_of) = (Vec::new(), HashMap::default());
        let split =
            |(Comparison { column, shift, threshold }, first_leaf, first_leaf_on_right): Unrolled<K>| {
                let (column, mask, threshold) = if let Some(first) = first_of[column] {
                    let rank = thresholds[&first].partition_point(|&other| other < threshold);
                    let pair = first_ranked[first] + rank / MAX_THRESHOLDS;
                    (2 * pair + column - first, -1, signed(rank % MAX_THRESHOLDS))
                } else {
                    let (byte, bit) = ((K::BITS - 1 - shift) / 8, (K::BITS - 1 - shift) % 8);
                    let index = *bit_column_of.entry((column, byte)).or_insert_with(|| {
                        bit_columns.push((column, byte));
                        bit_columns.len() - 1
                    });
                    // A row goes right if its bit is set. See `compute_bytes`.
                    (2 * ranked.len() + index, (1_u8 << bit) as i8, if bit == 7 { -1 } else { 0 })
                };
                let (first_leaf, first_leaf_on_right) = (first_leaf as u8, first_leaf_on_right as u8);
                ScanSplit { column: column as u32, mask, threshold, first_leaf, first_leaf_on_right }
            };
        let splits = unrolled.into_iter().map(split).collect();
        Some(Self { ranked, bit_columns, splits, trees, leaves })
    }

    pub fn columns(&self) -> usize {
        2 * self.ranked.len() + self.bit_columns.len()
    }

    pub fn split_count(&self) -> usize {
        self.splits.len()
    }

    /// How many steps of binary search a row takes.
    pub fn search_steps(&self) -> usize {
        self.ranked.iter().map(|ranked| (ranked.thresholds.len() + 1).ilog2() as usize).sum()
    }

    /// Fills `bytes` from tiles of keys that have this many columns.
    pub fn compute_bytes(&self, keys: &[K], columns: usize, bytes: &mut [[i8; SCAN_LANES]]) {
        let (pairs, bits) = bytes.split_at_mut(2 * self.ranked.len());
        let tiles = |column: usize| keys.as_chunks::<TILE>().0[column..].iter().step_by(columns);
        for (ranked, [low, high]) in self.ranked.iter().zip(pairs.as_chunks_mut().0) {
            let targets = low.as_chunks_mut::<TILE>().0.iter_mut().zip(high.as_chunks_mut::<TILE>().0);
            for (keys, (low, high)) in tiles(ranked.key_column).zip(targets) {
                for (keys, ranks) in keys.as_chunks().0.iter().zip(low.as_chunks_mut().0) {
                    *ranks = ranked.ranks(keys).map(signed);
                }
                *high =
                    std::array::from_fn(|row| select_unpredictable(keys[row].is_zero(), i8::MAX, low[row]));
            }
        }
        for (&(column, byte), bits) in self.bit_columns.iter().zip(bits) {
            for (keys, bits) in tiles(column).zip(bits.as_chunks_mut().0) {
                // With the sign inverted, setting any bit makes the masked byte greater.
                *bits = keys.map(|key| signed((key >> (8 * byte)).into() as usize));
            }
        }
    }

    /// Writes the number of each row's leaf in one tree.
    pub fn find_leaves(
        &self,
        kernels: Kernels,
        tree: usize,
        bytes: &[[i8; SCAN_LANES]],
        rows: usize,
        leaves: &mut [u8; SCAN_LANES],
    ) {
        let splits = &self.splits[self.trees[tree].clone()];
        match self.bit_columns.is_empty() {
            true => kernels.scan::<false>(splits, bytes, rows, leaves),
            false => kernels.scan::<true>(splits, bytes, rows, leaves),
        }
    }
}

impl<K: Key> Ranked<K> {
    /// How many thresholds are below each key.
    #[inline(always)]
    fn ranks(&self, keys: &[K; SEARCHES]) -> [usize; SEARCHES] {
        let (mut ranks, mut step) = ([0; SEARCHES], self.thresholds.len().div_ceil(2));
        while step > 0 {
            for (rank, &key) in ranks.iter_mut().zip(keys) {
                // SAFETY: the steps add up to the number of thresholds.
                let is_above = key > unsafe { *self.thresholds.get_unchecked(*rank + step - 1) };
                *rank = select_unpredictable(is_above, *rank + step, *rank);
            }
            step /= 2;
        }
        ranks
    }
}

/// A rank as a signed byte of the same order, because AVX2 compares only those.
fn signed(rank: usize) -> i8 {
    (rank as u8 ^ 0x80) as i8
}

fn unroll<K: Key>(
    nodes: &Nodes<K>,
    position: usize,
    depth: usize,
    splits: &mut Vec<Unrolled<K>>,
    leaves: &mut Vec<K>,
) -> Option<()> {
    if depth.max(leaves.len()) >= MAX_LEAVES {
        return None;
    }
    match nodes.at(position) {
        Found::Leaf(payload) => leaves.push(payload),
        Found::Split(comparison, left) => {
            let own = splits.len();
            splits.push((comparison, leaves.len(), 0));
            unroll(nodes, left, depth + 1, splits, leaves)?;
            splits[own].2 = leaves.len();
            unroll(nodes, left + 1, depth + 1, splits, leaves)?;
        }
    }
    Some(())
}
