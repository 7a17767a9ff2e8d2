//! Shows blobs on the terminal, leaving out the middle of large ones.

use ferrule_core::{Blob, DType, Kind, Result};

use super::scalar::{Scalar, is_float};

/// An axis of up to this many entries is shown whole, if the tensor is small enough to be.
pub(super) const WHOLE_AXIS: usize = 16;
const WHOLE_TENSOR: usize = 256;
/// The entries that are shown at each end of a longer one.
const EDGE: usize = 3;
const MOST_DECIMALS: usize = 6;

/// The lines that show a value under its heading.
pub fn lines(blob: &Blob) -> Result<Vec<String>> {
    match (blob.kind(), blob.parts()) {
        (Kind::Tensor, _) => tensor(blob),
        (Kind::Map, [keys, values]) => {
            let entry = |at| Ok(format!("{}: {}", Scalar::at(keys, at)?, Scalar::at(values, at)?));
            let entries = shown(keys.count(), WHOLE_AXIS).map(|at| at.map_or(Ok("...".into()), entry));
            Ok(vec![format!("{{{}}}", entries.collect::<Result<Vec<_>>>()?.join(", "))])
        }
        (_, parts) => {
            let mut all = Vec::new();
            for at in shown(parts.len(), WHOLE_AXIS) {
                let label = at.map_or(String::new(), |at| format!("{at}: "));
                let part = at.map_or(Ok(vec!["...".into()]), |at| lines(&parts[at]))?;
                all.extend(with_hanging_indent(&label, part));
            }
            Ok(all)
        }
    }
}

/// The positions to show, with `None` where some are left out.
pub(super) fn shown(count: usize, whole: usize) -> impl Iterator<Item = Option<usize>> {
    let (head, tail) = if count <= whole { (count, count) } else { (EDGE, count - EDGE) };
    (0..head).map(Some).chain((head < tail).then_some(None)).chain((tail..count).map(Some))
}

/// Puts `prefix` before the first line, and aligns the others with it.
pub(super) fn with_hanging_indent(prefix: &str, lines: Vec<String>) -> impl Iterator<Item = String> {
    let indent = move |(at, line)| format!("{:1$}{line}", if at == 0 { prefix } else { "" }, prefix.len());
    lines.into_iter().enumerate().map(indent)
}

fn tensor(blob: &Blob) -> Result<Vec<String>> {
    if blob.count() == 0 {
        return Ok(vec!["[]".into()]);
    }
    let whole = if blob.count() <= WHOLE_TENSOR { WHOLE_AXIS } else { 2 * EDGE };
    // A first pass finds which elements are shown, so that they can share one format.
    let mut positions = Vec::new();
    nested_lines(0, blob.shape(), whole, &mut |position| {
        positions.push(position);
        String::new()
    });
    let elements: Vec<_> = positions.iter().map(|&at| Scalar::at(blob, at)).collect::<Result<_>>()?;
    let is_text = blob.dtype() == Some(DType::String);
    let cells = cells(&elements);
    let width = if is_text { 0 } else { cells.iter().map(String::len).fold(0, usize::max) };
    let mut cells = cells.iter().map(|cell| format!("{cell:>width$}"));
    let mut lines = nested_lines(0, blob.shape(), whole, &mut |_| cells.next().unwrap_or_default());
    if elements.len() < blob.count() && !is_text {
        lines.push(summary(blob)?);
    }
    Ok(lines)
}

/// Formats the elements. Floats of ordinary size get the same number of decimals, so that they line up.
pub(super) fn cells(elements: &[Scalar]) -> Vec<String> {
    let floats: Vec<f64> = elements.iter().filter_map(Scalar::float).collect();
    let largest =
        floats.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most));
    if !(0.01..1e9).contains(&largest) {
        return elements.iter().map(Scalar::to_string).collect();
    }
    let needed = |value| Scalar::rounded(value).to_string().split_once('.').map_or(1, |(_, rest)| rest.len());
    let decimals = floats.iter().copied().map(needed).fold(1, usize::max).min(MOST_DECIMALS);
    floats.iter().map(|value| format!("{value:.decimals$}")).collect()
}

/// The bracketed lines of the part of a tensor that starts at the position `first` and has this shape.
fn nested_lines(
    first: usize,
    shape: &[i64],
    whole: usize,
    cell: &mut impl FnMut(usize) -> String,
) -> Vec<String> {
    let Some((&size, inner)) = shape.split_first() else { return vec![cell(first)] };
    let stride = inner.iter().product::<i64>() as usize;
    let part = |at: Option<usize>| {
        at.map_or(vec!["...".into()], |at| nested_lines(first + at * stride, inner, whole, cell))
    };
    let mut lines: Vec<_> = shown(size as usize, whole).flat_map(part).collect();
    if inner.is_empty() {
        lines = vec![lines.join("  ")];
    }
    if let Some(last) = lines.last_mut() {
        last.push(']');
    }
    with_hanging_indent("[", lines).collect()
}

/// Summary statistics, for a tensor that is too large to show whole.
fn summary(blob: &Blob) -> Result<String> {
    let (mut least, mut most, mut sum, mut missing) = (f64::NAN, f64::NAN, 0.0, 0);
    for &value in blob.cast(DType::Float64)?.elements::<f64>()?.iter() {
        (least, most) = (least.min(value), most.max(value));
        if value.is_nan() { missing += 1 } else { sum += value }
    }
    let mean = Scalar::Double(sum / (blob.count() - missing) as f64);
    let is_float = blob.dtype().is_some_and(is_float);
    let [least, most] =
        [least, most].map(|x| if is_float { Scalar::Double(x) } else { Scalar::Integer(x as i128) });
    let missing = if missing == 0 { String::new() } else { format!(", {missing} NaN") };
    Ok(format!("min {least}, mean {mean}, max {most}{missing}"))
}
