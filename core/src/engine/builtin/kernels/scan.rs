//! Finding the leaves of many rows in a small tree, by trying every split on all the rows at once.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};

use super::Kernels;

/// How many rows one scan takes.
pub(in super::super) const SCAN_LANES: usize = 256;

/// A split on a column of bytes. A row goes right if its byte, after the mask, is above the threshold.
///
/// Leaves are numbered from left to right, and a row's place in the tree is the first leaf that it can still
/// reach. If splits are tried in preorder, exactly the rows whose place is `first_leaf` are at this split.
#[derive(Clone, Copy)]
pub(in super::super) struct ScanSplit {
    pub column: u32,
    pub mask: i8,
    pub threshold: i8,
    pub first_leaf: u8,
    pub first_leaf_on_right: u8,
}

impl Kernels {
    /// Writes the leaf of at least the first `rows` rows. Without `MASKS`, every mask must be all ones.
    pub fn scan<const MASKS: bool>(
        self,
        splits: &[ScanSplit],
        columns: &[[i8; SCAN_LANES]],
        rows: usize,
        leaves: &mut [u8; SCAN_LANES],
    ) {
        let leaves = &mut bytemuck::cast_slice_mut(leaves)[..SCAN_LANES];
        dispatch!(self.0, simd => match self.vector_size() {
            64 => scan::<_, MASKS, 4>(simd, splits, columns, rows, leaves),
            _ => scan::<_, MASKS, 8>(simd, splits, columns, rows, leaves),
        });
    }
}

#[inline(always)]
fn scan<S: Simd, const MASKS: bool, const VECTORS: usize>(
    simd: S,
    splits: &[ScanSplit],
    columns: &[[i8; SCAN_LANES]],
    rows: usize,
    leaves: &mut [i8],
) {
    let (length, splat) = (S::i8s::LEN, |value: i8| S::i8s::splat(simd, value));
    for first in (0..SCAN_LANES).step_by(VECTORS * length).take_while(|&first| first < rows) {
        let mut places = [splat(0); VECTORS];
        for split in splits {
            let column = &columns[split.column as usize][first..][..VECTORS * length];
            let (here, right) = (splat(split.first_leaf as i8), splat(split.first_leaf_on_right as i8));
            for (at, place) in places.iter_mut().enumerate() {
                let mut bytes = S::i8s::from_slice(simd, &column[at * length..][..length]);
                if MASKS {
                    bytes &= splat(split.mask);
                }
                *place = (bytes.simd_gt(splat(split.threshold)) & place.simd_eq(here)).select(right, *place);
            }
        }
        for (at, place) in places.into_iter().enumerate() {
            place.store_slice(&mut leaves[first + at * length..][..length]);
        }
    }
}
