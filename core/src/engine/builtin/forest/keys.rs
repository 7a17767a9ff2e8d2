//! Turning features into integer keys, so that every kind of split is one comparison: `key << shift > threshold`.
//!
//! A number's key sorts as the number does. Each numeric feature has two columns of keys: in one a missing value is
//! the lowest key, and in the other the highest. For a categorical feature, the keys hold a bit for each set of
//! categories that a split tests, which the shift moves to the top. It is set if the value is not in the set.

use std::hash::Hash;
use std::hint::select_unpredictable;

use foldhash::HashMap;
use num_traits::PrimInt;

use crate::engine::builtin::block::{Block, Real};
use crate::engine::builtin::kernels::{Kernels, WIDEST_VECTOR};
use crate::error::{Result, bail};

/// The keys of a block are stored in tiles of this many rows, so that all the keys of a row are close together.
pub(super) const TILE: usize = WIDEST_VECTOR;
/// The most keys in the table of one categorical feature.
const MAX_TABLE: usize = 1 << 25;

pub(in super::super) trait Key:
    PrimInt + Hash + Default + bytemuck::Pod + From<u32> + Into<u64> + Send + Sync
{
    const BITS: usize = 8 * size_of::<Self>();
}

impl Key for u32 {}
impl Key for u64 {}

/// The key of a number. Both zeros have the same one.
#[inline(always)]
pub(super) fn key_of<T: Real>(value: T) -> T::Key {
    fn ordered<K: Key>(bits: K) -> K {
        let sign = K::one() << (K::BITS - 1);
        if bits >= sign { sign - (bits - sign) } else { sign + bits }
    }
    ordered(bytemuck::cast(value))
}

/// A row goes right if its key in `column`, shifted left, is above `threshold`.
#[derive(Clone, Copy)]
pub(super) struct Comparison<K> {
    pub column: usize,
    pub shift: usize,
    pub threshold: K,
}

/// How to compute the keys. Column 0 is always the lowest key, and so sends no row right.
pub(super) struct Keys<K> {
    pub columns: usize,
    /// Each feature's place in the block, and the first of its two columns.
    pub numeric: Vec<(usize, usize)>,
    pub categorical: Vec<Categorical<K>>,
    /// The indices into those two, by place.
    numeric_at: HashMap<usize, usize>,
    categorical_at: HashMap<(usize, bool), usize>,
}

#[derive(Default)]
pub(super) struct Categorical<K> {
    place: usize,
    /// Whether a value loses its fraction before it is looked up.
    truncates: bool,
    /// The columns that hold its bits.
    pub columns: Vec<usize>,
    /// The bit of each set: its sorted members, and whether a missing value counts as one.
    sets: HashMap<(Vec<K>, bool), usize>,
    /// The members of all sets, sorted.
    categories: Vec<K>,
    /// A key for each column: for each category, then for any other value, then for a missing one.
    table: Vec<K>,
}

impl<K: Key> Keys<K> {
    pub fn new() -> Self {
        let (numeric, categorical, numeric_at, categorical_at) = Default::default();
        Self { columns: 1, numeric, categorical, numeric_at, categorical_at }
    }

    /// The comparison that sends right the values at `place` whose keys are above `threshold`.
    pub fn above(&mut self, place: usize, threshold: K, missing_goes_left: bool) -> Comparison<K> {
        let index = *self.numeric_at.entry(place).or_insert_with(|| {
            self.numeric.push((place, self.columns));
            self.columns += 2;
            self.numeric.len() - 1
        });
        Comparison { column: self.numeric[index].1 + usize::from(!missing_goes_left), shift: 0, threshold }
    }

    /// The comparison that sends right the values at `place` whose keys are not among `members`.
    pub fn outside(
        &mut self,
        place: usize,
        truncates: bool,
        mut members: Vec<K>,
        missing_goes_left: bool,
    ) -> Comparison<K> {
        let index = *self.categorical_at.entry((place, truncates)).or_insert_with(|| {
            self.categorical.push(Categorical { place, truncates, ..Categorical::default() });
            self.categorical.len() - 1
        });
        let feature = &mut self.categorical[index];
        members.sort_unstable();
        let next = feature.sets.len();
        let bit = *feature.sets.entry((members, missing_goes_left)).or_insert(next);
        if bit / K::BITS == feature.columns.len() {
            feature.columns.push(self.columns);
            self.columns += 1;
        }
        let (column, shift) = (feature.columns[bit / K::BITS], K::BITS - 1 - bit % K::BITS);
        Comparison { column, shift, threshold: K::max_value() >> 1 }
    }

    /// Builds the tables, once all comparisons are known.
    pub fn finish(&mut self) -> Result<()> {
        for feature in &mut self.categorical {
            let (sets, width) = (std::mem::take(&mut feature.sets), feature.columns.len());
            let mut categories: Vec<K> = sets.keys().flat_map(|(members, _)| members).copied().collect();
            categories.sort_unstable();
            categories.dedup();
            if (categories.len() + 2).saturating_mul(width) > MAX_TABLE {
                bail!(Unsupported, "it tests too many sets of {} categories", categories.len());
            }
            feature.table = vec![K::max_value(); (categories.len() + 2) * width];
            for ((members, has_missing), bit) in sets {
                let lines = members.iter().map(|member| categories.partition_point(|other| other < member));
                for line in lines.chain(has_missing.then_some(categories.len() + 1)) {
                    let key = &mut feature.table[line * width + bit / K::BITS];
                    *key = *key & !(K::one() << (bit % K::BITS));
                }
            }
            feature.categories = categories;
        }
        Ok(())
    }

    /// Fills `keys`: a key for each column if the block has one lane, and else tiles.
    #[inline]
    pub fn compute<T: Real<Key = K>>(&self, kernels: Kernels, block: Block<'_>, keys: &mut [K]) {
        if block.lanes == 1 {
            return self.fill::<T, 1>(block, keys);
        }
        kernels.vectorize(
            #[inline(always)]
            || self.fill::<T, TILE>(block, keys),
        );
    }

    #[inline(always)]
    fn fill<T: Real<Key = K>, const ROWS: usize>(&self, block: Block<'_>, keys: &mut [K]) {
        for (tile, keys) in keys.as_chunks_mut::<ROWS>().0.chunks_exact_mut(self.columns).enumerate() {
            let values = |place: usize| block.column::<T>(place).as_chunks::<ROWS>().0[tile];
            keys[0] = [K::zero(); ROWS];
            for &(place, column) in &self.numeric {
                let (values, mut pair) = (values(place), [[K::zero(); ROWS]; 2]);
                for (row, value) in values.into_iter().enumerate() {
                    let key = select_unpredictable(value.is_nan(), K::zero(), key_of(value));
                    (pair[0][row], pair[1][row]) =
                        (key, select_unpredictable(value.is_nan(), K::max_value(), key));
                }
                keys[column..column + 2].copy_from_slice(&pair);
            }
            for feature in &self.categorical {
                let (count, width) = (feature.categories.len(), feature.columns.len());
                for (row, value) in values(feature.place).into_iter().enumerate() {
                    let category = if feature.truncates { T::from_i64(value.into() as i64) } else { value };
                    let found = feature.categories.binary_search(&key_of(category)).unwrap_or(count);
                    let line = if value.is_nan() { count + 1 } else { found };
                    for (&column, &key) in feature.columns.iter().zip(&feature.table[line * width..]) {
                        keys[column][row] = key;
                    }
                }
            }
        }
    }
}
