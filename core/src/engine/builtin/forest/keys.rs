//! Turning features into integer keys, so that every kind of split is one comparison: `key << shift > threshold`.
//!
//! A number's key sorts as the number does. Each numeric feature has two columns of keys: in one a missing value is
//! the lowest key, and in the other the highest. For a categorical feature, the keys hold a bit for each set of
//! categories that a split tests, which the shift moves into the sign.

use std::hash::Hash;

use foldhash::HashMap;
use num_traits::{Bounded, PrimInt};

use crate::engine::builtin::block::{Block, Real};
use crate::engine::builtin::kernels::Kernels;
use crate::error::{Result, bail};

/// The most keys in the table of one categorical feature.
const MAX_TABLE: usize = 1 << 25;

pub(in super::super) trait Key:
    PrimInt + Hash + Default + bytemuck::Pod + From<i32> + Into<i64> + Send + Sync
{
    const BITS: usize = 8 * size_of::<Self>();
}

impl Key for i32 {}
impl Key for i64 {}

/// The key of a number. Both zeros have the same one.
#[inline(always)]
pub(super) fn key_of<T: Real>(value: T) -> T::Key {
    let bits: T::Key = bytemuck::cast(value);
    let zero = T::Key::default();
    if bits < zero { zero - (bits & T::Key::max_value()) } else { bits }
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
        Comparison { column, shift, threshold: <K as From<i32>>::from(-1) }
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
            feature.table = vec![K::zero(); (categories.len() + 2) * width];
            for ((members, has_missing), bit) in sets {
                let lines = members.iter().map(|member| categories.partition_point(|other| other < member));
                for line in lines.chain(has_missing.then_some(categories.len() + 1)) {
                    let key = &mut feature.table[line * width + bit / K::BITS];
                    *key = *key | K::one() << (bit % K::BITS);
                }
            }
            feature.categories = categories;
        }
        Ok(())
    }

    /// Fills `keys`, which has the block's lanes for each column.
    #[inline]
    pub fn compute<T: Real<Key = K>>(&self, kernels: Kernels, block: Block<'_>, keys: &mut [K]) {
        let lanes = block.lanes;
        let key_or = |missing: K| move |value: T| if value.is_nan() { missing } else { key_of(value) };
        let (low, high) = (key_or(K::min_value()), key_or(K::max_value()));
        keys[..lanes].fill(K::min_value());
        for &(place, column) in &self.numeric {
            let values = block.column::<T>(place);
            if lanes == 1 {
                (keys[column], keys[column + 1]) = (low(values[0]), high(values[0]));
            } else {
                kernels.map(values, &mut keys[column * lanes..][..lanes], low);
                kernels.map(values, &mut keys[(column + 1) * lanes..][..lanes], high);
            }
        }
        for feature in &self.categorical {
            let (count, width) = (feature.categories.len(), feature.columns.len());
            for (row, &value) in block.column::<T>(feature.place)[..block.rows].iter().enumerate() {
                let category = if feature.truncates { T::from_i64(value.into() as i64) } else { value };
                let found = feature.categories.binary_search(&key_of(category)).unwrap_or(count);
                let line = if value.is_nan() { count + 1 } else { found };
                for (&column, &key) in feature.columns.iter().zip(&feature.table[line * width..]) {
                    keys[column * lanes + row] = key;
                }
            }
        }
    }
}
