//! Operators that read a shape, or make a tensor from nothing but numbers.

use super::size::Size;
use super::step::{Outcome, Step, known, require};
use super::tensor::{Content, Element, MAX_ELEMENTS, RowAxis, Tensor};

pub fn constant(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let value = known(step.node.attributes.first())?;
    require(value.ints.len().max(value.floats.len()) <= MAX_ELEMENTS)?;
    let float = |number: &f32| Element::of_float((*number).into());
    Ok(vec![match &value.name[..] {
        b"value" => known(value.tensor.as_ref().and_then(Tensor::stored))?,
        b"value_int" => Tensor::scalar(Element::of(value.int())),
        b"value_ints" => Tensor::list(value.ints.iter().copied().map(Element::of).collect()),
        b"value_float" => Tensor { is_float: true, ..Tensor::scalar(float(&value.float())) },
        b"value_floats" => {
            Tensor { is_float: true, ..Tensor::list(value.floats.iter().map(float).collect()) }
        }
        name => known((name == b"value_string").then(Tensor::default))?,
    }])
}

/// The shape of the first input, whose elements may be lost.
fn input_shape<'a>(step: &mut Step<'a>) -> Outcome<&'a [Size]> {
    let shape = known(step.inputs.first().and_then(|value| value.as_ref()?.shape()))?;
    // The length of padded tokens depends on the other rows.
    if !step.input(0).is_ok_and(|x| matches!(x.content, Content::Padded(_))) {
        step.account_for(0);
    }
    Ok(shape)
}

pub fn shape(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let shape = input_shape(step)?;
    let rank = shape.len() as i64;
    let bound = |axis: i64| if axis < 0 { axis + rank } else { axis }.clamp(0, rank) as usize;
    let part =
        shape.get(bound(step.integer("start", 0))..bound(step.integer("end", rank))).unwrap_or_default();
    Ok(vec![Tensor::list(part.iter().copied().map(Element::Known).collect())])
}

pub fn size(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    Ok(vec![Tensor::scalar(Element::Known(known(Size::product(input_shape(step)?))?))])
}

/// A tensor whose elements are all alike, of the shape that an input gives. It has rows if that holds the
/// batch size.
pub fn uniform(step: &mut Step<'_>, input: usize) -> Outcome<Tensor> {
    let shape: Vec<Size> =
        step.sizes(input)?.into_iter().map(|size| step.size_or_fresh(size.size())).collect();
    let rows = shape.iter().position(|size| size.has_batch()).map(|axis| RowAxis { axis, outer: Size::ONE });
    Ok(Tensor::new(shape, rows))
}

pub fn constant_of_shape(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let value = match step.node.attribute("value") {
        Some(value) => known(value.tensor.as_ref().and_then(Tensor::stored))?,
        None => Tensor { is_float: true, ..Tensor::scalar(Element::of(0)) },
    };
    Ok(vec![uniform(step, 0)?.filled(value.is_float, |_| value.elements.as_ref()?.first().copied())])
}

pub fn range(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let mut scalar = |input| known(step.sizes(input)?.first().copied());
    let (start, limit, delta) = (scalar(0)?, scalar(1)?, scalar(2)?);
    let is_float = step.input(0)?.is_float;
    let counts_from_zero = start == Element::of(0) && delta == Element::of(1);
    if [start, limit, delta].iter().any(|element| element.has_batch()) {
        require(counts_from_zero && limit == Element::Known(Size::BATCH))?;
        return Ok(vec![Tensor {
            content: Content::ROW_NUMBERS,
            ..Tensor::new(vec![Size::BATCH], Some(RowAxis::FIRST))
        }]);
    }
    let bounds = start.size().zip(limit.size()).filter(|_| delta == Element::of(1));
    let length = bounds.and_then(|(start, limit)| step.symbols.difference(limit, start));
    let length = step.size_or_fresh(length);
    let mut result = Tensor::new(vec![length], None)
        .filled(is_float, |index| Some(Element::of(start.constant()?.checked_add(index[0] as i64)?)));
    if counts_from_zero && !is_float {
        result.content = Content::Index { step: Size::ZERO, span: length };
    }
    Ok(vec![result])
}
