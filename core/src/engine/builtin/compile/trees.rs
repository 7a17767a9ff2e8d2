//! The tree ensemble operators. Where ONNX leaves a rule open, it is ONNX Runtime's.

use super::Operation;
use super::arithmetic::Arithmetic::{Add, Divide};
use super::builder::{Builder, with_real};
use super::scores::{self, Transform};
use super::value::{Cell, Value};
use crate::DType;
use crate::engine::builtin::forest::CompiledForest;
use crate::error::{Result, bail, error};
use crate::format::onnx::forest::{Aggregate, Forest};

/// The type in which a forest compares and adds, for an input of this dtype.
pub(super) fn working_dtype(input: DType) -> DType {
    if input == DType::Float64 { input } else { DType::Float32 }
}

/// Whether a target has a score, which it does if the row meets a leaf with a weight for it.
#[derive(Clone, Copy, PartialEq)]
enum Scored {
    Never,
    Sometimes,
    Always,
}

fn scored(forest: &Forest) -> Vec<Scored> {
    let mut scored = vec![Scored::Never; forest.targets];
    for tree in &forest.trees {
        for &target in &tree.targets {
            let is_certain = tree.is_complete || scored[target] == Scored::Always;
            scored[target] = if is_certain { Scored::Always } else { Scored::Sometimes };
        }
    }
    scored
}

/// The results of any tree ensemble operator.
pub(super) fn translate(builder: &mut Builder, op: &Operation<'_>, forest: &Forest) -> Result<Vec<Value>> {
    let x = builder.cast(op.x()?, working_dtype(op.x()?.dtype))?;
    let (raw, transform) = (aggregate(builder, &x, forest)?, Transform::of(op)?);
    let base = Forest::numbers(op.node, "base_values", x.dtype)?;
    let base = Value::list(x.dtype, base.into_iter().map(Cell::Float));
    if op.node.op() == "TreeEnsembleClassifier" {
        let (label, scores) = classify(builder, op, forest, &raw, &base)?;
        return Ok(vec![label, builder.cast(&scores, DType::Float32)?]);
    }
    let scores = match base.cells.len() {
        0 => raw,
        _ if scored(forest).contains(&Scored::Sometimes) => {
            bail!(Unsupported, "a row may get no score for a target")
        }
        count if count == forest.targets => {
            // A target without a score does not get its base value either.
            let cell = |(&cell, scored)| if scored == Scored::Always { cell } else { Cell::Float(0.0) };
            builder.arithmetic(
                Add,
                &raw,
                &Value::list(x.dtype, base.cells.iter().zip(scored(forest)).map(cell)),
            )?
        }
        _ => bail!(Unsupported, "its base values do not fit its targets"),
    };
    let scores = transform.for_width(forest.targets).apply(builder, &scores)?;
    Ok(vec![if op.node.op() == "TreeEnsemble" { scores } else { builder.cast(&scores, DType::Float32)? }])
}

/// The combined weights of each row's leaves, for each target.
fn aggregate(builder: &mut Builder, x: &Value, forest: &Forest) -> Result<Value> {
    let (width, needed) = (x.matrix_width()?, forest.features());
    if needed > width {
        return Err(error!(
            BadModel,
            "the forest is damaged: it splits on feature {}, of {width}",
            needed - 1
        ));
    }
    if forest.trees.is_empty() {
        bail!(Unsupported, "it has no trees");
    }
    // The forest reads each feature where it is, so joined inputs need no copy.
    let place = |cell: &Cell| match *cell {
        Cell::Column(place) => Ok(place),
        constant => Ok(builder.slot_of(x.dtype, &[constant].into())?.place),
    };
    let (places, mut form) =
        (x.cells[..needed].iter().map(place).collect::<Result<Vec<_>>>()?, x.form(x.dtype));
    form.dims[1] = forest.targets;
    builder.profile.has_model = true;
    let raw = with_real!(x.dtype, T => {
        let compiled = CompiledForest::<T>::new(builder.kernels, forest, &places)?;
        builder.forest_cost += compiled.cost();
        builder.emit_with_temporary(form, compiled.temporary(), move |block, memory| compiled.run(block, memory))
    })?;
    match forest.aggregate {
        Aggregate::Sum => Ok(raw),
        Aggregate::Average => builder.arithmetic(Divide, &raw, &raw.scalar(forest.trees.len() as f64)),
        _ if scored(forest).iter().all(|&scored| scored == Scored::Always) => Ok(raw),
        _ if !forest.has_finite_weights => bail!(Unsupported, "it has an infinite weight"),
        // A target without a score is zero.
        _ => {
            with_real!(x.dtype, T => builder.unary(&raw, x.dtype, |score: T| if score.is_finite() { score } else { 0.0 }))
        }
    }
}

