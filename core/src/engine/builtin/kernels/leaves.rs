//! Adding the weights of many rows' leaves to their sums, by shuffling bytes rather than loading each weight.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};

use super::{Kernels, SCAN_LANES};

/// The bytes of the widest vector.
const WIDTH: usize = 64;

/// A tree's weights as planes: the first byte of each weight, then the second, and so on.
pub(in super::super) struct LeafPlanes(Vec<[u8; WIDTH]>);

impl LeafPlanes {
    /// `None` if a plane would not fit in one vector.
    pub fn new<T: Pod>(kernels: Kernels, weights: &[T]) -> Option<Self> {
        let byte = |plane: usize, leaf: usize| {
            weights.get(leaf).map_or(0, |weight| bytemuck::bytes_of(weight)[plane])
        };
        let planes = (0..size_of::<T>()).map(|plane| std::array::from_fn(|leaf| byte(plane, leaf)));
        // With 16 bytes, shuffling gains little, and SSE2 has no instruction for it.
        (weights.len() <= kernels.vector_size() && kernels.vector_size() > 16).then(|| Self(planes.collect()))
    }

    /// Adds each row's weight to its sum. The rows are a multiple of [`super::WIDEST_VECTOR`].
    pub fn add<T: SimdFloatElement + Pod>(
        &self,
        kernels: Kernels,
        leaves: &[u8; SCAN_LANES],
        sums: &mut [T],
    ) {
        dispatch!(kernels.0, simd => match size_of::<T>() {
            4 => self.add_by::<_, T, 4>(simd, leaves, sums),
            _ => self.add_by::<_, T, 8>(simd, leaves, sums),
        });
    }

    #[inline(always)]
    fn add_by<S: Simd, T: SimdFloatElement + Pod, const SIZE: usize>(
        &self,
        simd: S,
        leaves: &[u8],
        sums: &mut [T],
    ) {
        let length = S::u8s::LEN;
        for (leaves, sums) in leaves.chunks_exact(length).zip(sums.chunks_mut(length)) {
            let leaves = S::u8s::from_slice(simd, leaves);
            let mut bytes = [leaves; SIZE];
            for (bytes, plane) in bytes.iter_mut().zip(&self.0[..SIZE]) {
                *bytes = S::u8s::from_slice(simd, &plane[..length]).swizzle_dyn(leaves);
            }
            // These perfect shuffles bring the bytes of each weight together, with the rows in order.
            for _ in 0..SIZE.ilog2() {
                let before = bytes;
                for at in 0..SIZE / 2 {
                    (bytes[2 * at], bytes[2 * at + 1]) = before[at].interleave(before[at + SIZE / 2]);
                }
            }
            for (bytes, sums) in bytes.iter().zip(sums.chunks_exact_mut(length / SIZE)) {
                let weights = T::Native::from_slice(simd, bytemuck::cast_slice(bytes.as_slice()));
                (T::Native::from_slice(simd, sums) + weights).store_slice(sums);
            }
        }
    }
}
