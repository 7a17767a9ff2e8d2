//! Operators that combine the elements along some axes: reductions, softmax and normalisation.

use super::broadcast;
use super::size::Size;
use super::step::{Outcome, Step, Stop, known, require};
use super::tensor::{Content, Element, Tensor};

fn reduced(step: &Step<'_>, x: &Tensor, axes: &[usize]) -> Outcome<Tensor> {
    let keeps_axes = step.integer("keepdims", 1) != 0;
    let kept = (0..x.rank()).filter(|axis| keeps_axes || !axes.contains(axis));
    x.with_axes(kept.map(|axis| Some(axis).filter(|axis| !axes.contains(axis))))
}

pub fn reduce(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    let axes: Vec<usize> = match step.constants("axes", 1)?.unwrap_or_default() {
        axes if axes.is_empty() && !step.flag("noop_with_empty_axes") => (0..x.rank()).collect(),
        axes => axes.into_iter().map(|axis| x.axis(axis)).collect::<Outcome<_>>()?,
    };
    let multiplies_sizes = step.node.op() == "ReduceProd" && x.rank() == 1 && !axes.is_empty() && !x.is_float;
    Ok(vec![reduced(step, x, &axes)?.filled(false, |_| {
        let elements = x.elements.as_ref().filter(|_| multiplies_sizes)?;
        let sizes: Vec<Size> = elements.iter().map(|element| element.size()).collect::<Option<_>>()?;
        Size::product(&sizes).map(Element::Known)
    })])
}

/// `ArgMax` and `ArgMin`.
pub fn arg_extreme(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    let axis = x.axis(step.integer("axis", 0))?;
    let content = Content::Index { step: Size::ZERO, span: x.shape[axis] };
    Ok(vec![Tensor { content, ..reduced(step, x, &[axis])? }])
}

pub fn top_k(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    let count = match step.node.integer("k") {
        Some(count) => Element::of(count),
        None => *known(step.sizes(1)?.first())?,
    };
    Ok(vec![x.resized(x.axis(step.integer("axis", -1))?, step.size_or_fresh(count.size()))?; 2])
}

/// Operators that keep the shape, and compute each element from all those along some axes.
pub fn along_axes(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    let from = |first: usize| (first as i64..x.rank() as i64).collect();
    let axes: Vec<i64> = match step.node.op() {
        "CumSum" | "CumProd" => known(step.constants("axis", 1)?)?,
        "MeanVarianceNormalization" => {
            require(step.opset >= 9)?;
            step.attribute_list("axes")?.unwrap_or(&[0, 2, 3]).to_vec()
        }
        "Unique" => step.node.integer("axis").map_or_else(|| from(0), |axis| vec![axis]),
        "Softmax" | "LogSoftmax" | "Hardmax" if step.opset < 13 => from(x.axis(step.integer("axis", 1))?),
        _ => vec![step.integer("axis", -1)],
    };
    for axis in axes {
        if x.has_rows_on(x.axis(axis)?) {
            return Err(Stop::CombinesRows);
        }
    }
    // The size of its output depends on the data.
    require(step.node.op() != "Unique")?;
    Ok(vec![x.like()])
}

pub fn layer_norm(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.input(0)?;
    let first = x.axis(step.integer("axis", -1))?;
    if x.rows.is_some_and(|rows| rows.axis >= first) {
        return Err(Stop::CombinesRows);
    }
    let operands = step.all_inputs()?;
    Ok(vec![broadcast(step.symbols, operands)?])
}

pub fn skip_layer_norm(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let operands = step.all_inputs()?;
    let sum = broadcast(step.symbols, operands)?;
    let statistic = sum.resized(sum.axis(-1)?, Size::ONE)?;
    Ok(vec![sum.clone(), statistic.clone(), statistic, sum])
}