/// The label and the scores.
fn classify(
    builder: &mut Builder,
    op: &Operation<'_>,
    forest: &Forest,
    raw: &Value,
    base: &Value,
) -> Result<(Value, Value)> {
    let (labels, transform) = (scores::labels(builder, op, "classlabels_int64s"), Transform::of(op)?);
    let scored = scored(forest);
    if forest.aggregate != Aggregate::Sum || scored.contains(&Scored::Sometimes) && base.cells.len() < 3 {
        bail!(Unsupported, "a row may get no score for a class");
    }
    let (positions, scores) = match (&scored[..], base.cells.len()) {
        ([Scored::Always, Scored::Never], ..=2) => from_one_score(builder, forest, raw, base, transform)?,
        ([Scored::Always, Scored::Always], ..=2) => {
            let (positions, scores) = from_two_scores(builder, raw, base, transform)?;
            // Here an integer label is its position, whatever the labels are.
            let has_texts = labels.dtype == DType::String;
            let label = if has_texts {
                scores::label(builder, &labels, &positions)
            } else {
                positions.reshaped(vec![1], Some(0))
            };
            return Ok((label?, scores));
        }
        ([_, _, _, ..], bases) if bases == forest.targets => {
            let sums = builder.arithmetic(Add, raw, base)?;
            (builder.arg_max(&sums, 1)?, transform.apply(builder, &sums)?)
        }
        ([_, _, _, ..], 0) => {
            // A class without a score cannot win.
            let classes: Vec<usize> =
                (0..scored.len()).filter(|&class| scored[class] == Scored::Always).collect();
            let best = builder.arg_max(&raw.selected(1, &classes)?, 1)?;
            let classes = Value::list(DType::Int64, classes.iter().map(|&class| Cell::Integer(class as i64)));
            (builder.entries(&classes, &best)?, transform.apply(builder, raw)?)
        }
        _ => bail!(Unsupported, "its weights and base values cover its classes in an unusual way"),
    };
    Ok((scores::label(builder, &labels, &positions)?, scores))
}

/// The first score, plus the base value at `position` if there is one.
fn first_score(builder: &mut Builder, raw: &Value, base: &Value, position: usize) -> Result<Value> {
    let score = raw.selected(1, &[0])?;
    if position < base.cells.len() {
        builder.arithmetic(Add, &score, &base.selected(0, &[position])?)
    } else {
        Ok(score)
    }
}

/// Two classes from one score. It is a probability if no weight is negative, and else a margin.
fn from_one_score(
    builder: &mut Builder,
    forest: &Forest,
    raw: &Value,
    base: &Value,
    transform: Transform,
) -> Result<(Value, Value)> {
    let (score, is_probability) = (first_score(builder, raw, base, 0)?, forest.has_only_positive_weights);
    let positions = scores::is_above(builder, &score, if is_probability { 0.5 } else { 0.0 })?;
    if base.cells.len() == 2 {
        let both = builder.concat(&[&score, &raw.selected(1, &[1])?], 1)?;
        return Ok((positions, transform.apply(builder, &both)?));
    }
    Ok((positions, transform.for_two_classes(builder, &score, is_probability)?))
}

/// Two classes with a score each. The second wins if its score is positive.
fn from_two_scores(
    builder: &mut Builder,
    raw: &Value,
    base: &Value,
    transform: Transform,
) -> Result<(Value, Value)> {
    let (first, second) = if base.cells.len() == 2 {
        let margin = first_score(builder, raw, base, 1)?;
        (builder.negate(&margin)?, margin)
    } else {
        (first_score(builder, raw, base, 0)?, raw.selected(1, &[1])?)
    };
    let both = builder.concat(&[&first, &second], 1)?;
    Ok((scores::is_above(builder, &second, 0.0)?, transform.apply(builder, &both)?))
}
