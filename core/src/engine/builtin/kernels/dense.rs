//! A dense layer: a product with a constant matrix, a bias and an optional Relu, in one pass.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};

use super::{Kernels, WIDEST_VECTOR};

/// How many outputs have their weights side by side. One pass over a block computes one or two such groups.
const GROUP: usize = 4;

pub(in super::super) struct Dense<T> {
    inputs: usize,
    outputs: usize,
    /// The weights as `[output / GROUP][input][output % GROUP]`, for blocks. The number of groups is even.
    grouped: Vec<[T; GROUP]>,
    /// The weights for one row: `[output][input]` if there is one group, and else `[input][output]` with each line
    /// padded to whole vectors. They start at `aligned`.
    for_row: Vec<T>,
    aligned: usize,
    /// Padded to whole vectors.
    bias: Vec<T>,
    /// Results below this become it: zero for Relu, or else minus infinity.
    floor: T,
}

impl<T: SimdFloatElement> Dense<T> {
    /// How many columns past its outputs a run may overwrite.
    pub const OVERRUN: usize = WIDEST_VECTOR;

    /// `weight` takes an input and an output.
    pub fn new(inputs: usize, weight: impl Fn(usize, usize) -> T, mut bias: Vec<T>, floor: T) -> Self {
        let (outputs, padded) = (bias.len(), bias.len().next_multiple_of(WIDEST_VECTOR));
        let weight = &|input, output| if output < outputs { weight(input, output) } else { T::default() };
        let group = |first| (0..inputs).map(move |input| std::array::from_fn(|at| weight(input, first + at)));
        let grouped = (0..outputs.next_multiple_of(2 * GROUP)).step_by(GROUP).flat_map(group).collect();
        // A load that straddles two cache lines takes twice as long.
        let mut for_row: Vec<T> =
            Vec::with_capacity(inputs * if outputs <= GROUP { outputs } else { padded } + 16);
        let aligned = for_row.as_ptr().align_offset(64).min(16);
        for_row.resize(aligned, T::default());
        if outputs <= GROUP {
            for_row.extend((0..outputs * inputs).map(|at| weight(at % inputs, at / inputs)));
        } else {
            for_row.extend((0..inputs * padded).map(|at| weight(at / padded, at % padded)));
        }
        bias.resize(padded, T::default());
        Self { inputs, outputs, grouped, for_row, aligned, bias, floor }
    }

    /// Computes the first `rows` of the `lanes` of each column.
    #[inline]
    pub fn run(&self, kernels: Kernels, input: &[T], output: &mut [T], lanes: usize, rows: usize) {
        match (lanes, self.outputs) {
            (1, ..=GROUP) => dispatch!(kernels.0, simd => self.row_by_dot_products(simd, input, output)),
            (1, _) => dispatch!(kernels.0, simd => self.row(simd, input, output)),
            _ => dispatch!(kernels.0, simd => self.block(simd, input, output, lanes, rows)),
        }
    }

    #[inline(always)]
    fn activate<S: Simd>(&self, simd: S, sum: T::Native<S>) -> T::Native<S> {
        let floor = T::Native::splat(simd, self.floor);
        sum.simd_lt(floor).select(floor, sum)
    }

    #[inline(always)]
    fn row_by_dot_products<S: Simd>(&self, simd: S, input: &[T], output: &mut [T]) {
        let length = T::Native::<S>::LEN;
        let (vectors, tail) = input.split_at(self.inputs / length * length);
        for (at, result) in output[..self.outputs].iter_mut().enumerate() {
            let weights = &self.for_row[self.aligned + at * self.inputs..][..self.inputs];
            let mut sums = [T::Native::<S>::splat(simd, T::default()); 2];
            for (x, w) in vectors.chunks_exact(length).zip(weights.chunks_exact(length)) {
                // Two sums take turns, so that each addition need not wait for the one before.
                sums = [
                    sums[1],
                    T::Native::from_slice(simd, x).mul_add(T::Native::from_slice(simd, w), sums[0]),
                ];
            }
            let mut sum = self.bias[at];
            tail.iter().zip(&weights[vectors.len()..]).for_each(|(&x, &w)| sum += x * w);
            sum += (sums[0] + sums[1]).reduce_sum();
            *result = if sum < self.floor { self.floor } else { sum };
        }
    }

    #[inline(always)]
    fn row<S: Simd>(&self, simd: S, input: &[T], output: &mut [T]) {
        let (length, mut first) = (T::Native::<S>::LEN, 0);
        // Eight independent sums keep the multipliers busy.
        while first < self.outputs {
            first += length
                * match (self.outputs - first).div_ceil(length) {
                    8.. => self.part_of_row::<S, 8, 1>(simd, input, output, first),
                    4.. => self.part_of_row::<S, 4, 2>(simd, input, output, first),
                    2.. => self.part_of_row::<S, 2, 4>(simd, input, output, first),
                    _ => self.part_of_row::<S, 1, 8>(simd, input, output, first),
                };
        }
    }

