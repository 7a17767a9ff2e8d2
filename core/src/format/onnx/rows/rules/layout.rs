//! Operators that change a tensor's shape, or join and repeat tensors.

use super::size::Size;
use super::step::{Outcome, Step, Stop, known, require};
use super::tensor::{Content, Element, RowAxis, Tensor, position, small_count};
use super::{broadcast, shapes};

/// Where the rows of `x` are when its elements, in the same order, take another shape.
pub fn reshaped(x: &Tensor, shape: Vec<Size>, batch: Size) -> Outcome<Tensor> {
    let Some(rows) = x.rows else { return Ok(Tensor::new(shape, None)) };
    // The elements unfold as `[before, batch, after]`, and one new axis must take in the whole batch. Their
    // count cannot change, so it is enough to match either `before` or `after`.
    let before = Size::product(&x.shape[..rows.axis]).and_then(|size| size.times(rows.outer));
    let after = Size::product(&x.shape[rows.axis..]).and_then(|size| size.over(rows.outer)?.over(batch));
    let rows_on = |axis: usize| {
        let per_row = shape[axis].over(batch)?;
        let from_before = || before?.over(Size::product(&shape[..axis])?);
        let from_after = || per_row.over(after?.over(Size::product(&shape[axis + 1..])?)?);
        let outer = from_before().filter(|&outer| per_row.over(outer).is_some()).or_else(from_after)?;
        Some(RowAxis { axis, outer })
    };
    let rows = known((0..shape.len()).find_map(rows_on))?;
    Ok(Tensor::new(shape, Some(rows)))
}

/// Gives `result` all that is known of the elements of the first input, which it holds in the same order.
fn with_same_elements(step: &mut Step<'_>, mut result: Tensor) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    result.elements =
        x.elements.clone().filter(|elements| small_count(&result.shape) == Some(elements.len()));
    (result.is_float, result.has_data, result.content) = (x.is_float, x.has_data, step.moved_content());
    if matches!(x.content, Content::Padded(_)) && x.shape.last() == result.shape.last() {
        result.content = x.content.clone();
        step.account_for(0);
    }
    Ok(vec![result])
}

pub fn reshape(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, target) = (step.data()?, known(step.list("shape", 1)?)?);
    let (mut shape, mut inferred) = (Vec::new(), None);
    for (axis, entry) in target.into_iter().enumerate() {
        shape.push(match entry.constant() {
            Some(0) if !step.flag("allowzero") => *known(x.shape.get(axis))?,
            Some(-1) if inferred.replace(axis).is_none() => Size::ONE,
            _ => step.size_or_fresh(entry.size()),
        });
    }
    if let Some(axis) = inferred {
        let rest = Size::product(&x.shape).and_then(|count| count.over(Size::product(&shape)?));
        shape[axis] = step.size_or_fresh(rest);
    }
    let result = reshaped(x, shape, step.batch)?;
    with_same_elements(step, result)
}

pub fn flatten(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, axis) = (step.data()?, step.integer("axis", 1));
    let (first, second) = x.shape.split_at(if axis == x.rank() as i64 { x.rank() } else { x.axis(axis)? });
    let result = reshaped(x, vec![known(Size::product(first))?, known(Size::product(second))?], step.batch)?;
    with_same_elements(step, result)
}

pub fn squeeze(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    let axes: Vec<usize> = match step.constants("axes", 1)?.filter(|axes| !axes.is_empty()) {
        Some(axes) => axes.into_iter().map(|axis| x.axis(axis)).collect::<Outcome<_>>()?,
        None => {
            // Any symbolic size may turn out to be 1, and that of the rows does in a run of one row.
            require(x.shape.iter().all(|size| size.constant().is_some()))?;
            (0..x.rank()).filter(|&axis| x.shape[axis] == Size::ONE).collect()
        }
    };
    let result = x.with_axes((0..x.rank()).filter(|axis| !axes.contains(axis)).map(Some));
    with_same_elements(step, known(result.ok())?)
}

pub fn unsqueeze(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, axes) = (step.data()?, known(step.constants("axes", 1)?)?);
    let rank = x.rank() + axes.len();
    let axes: Vec<usize> = axes.into_iter().map(|axis| position(axis, rank)).collect::<Outcome<_>>()?;
    let mut sources = 0..x.rank();
    let result =
        x.with_axes((0..rank).map(|axis| if axes.contains(&axis) { None } else { sources.next() }))?;
    with_same_elements(step, result)
}

