//! The operators of scikit-learn pipelines and tree ensembles, which take a table of `[rows, features]`.

use super::indexing::gathered;
use super::layout::reshaped;
use super::size::Size;
use super::step::{Outcome, Step, Stop, known, require};
use super::tensor::{Content, Tensor};

/// The first input, as a table with its rows on axis 0. These operators would take a list as a single row.
fn table<'a>(step: &Step<'a>) -> Outcome<&'a Tensor> {
    let x = step.data()?;
    require(x.rank() == 2 && !x.has_rows_on(1))?;
    Ok(x)
}

/// The number of items in the longest of the node's lists whose name starts with `prefix`.
fn list_length(step: &Step<'_>, prefix: &str) -> i64 {
    let lists = step.node.attributes.iter().filter(|list| list.name.starts_with(prefix.as_bytes()));
    lists.map(|list| list.ints.len().max(list.floats.len()).max(list.texts.len())).max().unwrap_or(0) as i64
}

/// `Scaler` and `Imputer`, which have either one setting for all features or one for each.
pub fn per_feature(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    Ok(vec![if list_length(step, "") <= 1 { step.data()? } else { table(step)? }.like()])
}

pub fn normalize(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    if x.rank() == 1 && x.rows.is_some() {
        return Err(Stop::CombinesRows);
    }
    Ok(vec![table(step)?.like()])
}

pub fn one_hot(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let mut result = step.data()?.like();
    result.shape.push(Size::of(list_length(step, "cats_")));
    Ok(vec![result])
}

/// `FeatureVectorizer`.
pub fn join_features(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let first = step.input(0)?;
    let is_in_step = |x: &&Tensor| x.rank() >= 2 && x.row_layout() == first.row_layout();
    require(step.all_inputs()?.iter().all(is_in_step) && first.rows.is_none_or(|rows| rows.axis == 0))?;
    let widths = &known(step.node.attribute("inputdimensions"))?.ints;
    let width = known(widths.iter().try_fold(0_i64, |sum, &width| sum.checked_add(width)))?;
    Ok(vec![Tensor::new(vec![first.shape[0], Size::of(width)], first.rows)])
}

/// `ArrayFeatureExtractor`: a `Gather` on the last axis with flattened indices, whose result has two axes or
/// more.
pub fn extract_features(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, indices) = (step.input(0)?, step.input(1)?);
    let x = x.widened(x.rank().max(2))?;
    let flat = reshaped(indices, vec![known(Size::product(&indices.shape))?], step.batch)?;
    Ok(vec![gathered(&x, x.rank() - 1, &flat)?])
}

/// A label for each row, and its scores.
pub fn classify(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, classes) = (table(step)?, list_length(step, "classlabels_"));
    let scores = match step.node.op() {
        "LinearClassifier" => {
            Some(classes).filter(|&classes| classes == 2 || classes == list_length(step, "intercepts"))
        }
        // Without probabilities, it scores each pair of classes.
        "SVMClassifier" if classes > 2 && list_length(step, "prob_a") == 0 => {
            Some(classes * (classes - 1) / 2).filter(|_| list_length(step, "vectors_per_class") > 0)
        }
        _ => Some(classes),
    };
    Ok(vec![x.with_axes([Some(0)])?, x.resized(1, step.size_or_fresh(scores.map(Size::of)))?])
}

pub fn regress(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let targets = step.integer("n_targets", step.integer("targets", 1));
    Ok(vec![table(step)?.resized(1, Size::of(targets))?])
}

/// A sequence with a map for each row, which is followed as if it were a list.
pub fn zip_map(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    Ok(vec![table(step)?.with_axes([Some(0)])?])
}

pub fn normalize_strings(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    // An element that is a stop word is dropped, and the later ones take its place.
    require(list_length(step, "stopwords") == 0)?;
    let x = step.data()?;
    // It takes `[strings]` or `[1, strings]`.
    require(x.rank() == 1 || !x.has_rows_on(0))?;
    Ok(vec![x.like()])
}

pub fn tokenize(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let mut tokens = step.data()?.like();
    tokens.shape.push(step.symbols.fresh());
    if tokens.rows.is_some() {
        tokens.content = Content::Padded(step.text("pad_value").to_vec().into());
    }
    Ok(vec![tokens])
}

/// `TfIdfVectorizer`.
pub fn count_ngrams(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = table(step)?;
    let vocabulary = step.node.attribute("pool_strings").map(|pool| &pool.texts);
    if let (Content::Padded(padding), Some(vocabulary)) = (&x.content, vocabulary)
        && !vocabulary.contains(padding)
    {
        step.account_for(0);
    }
    let last_column = step.node.attribute("ngram_indexes").and_then(|columns| columns.ints.iter().max());
    let width = known(last_column.and_then(|last| last.checked_add(1)))?;
    Ok(vec![Tensor { has_data: x.has_data, ..x.resized(1, Size::of(width))? }])
}