    /// Computes `VECTORS` vectors of outputs from `first`, each as `PARTS` partial sums, and returns `VECTORS`.
    #[inline(always)]
    fn part_of_row<S: Simd, const VECTORS: usize, const PARTS: usize>(
        &self,
        simd: S,
        input: &[T],
        output: &mut [T],
        first: usize,
    ) -> usize {
        let length = T::Native::<S>::LEN;
        let mut sums = [[T::Native::<S>::splat(simd, T::default()); VECTORS]; PARTS];
        let (groups, tail) = input[..self.inputs].as_chunks::<PARTS>();
        for (number, group) in groups.iter().enumerate() {
            for (part, sums) in sums.iter_mut().enumerate() {
                self.add_line(simd, sums, number * PARTS + part, first, group[part]);
            }
        }
        for (at, &x) in tail.iter().enumerate() {
            self.add_line(simd, &mut sums[0], groups.len() * PARTS + at, first, x);
        }
        for at in 0..VECTORS {
            let place = first + at * length..first + (at + 1) * length;
            let mut sum = T::Native::from_slice(simd, &self.bias[place.clone()]);
            for part in &sums {
                sum += part[at];
            }
            self.activate(simd, sum).store_slice(&mut output[place]);
        }
        VECTORS
    }

    /// Adds `x` times the weights of input `index`, for the outputs from `first`.
    #[inline(always)]
    fn add_line<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        sums: &mut [T::Native<S>; VECTORS],
        index: usize,
        first: usize,
        x: T,
    ) {
        let (length, start) = (T::Native::<S>::LEN, self.aligned + index * self.bias.len() + first);
        // SAFETY: `index` is an input's, and each line is padded to whole vectors.
        let weights = unsafe { self.for_row.get_unchecked(start..start + VECTORS * length) };
        for (at, sum) in sums.iter_mut().enumerate() {
            *sum = T::Native::from_slice(simd, &weights[at * length..][..length])
                .mul_add(T::Native::splat(simd, x), *sum);
        }
    }

    #[inline(always)]
    fn block<S: Simd>(&self, simd: S, input: &[T], output: &mut [T], lanes: usize, rows: usize) {
        let (length, mut first) = (T::Native::<S>::LEN, 0);
        // AVX-512 and NEON have 32 registers. In the 16 of the others, the sums of three vectors would spill.
        let has_many_registers = S::u8s::LEN == 64 || cfg!(target_arch = "aarch64");
        while first < rows {
            first += length
                * match (rows - first).div_ceil(length) {
                    4.. if has_many_registers => {
                        self.part_of_block::<S, 4, 1>(simd, input, output, lanes, first)
                    }
                    3 if has_many_registers => {
                        self.part_of_block::<S, 3, 1>(simd, input, output, lanes, first)
                    }
                    2.. => self.part_of_block::<S, 2, 1>(simd, input, output, lanes, first),
                    _ if self.outputs <= GROUP => {
                        self.part_of_block::<S, 1, 1>(simd, input, output, lanes, first)
                    }
                    // As for one row, it takes eight independent sums to keep the multipliers busy.
                    _ => self.part_of_block::<S, 1, 2>(simd, input, output, lanes, first),
                };
        }
    }

    /// Computes every output, `GROUPS` groups in a pass, for `VECTORS` vectors of rows from `first`. Returns `VECTORS`.
    #[inline(always)]
    fn part_of_block<S: Simd, const VECTORS: usize, const GROUPS: usize>(
        &self,
        simd: S,
        input: &[T],
        output: &mut [T],
        lanes: usize,
        first: usize,
    ) -> usize {
        let length = T::Native::<S>::LEN;
        assert!(first + VECTORS * length <= lanes && input.len() == self.inputs * lanes);
        for first_group in (0..self.outputs.div_ceil(GROUP)).step_by(GROUPS) {
            let mut sums = [[[T::Native::<S>::splat(simd, T::default()); VECTORS]; GROUP]; GROUPS];
            let weights: [&[[T; GROUP]]; GROUPS] = std::array::from_fn(|group| {
                &self.grouped[(first_group + group) * self.inputs..][..self.inputs]
            });
            for index in 0..self.inputs {
                let start = index * lanes + first;
                // SAFETY: the assertion above shows this to be within column `index`.
                let column = unsafe { input.get_unchecked(start..start + VECTORS * length) };
                for at in 0..VECTORS {
                    let x = T::Native::from_slice(simd, &column[at * length..][..length]);
                    for (sums, weights) in sums.iter_mut().zip(weights) {
                        for (sums, weight) in sums.iter_mut().zip(weights[index]) {
                            sums[at] = x.mul_add(T::Native::splat(simd, weight), sums[at]);
                        }
                    }
                }
            }
            for (group, sums) in sums.into_iter().enumerate() {
                for (member, sums) in sums.into_iter().enumerate() {
                    let index = (first_group + group) * GROUP + member;
                    let column = &mut output[index * lanes + first..][..VECTORS * length];
                    for (sum, target) in sums.into_iter().zip(column.chunks_exact_mut(length)) {
                        self.activate(simd, sum + self.bias[index]).store_slice(target);
                    }
                }
            }
        }
        VECTORS
    }
}
