//! One tree of a LightGBM model.

use super::ZERO_THRESHOLD;
use super::section::Section;
use crate::error::{Result, bail};
use crate::format::boosted::forest::{Forest, Node, Split, Test, View};

// The bits of `decision_type`.
const CATEGORICAL: u8 = 0b0001;
const DEFAULT_LEFT: u8 = 0b0010;
const MISSING_TYPE: u8 = 0b1100;
// The values of `MISSING_TYPE` other than 0, which means that the training data had no missing value.
const ZERO_IS_MISSING: u8 = 0b0100;
const NAN_IS_MISSING: u8 = 0b1000;

pub fn add_to(forest: &mut Forest, output: usize, tree: &Section<'_>) -> Result<()> {
    if tree.get("is_linear").is_some_and(|flag| flag != "0") {
        bail!(Unsupported, "linear trees (linear_tree=true) are not supported; train without them");
    }
    let leaves: Vec<f64> = tree.exactly(tree.number("num_leaves")?, "leaf_value")?;
    let Some(splits) = leaves.len().checked_sub(1) else { bail!(BadModel, "it has no leaves") };
    let features: Vec<usize> = tree.exactly(splits, "split_feature")?;
    let thresholds: Vec<f64> = tree.exactly(splits, "threshold")?;
    let decisions: Vec<u8> = tree.exactly(splits, "decision_type")?;
    let sides: [Vec<i32>; 2] = [tree.exactly(splits, "left_child")?, tree.exactly(splits, "right_child")?];
    let mut sets = category_sets(tree)?;

    // The leaves are numbered after the splits. In the file, the child -1 is leaf 0.
    let child = |child: i32| match usize::try_from(child) {
        Ok(split) if split < splits => Ok(split),
        Err(_) if (!child as usize) < leaves.len() => Ok(splits + !child as usize),
        _ => bail!(BadModel, "it has {} leaves, so the child {child} is out of range", leaves.len()),
    };
    forest.add_tree(output, splits + leaves.len(), |node| {
        if node >= splits {
            return Ok(Node::Leaf(leaves[node - splits]));
        }
        let (decision, threshold) = (decisions[node], thresholds[node]);
        let (view, test, missing_passes) = if decision & CATEGORICAL == 0 {
            numerical(decision, threshold)
        } else {
            // The threshold is the position of the set, which belongs to this split alone.
            let set = sets.get_mut(threshold as usize).filter(|_| threshold >= 0.0).and_then(Option::take);
            let Some(set) = set else { bail!(BadModel, "split {node} lacks its own categories") };
            (View::Truncated, Test::OneOf(set), false)
        };
        let children = [child(sides[0][node])?, child(sides[1][node])?];
        Ok(Node::Split(Split { feature: features[node], view, test, missing_passes, children }))
    })
}

/// What a numerical split reads, its test for going left, and whether NaN goes left.
fn numerical(decision: u8, threshold: f64) -> (View, Test, bool) {
    let (default_left, zero_goes_left) = (decision & DEFAULT_LEFT != 0, 0.0 <= threshold);
    // LightGBM reads every value near zero as 0, so a threshold among them moves to put them on one side.
    let threshold = match threshold {
        _ if threshold.abs() > ZERO_THRESHOLD || threshold.is_nan() => threshold,
        _ if zero_goes_left => ZERO_THRESHOLD,
        _ => (-ZERO_THRESHOLD).next_down(),
    };
    let (view, nan_goes_left) = match decision & MISSING_TYPE {
        NAN_IS_MISSING => (View::Plain, default_left),
        ZERO_IS_MISSING if default_left != zero_goes_left => (View::ZeroAsMissing, default_left),
        // NaN is read as 0, and 0 goes where the threshold sends it.
        _ => (View::Plain, zero_goes_left),
    };
    (view, Test::AtMost(threshold), nan_goes_left)
}

/// The sets of categories that go left. The file has them as bits, in the words between two boundaries.
fn category_sets(tree: &Section<'_>) -> Result<Vec<Option<Vec<u32>>>> {
    let (boundaries, words): (Vec<usize>, Vec<u32>) =
        (tree.numbers("cat_boundaries")?, tree.numbers("cat_threshold")?);
    let set = |&[start, end]: &[usize; 2]| {
        let Some(words) = words.get(start..end).filter(|words| words.len() <= 1 << 26) else {
            bail!(
                BadModel,
                "cat_boundaries has {start} to {end}, but cat_threshold has {} items",
                words.len()
            );
        };
        let codes = words.iter().zip(0..).flat_map(|(&word, at): (&u32, u32)| {
            (0..u32::BITS - word.leading_zeros())
                .filter(move |bit| word >> bit & 1 != 0)
                .map(move |bit| 32 * at + bit)
        });
        Ok(Some(codes.collect()))
    };
    boundaries.array_windows().map(set).collect()
}
