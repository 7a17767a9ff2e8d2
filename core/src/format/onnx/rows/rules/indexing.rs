//! Operators that pick elements or write to them by position.

use super::size::Size;
use super::step::{Outcome, Step, Stop, known, require};
use super::tensor::{Content, Element, RowAxis, Tensor, position};

/// Exporters write at least this for a slice that runs to the end of its axis.
const TO_THE_END: i64 = i32::MAX as i64;

pub fn slice(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, starts, ends) = (step.data()?, known(step.list("starts", 1)?)?, known(step.list("ends", 2)?)?);
    let axes = step.constants("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let strides = step.constants("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    require([ends.len(), axes.len(), strides.len()] == [starts.len(); 3] && !strides.contains(&0))?;
    let mut result = x.like();
    // For each axis, the first index and the stride, where they are constants.
    let mut picks = vec![Some((0, 1)); x.rank()];
    for (((axis, start), end), stride) in axes.into_iter().zip(starts).zip(ends).zip(strides) {
        let axis = x.axis(axis)?;
        let size = x.shape[axis];
        let is_prefix = start == Element::of(0) && stride == 1;
        let reaches = |end: i64| end >= size.constant().unwrap_or(TO_THE_END);
        if is_prefix && (end == Element::Known(size) || end.constant().is_some_and(reaches)) {
            continue;
        }
        if x.has_rows_on(axis) {
            // A long prefix may hold all the rows that there ever are.
            require(start.size().is_some() && end.size().is_some())?;
            require(!is_prefix || end.constant().is_some_and(|end| end <= 1))?;
            return Err(Stop::MovesRows);
        }
        require(!start.has_batch() && !end.has_batch())?;
        let exact = || constant_slice(size.constant()?, start.constant()?, end.constant()?, stride);
        picks[axis] = exact().map(|(first, _)| (first, stride));
        result.shape[axis] = match (exact(), end.size()) {
            (Some((_, count)), _) => Size::of(count),
            (None, Some(end)) if is_prefix && !end.is_negative() => step.symbols.min(end, size),
            _ => step.symbols.fresh(),
        };
    }
    let result = result.filled(x.is_float, |index| {
        for (at, pick) in index.iter_mut().zip(&picks) {
            let (first, stride): (i64, i64) = (*pick)?;
            *at = usize::try_from(first.checked_add(stride.checked_mul(*at as i64)?)?).ok()?;
        }
        x.element(index)
    });
    Ok(vec![Tensor { content: step.moved_content(), has_data: x.has_data, ..result }])
}

/// The first index of a slice of an axis, and the number of indices.
fn constant_slice(size: i64, start: i64, end: i64, stride: i64) -> Option<(i64, i64)> {
    // In a backward slice, ONNX Runtime takes these ends to mean the start of the axis, and ONNX does not.
    if size == 0 || (stride < 0 && [TO_THE_END, i64::MAX].contains(&end)) {
        return None;
    }
    let from_start = |index: i64| if index < 0 { index + size } else { index };
    let (first, distance) = if stride > 0 {
        let first = from_start(start).clamp(0, size);
        (first, from_start(end).clamp(0, size) - first)
    } else {
        let first = from_start(start).clamp(0, size - 1);
        (first, first - from_start(end).clamp(-1, size - 1))
    };
    Some((first, (distance.max(0) as u64).div_ceil(stride.unsigned_abs()) as i64))
}

pub fn split(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, count) = (step.data()?, step.node.outputs.len());
    let axis = x.axis(step.integer("axis", 0))?;
    if count == 1 {
        return Ok(vec![x.like()]);
    }
    if x.has_rows_on(axis) {
        // The part that a row falls in depends on the others, and a lone row cannot be split at all.
        return Err(Stop::CombinesRows);
    }
    let equal_part = x.shape[axis].over(Size::of(count as i64)).map_or(Element::Other, Element::Known);
    let sizes =
        step.list("split", 1)?.filter(|sizes| !sizes.is_empty()).unwrap_or_else(|| vec![equal_part; count]);
    let mut next = Some(0_usize);
    let part = |size: Element| {
        let start = next;
        next = next.and_then(|start| start.checked_add(usize::try_from(size.constant()?).ok()?));
        Ok(x.resized(axis, step.size_or_fresh(size.size()))?.filled(x.is_float, |index| {
            index[axis] = index[axis].checked_add(start?)?;
            x.element(index)
        }))
    };
    sizes.into_iter().map(part).collect()
}