pub fn transpose(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    let order: Vec<usize> = match step.attribute_list("perm")? {
        Some(order) => order.iter().map(|&axis| x.axis(axis)).collect::<Outcome<_>>()?,
        None => (0..x.rank()).rev().collect(),
    };
    let inverse = (0..x.rank()).map(|axis| known(order.iter().position(|&source| source == axis)));
    let inverse: Vec<usize> = inverse.collect::<Outcome<_>>()?;
    require(order.len() == x.rank())?;
    let result = x
        .with_axes(order.into_iter().map(Some))?
        .filled(x.is_float, |index| x.element(&inverse.iter().map(|&axis| index[axis]).collect::<Vec<_>>()));
    Ok(vec![Tensor { content: step.moved_content(), has_data: x.has_data, ..result }])
}

pub fn expand(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, target) = (step.data()?, shapes::uniform(step, 1)?);
    let rank = x.rank().max(target.rank());
    let (wide, mut target) = (x.widened(rank)?, target.widened(rank)?);
    if let Some((rows, size)) = wide.row_layout()
        && target.shape[rows.axis] == size
    {
        target.rows = Some(rows);
    }
    let result = broadcast(step.symbols, [&wide, &target])?.filled(x.is_float, |index| x.element(index));
    Ok(vec![Tensor { content: step.moved_content(), has_data: x.has_data, ..result }])
}

pub fn tile(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, repeats) = (step.data()?, step.sizes(1)?);
    require(repeats.len() == x.rank())?;
    let mut result = x.like();
    for (axis, repeats) in repeats.into_iter().enumerate() {
        let repeats = step.size_or_fresh(repeats.size());
        result.shape[axis] = known(x.shape[axis].times(repeats))?;
        match &mut result.rows {
            Some(rows) if rows.axis == axis => rows.outer = known(rows.outer.times(repeats))?,
            rows @ None if repeats.has_batch() => *rows = Some(RowAxis { axis, outer: Size::ONE }),
            _ => {}
        }
    }
    Ok(vec![result])
}

pub fn concat(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let parts = step.all_inputs()?;
    let [first, rest @ ..] = &parts[..] else { return Err(Stop::Unfollowed) };
    let axis = first.axis(step.integer("axis", 0))?;
    let mut result = first.like();
    for part in rest {
        if first.has_rows_on(axis) || part.has_rows_on(axis) {
            return Err(Stop::MovesRows);
        }
        require(part.rank() == first.rank() && part.row_layout() == first.row_layout())?;
        let total = step.symbols.sum(result.shape[axis], part.shape[axis]);
        result.shape[axis] = step.size_or_fresh(total);
    }
    if first.content == Content::ROW_NUMBERS && first.shape[axis..] == [Size::ONE] && step.has(0) {
        result.content = Content::RowCoordinates;
        step.account_for(0);
    }
    Ok(vec![result.filled(first.is_float, |index| {
        for part in &parts {
            let length = part.shape[axis].constant()? as usize;
            if index[axis] < length {
                return part.element(index);
            }
            index[axis] -= length;
        }
        None
    })])
}

pub fn pad(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, pads) = (step.data()?, known(step.list("pads", 1)?)?);
    let axes = step.constants("axes", 3)?.unwrap_or_else(|| (0..x.rank() as i64).collect());
    require(pads.len() == 2 * axes.len() && !pads.iter().any(|pad| pad.has_batch()))?;
    let mut result = x.like();
    for (at, &axis) in axes.iter().enumerate() {
        let (axis, before, after) = (x.axis(axis)?, pads[at], pads[axes.len() + at]);
        if [before, after] == [Element::of(0); 2] {
            continue;
        }
        if x.has_rows_on(axis) {
            require(before.constant().is_some() && after.constant().is_some())?;
            return Err(Stop::MovesRows);
        }
        let padded =
            [before, after].iter().try_fold(x.shape[axis], |size, pad| step.symbols.sum(size, pad.size()?));
        result.shape[axis] = step.size_or_fresh(padded);
    }
    Ok(vec![result])
}
