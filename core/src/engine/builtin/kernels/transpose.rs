//! Turning a caller's rows into a block's columns, and back.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};

use super::{Kernels, WIDEST_VECTOR, prefetch};

/// How many bytes ahead of a tile the source is prefetched, if the next line of tiles is nearer than that.
const PREFETCH_DISTANCE: usize = 8192;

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
    // A bounds check for each vector would take longer than a narrow tile's shuffles.
    assert!(size[0].min(size[1]) >= side);
    assert!(holds(source, source_stride, size) && holds(target, target_stride, [size[1], size[0]]));
    let ahead = (PREFETCH_DISTANCE / size_of::<V::Element>()).max(side * source_stride);
    let starts = |size: usize| (0..size).step_by(side).map(move |start| start.min(size - side));
    for i in starts(size[0]) {
        for j in starts(size[1]) {
            let mut tile = [V::splat(simd, Default::default()); WIDEST_VECTOR];
            for (line, vector) in tile[..side].iter_mut().enumerate() {
                let start = (i + line) * source_stride + j;
                // Narrower vectors would ask for each cache line four times.
                if side * size_of::<V::Element>() >= 32 {
                    prefetch(std::ptr::slice_from_raw_parts(source.as_ptr().wrapping_add(start + ahead), 1));
                }
                // SAFETY: the assertions above show every tile to be within the source.
                *vector = V::from_slice(simd, unsafe { source.get_unchecked(start..start + side) });
            }
            // Each perfect shuffle of the lines rotates the bits of every element's address by one.
            for _ in 0..side.ilog2() {
                let before = tile;
                for line in 0..side / 2 {
                    (tile[2 * line], tile[2 * line + 1]) = before[line].interleave(before[line + side / 2]);
                }
            }
            for (line, vector) in tile[..side].iter().enumerate() {
                let start = (j + line) * target_stride + i;
                // SAFETY: as for the source.
                vector.store_slice(unsafe { target.get_unchecked_mut(start..start + side) });
            }
        }
    }
}

/// Whether `elements` has room for one or more `lines` of `width`, which start `stride` apart.
#[inline(always)]
fn holds<T>(elements: &[T], stride: usize, [lines, width]: [usize; 2]) -> bool {
    (lines - 1).saturating_mul(stride).saturating_add(width) <= elements.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(kernels: Kernels, [lines, width]: [usize; 2], gap: usize) {
        let (source_stride, target_stride) = (width + gap, lines + gap);
        let source: Vec<u32> = (1..).take(lines * source_stride - gap).collect();
        let mut target = vec![0; width * target_stride - gap];
        let mut expected = target.clone();
        for (i, j) in (0..lines).flat_map(|i| (0..width).map(move |j| (i, j))) {
            expected[j * target_stride + i] = source[i * source_stride + j];
        }
        kernels.transpose((&source, source_stride), (&mut target, target_stride), [lines, width]);
        assert_eq!(target, expected, "{lines} by {width}, with a gap of {gap}");
    }

    #[test]
    fn every_size_moves_its_elements_and_no_others() {
        for (_, kernels) in Kernels::available() {
            for size in (1..36).flat_map(|lines| (1..36).map(move |width| [lines, width])) {
                check(kernels, size, 0);
                check(kernels, size, 2);
            }
        }
    }

    #[test]
    #[should_panic(expected = "holds")]
    fn a_short_target_is_refused() {
        let (_, kernels) = Kernels::available()[0];
        kernels.transpose((&[0u32; 256], 16), (&mut [0; 255], 16), [16, 16]);
    }
}