/// `x` with one axis replaced by all the axes of `indices`.
pub fn gathered(x: &Tensor, axis: usize, indices: &Tensor) -> Outcome<Tensor> {
    let rows = match (x.rows, indices.rows) {
        (None, rows) => rows.map(|rows| RowAxis { axis: axis + rows.axis, ..rows }),
        (Some(rows), None) if rows.axis < axis => Some(rows),
        (Some(rows), None) if rows.axis > axis => {
            Some(RowAxis { axis: rows.axis + indices.rank() - 1, ..rows })
        }
        _ => return Err(Stop::MovesRows),
    };
    Ok(Tensor::new([&x.shape[..axis], &indices.shape, &x.shape[axis + 1..]].concat(), rows))
}

pub fn gather(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, indices) = (step.input(0)?, step.input(1)?);
    let axis = x.axis(step.integer("axis", 0))?;
    if x.has_rows_on(axis) && (indices.content.depends_on_batch() || indices.holds_batch_size()) {
        // Each row may read its own part of the axis.
        let Content::Index { step: stride, span } = indices.content else { return Err(Stop::Unfollowed) };
        require(x.rows == Some(RowAxis { axis, outer: Size::ONE }))?;
        require(x.shape[axis].over(step.batch) == Some(stride) && (span == stride || span == Size::ONE))?;
        step.account_for(1);
        return Ok(vec![gathered(&Tensor::new(x.shape.clone(), None), axis, indices)?]);
    }
    Ok(vec![gathered(x, axis, indices)?.filled(x.is_float, |index| {
        let (before, rest) = index.split_at(axis);
        let (within, after) = rest.split_at(indices.rank());
        let at = position(indices.element(within)?.constant()?, x.shape[axis].constant()? as usize).ok()?;
        x.element(&[before, &[at], after].concat())
    })])
}

/// `GatherElements` and `ScatterElements`, whose operands are in step on every axis but one.
pub fn by_elements(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, indices) = (step.input(0)?, step.input(1)?);
    let axis = x.axis(step.integer("axis", 0))?;
    if x.has_rows_on(axis) {
        require(!indices.content.depends_on_batch())?;
        return Err(Stop::MovesRows);
    }
    if step.has(2) {
        require(x.row_layout() == indices.row_layout() && x.row_layout() == step.input(2)?.row_layout())?;
        return Ok(vec![x.like()]);
    }
    require(x.row_layout() == indices.row_layout() || (x.rows.is_none() && indices.has_rows_on(axis)))?;
    Ok(vec![indices.like()])
}

/// Requires that `indices` are coordinates that keep each row of `x` to itself.
fn require_own_rows(step: &mut Step<'_>, x: &Tensor, indices: &Tensor) -> Outcome<()> {
    require(x.row_layout() == Some((RowAxis::FIRST, step.batch)))?;
    let is_row_alone = indices.content == Content::ROW_NUMBERS && indices.shape.last() == Some(&Size::ONE);
    require(is_row_alone || indices.content == Content::RowCoordinates)?;
    step.account_for(1);
    Ok(())
}

pub fn gather_nd(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, indices) = (step.input(0)?, step.input(1)?);
    let (depth, leading) = known(indices.shape.split_last())?;
    let batch_axes = known(usize::try_from(step.integer("batch_dims", 0)).ok())?;
    let depth = known(depth.constant().and_then(|depth| usize::try_from(depth).ok()))?;
    let trailing = known(batch_axes.checked_add(depth).and_then(|used| x.shape.get(used..)))?;
    require(!indices.has_rows_on(leading.len()))?;
    match x.rows {
        Some(rows) if rows.axis < batch_axes => require(x.row_layout() == indices.row_layout())?,
        Some(_) => require_own_rows(step, x, indices)?,
        None => require(indices.rows.is_none_or(|rows| rows.axis >= batch_axes))?,
    }
    Ok(vec![Tensor::new([leading, trailing].concat(), indices.rows)])
}

pub fn scatter_nd(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, indices, updates) = (step.input(0)?, step.input(1)?, step.input(2)?);
    require(indices.row_layout() == updates.row_layout())?;
    if x.rows.is_some() || indices.rows.is_some() {
        require_own_rows(step, x, indices)?;
    }
    Ok(vec![x.like()])
}

pub fn one_hot(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let (x, depth) = (step.data()?, *known(step.sizes(1)?.first())?);
    let axis = position(step.integer("axis", -1), x.rank() + 1)?;
    let wider = x.with_axes((0..axis).map(Some).chain([None]).chain((axis..x.rank()).map(Some)))?;
    Ok(vec![wider.resized(axis, step.size_or_fresh(depth.size()))?])
}

/// `Trilu`, which clears elements by their place on the last two axes.
pub fn triangle(step: &mut Step<'_>) -> Outcome<Vec<Tensor>> {
    let x = step.data()?;
    if x.has_rows_on(x.axis(-1)?) || x.has_rows_on(x.axis(-2)?) {
        return Err(Stop::MovesRows);
    }
    Ok(vec![x.like()])
}
