//! Operators that compute each element from the elements in the same place.

use super::broadcast;
use super::size::{Size, Symbols};
use super::step::{Outcome, Step, known, require};
use super::tensor::{Content, Element, Tensor};
use crate::DType;

pub fn identity(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    step.account_for(0);
    Ok(vec![x.clone()])
}

/// Any function of one or more inputs, which are broadcast.
pub fn function(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    // Before operator set 7, `axis` changed how operands were aligned.
    require(step.node.attribute("axis").is_none())?;
    let (op, operands) = (step.node.op(), step.all_inputs()?);
    let (is_float, mut may_cancel) = (operands.iter().any(|operand| operand.is_float), false);
    let mut result = broadcast(step.symbols, operands.iter().copied())?.filled(is_float, |index| {
        let arguments: Vec<Element> = operands.iter().map(|x| x.element(index)).collect::<Option<_>>()?;
        let batch_uses = arguments.iter().filter(|argument| argument.has_batch()).count();
        let exact = evaluate(step.symbols, op, &arguments, is_float);
        may_cancel |= exact.is_none() && batch_uses > 1;
        let unknown = if batch_uses > 0 { Element::FromBatch } else { Element::Other };
        Some(exact.map_or(unknown, |exact| if is_float { exact.rounded() } else { exact }))
    });
    require(!may_cancel)?;
    if let [a, b] = operands[..]
        && let Some(content) = index_arithmetic(op, a, b).or_else(|| index_arithmetic(op, b, a))
    {
        result.content = content;
        step.accounted.fill(true);
    }
    Ok(vec![result])
}

/// One element of the result, for the operators with which graphs compute shapes.
fn evaluate(symbols: &mut Symbols, op: &str, arguments: &[Element], is_float: bool) -> Option<Element> {
    if let ("Where", &[condition, yes, no]) = (op, arguments) {
        return Some(if condition.constant()? != 0 { yes } else { no });
    }
    let sizes: Vec<Size> = arguments.iter().map(|argument| argument.size()).collect::<Option<_>>()?;
    let truth = |holds: bool| Size::of(holds.into());
    let natural = |size: Size| size.constant().filter(|&number| number >= 0 && !is_float);
    Some(Element::Known(match (op, &sizes[..]) {
        ("Ceil" | "Floor" | "Round", &[a]) => a,
        ("Neg", &[a]) => a.times(Size::of(-1))?,
        ("Not", &[a]) => truth(a.constant()? == 0),
        ("Add", &[a, b]) if a.has_batch() || b.has_batch() => a.plus(b)?,
        ("Add", &[a, b]) => symbols.sum(a, b)?,
        ("Sub", &[a, b]) => symbols.difference(a, b)?,
        ("Mul" | "And", &[a, b]) => a.times(b)?,
        ("Div", &[a, b]) => a.over(b).or_else(|| natural(a)?.checked_div(natural(b)?).map(Size::of))?,
        ("Mod", &[a, b]) => Size::of(natural(a)?.checked_rem(natural(b)?)?),
        ("Equal", &[a, b]) => truth(a.compare(b)?.is_eq()),
        ("Greater", &[a, b]) | ("Less", &[b, a]) => truth(a.compare(b)?.is_gt()),
        ("GreaterOrEqual", &[a, b]) | ("LessOrEqual", &[b, a]) => truth(a.compare(b)?.is_ge()),
        ("Max", &[a, b]) => [b, a][usize::from(a.compare(b)?.is_gt())],
        ("Min", &[a, b]) => [b, a][usize::from(a.compare(b)?.is_lt())],
        _ => return None,
    }))
}

/// Follows the steps of `row * length + offset`, with the indices in `a`.
fn index_arithmetic(op: &str, a: &Tensor, b: &Tensor) -> Option<Content> {
    let Content::Index { step, span } = a.content else { return None };
    match (op, &b.content, b.elements.as_deref()) {
        ("Add", _, Some(&[Element::Known(Size::ZERO)])) => Some(a.content.clone()),
        ("Add", &Content::Index { step: Size::ZERO, span: offsets }, _) if span == Size::ONE => {
            Some(Content::Index { step, span: offsets })
        }
        ("Mul", _, Some(&[Element::Known(length)])) if span == Size::ONE && !length.has_batch() => {
            Some(Content::Index { step: step.times(length)?, span })
        }
        _ => None,
    }
}

pub fn cast(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.input(0)?;
    if step.has(1) {
        // `CastLike` takes only the type of its second input.
        step.account_for(1);
    }
    let target = i32::try_from(step.integer("to", 0)).ok().and_then(|code| DType::from_code(code).ok());
    let convert = |element: Element| match (target, element.constant()) {
        (Some(DType::Int64), _) => element,
        (Some(DType::Int32), constant) if constant.is_none_or(|n| i32::try_from(n).is_ok()) => element,
        (Some(DType::Float32 | DType::Float64), _) => element.rounded(),
        (Some(DType::Bool), Some(constant)) => Element::of((constant != 0).into()),
        _ => element.obscured(),
    };
    let is_float = matches!(target, Some(DType::Float32 | DType::Float64));
    let mut result = x.like().filled(is_float, |index| x.element(index).map(convert));
    if matches!(target, Some(DType::Int32 | DType::Int64)) {
        (result.content, result.has_data) = (step.moved_content(), x.has_data);
    }
    Ok(vec![result])
}

pub fn dropout(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    require(step.constants("training_mode", 2)?.is_none_or(|trains| trains == [0]))?;
    Ok(vec![step.data()?.like(); 2])
}

/// `QuantizeLinear` and `DequantizeLinear`, whose scale is one number or varies along `axis`.
pub fn quantize(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    if x.rows.is_some() && known(Size::product(&step.input(1)?.shape))? != Size::ONE {
        require(step.input(1)?.rank() == 1 && !x.has_rows_on(x.axis(step.integer("axis", 1))?))?;
    }
    Ok(vec![x.like()])
}

/// `DynamicQuantizeLinear` of a shared tensor: the result, its scale and its zero point.
pub fn quantize_weights(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    step.rows_only_in(&[])?;
    Ok(vec![step.input(0)?.like(), Tensor::default(), Tensor::default()])
}
