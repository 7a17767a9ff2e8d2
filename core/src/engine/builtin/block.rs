//! A block: the memory in which a plan computes up to 256 rows at once.
//!
//! Values are stored by column, and a column has a *lane* for each row, so that one vector instruction serves many
//! rows. A lone row is a block with one lane, in which a value's columns are adjacent instead.

use bytemuck::Pod;
use fearless_simd::SimdFloatElement;
use num_traits::Float;

use super::forest::Key;
use super::kernels::math;

/// The unit in which places in a block are counted, for each lane.
pub(super) type Word = u32;

/// Adjacent columns of one type.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// The place of the first.
    pub place: usize,
    pub width: usize,
}

/// What a step may read: the inputs, and the results of the steps before it.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub memory: &'a [Word],
    pub lanes: usize,
    /// How many lanes hold rows. The others hold anything, so a step must not fail on them.
    pub rows: usize,
}

/// The bytes that a step uses after its result. Later steps overwrite them.
#[derive(Clone, Copy, Default)]
pub(super) struct Temporary {
    pub per_lane: usize,
    /// Needed only with several lanes.
    pub per_block: usize,
}

impl<'a> Block<'a> {
    #[inline(always)]
    pub fn read<T: Pod>(self, slot: Slot) -> &'a [T] {
        let words = slot.width * self.lanes * size_of::<T>() / size_of::<Word>();
        bytemuck::cast_slice(&self.memory[slot.place * self.lanes..][..words])
    }

    #[inline(always)]
    pub fn column<T: Pod>(self, place: usize) -> &'a [T] {
        self.read(Slot { place, width: 1 })
    }
}

/// A type that columns have. Integers of any width, booleans and the numbers of strings are all `i64`.
pub(super) trait Stored: Pod + Default + PartialOrd + Send + Sync {
    fn from_f64(value: f64) -> Self;
    fn from_i64(value: i64) -> Self;
}

pub(super) trait Real: Stored + Into<f64> + Float + SimdFloatElement {
    /// The unsigned integer of the same size.
    type Key: Key;
    /// Like `exp`, but for `f32` a loop over it vectorises.
    fn quick_exp(self) -> Self;
}

macro_rules! stored {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn from_i64(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}

stored!(f32, f64, i64);

impl Real for f32 {
    type Key = u32;

    #[inline(always)]
    fn quick_exp(self) -> Self {
        math::exp(self)
    }
}

impl Real for f64 {
    type Key = u64;

    #[inline(always)]
    fn quick_exp(self) -> Self {
        self.exp()
    }
}
