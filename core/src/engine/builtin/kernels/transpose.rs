//! Turning a caller's rows into a block's columns, and back.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};

use super::{Kernels, WIDEST_VECTOR};

impl Kernels {
    /// Copies element `[i][j]` of `source` to `[j][i]` of `target`, for all `[i, j]` below `size`. A stride is the
    /// distance from one `i` of the source, or one `j` of the target, to the next.
    pub fn transpose<T: SimdIntElement>(
        self,
        (source, source_stride): (&[T], usize),
        (target, target_stride): (&mut [T], usize),
        size: [usize; 2],
    ) {
        let strides = [source_stride, target_stride];
        dispatch!(self.0, simd => transpose(simd, source, target, strides, size));
    }
}

#[inline(always)]
fn transpose<S: Simd, T: SimdIntElement>(
    simd: S,
    source: &[T],
    target: &mut [T],
    strides: [usize; 2],
    size: [usize; 2],
) {
    type Narrow<S, T> = <<T as SimdIntElement>::Native<S> as SimdBase<S>>::Block;
    let shorter = size[0].min(size[1]);
    if shorter >= T::Native::<S>::LEN {
        by_tiles::<S, T::Native<S>>(simd, source, target, strides, size);
    } else if shorter >= Narrow::<S, T>::LEN {
        by_tiles::<S, Narrow<S, T>>(simd, source, target, strides, size);
    } else if size[0] >= size[1] {
        for (j, line) in target.chunks_mut(strides[1]).take(size[1]).enumerate() {
            let column = source[j..].iter().step_by(strides[0]);
            line[..size[0]].iter_mut().zip(column).for_each(|(to, from)| *to = *from);
        }
    } else {
        for (i, line) in source.chunks(strides[0]).take(size[0]).enumerate() {
            let column = target[i..].iter_mut().step_by(strides[1]);
            column.zip(&line[..size[1]]).for_each(|(to, from)| *to = *from);
        }
    }
}

/// Transposes square tiles as wide as a vector. The last tile on each axis overlaps the one before it.
#[inline(always)]
fn by_tiles<S: Simd, V: SimdBase<S>>(
    simd: S,
    source: &[V::Element],
    target: &mut [V::Element],
    [source_stride, target_stride]: [usize; 2],
    size: [usize; 2],
) {
    let side = V::LEN;
    let starts = |size: usize| (0..size).step_by(side).map(move |start| start.min(size - side));
    for i in starts(size[0]) {
        for j in starts(size[1]) {
            let mut tile = [V::splat(simd, Default::default()); WIDEST_VECTOR];
            for (line, vector) in tile[..side].iter_mut().enumerate() {
                *vector = V::from_slice(simd, &source[(i + line) * source_stride + j..][..side]);
            }
            // Each perfect shuffle of the lines rotates the bits of every element's address by one.
            for _ in 0..side.ilog2() {
                let before = tile;
                for line in 0..side / 2 {
                    (tile[2 * line], tile[2 * line + 1]) = before[line].interleave(before[line + side / 2]);
                }
            }
            for (line, vector) in tile[..side].iter().enumerate() {
                vector.store_slice(&mut target[(j + line) * target_stride + i..][..side]);
            }
        }
    }
}
