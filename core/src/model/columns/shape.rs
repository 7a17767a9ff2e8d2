//! The shape of the tensor that some columns make, and the place of each column's values in a row of it.

use smallvec::SmallVec;

use super::Source;
use crate::Dim;
use crate::blob::Shape;
use crate::error::{Result, bail, error};
use crate::table::Value;

/// The length of a cell's lists at each level. It is empty for a plain value.
pub(super) type Nesting = SmallVec<[usize; 2]>;

pub(super) struct Plan {
    pub shape: Shape,
    /// How many elements a row has.
    pub width: usize,
    /// For each column, the nesting of its first value, which every other must have too.
    pub nestings: Vec<Nesting>,
}

fn size_of(dim: &Dim) -> Option<usize> {
    if let Dim::Size(size) = dim { Some(*size as usize) } else { None }
}

/// How many elements each row of an input has, if its dims say.
pub(super) fn width(dims: &[Dim]) -> Option<usize> {
    dims.iter().skip(1).try_fold(1_usize, |width, dim| width.checked_mul(size_of(dim)?))
}

/// The shape of an input that has no rows.
pub(super) fn without_rows(dims: Option<&[Dim]>) -> Shape {
    let others = dims.unwrap_or_default().iter().skip(1);
    [0].into_iter().chain(others.map(|dim| size_of(dim).unwrap_or(1) as i64)).collect()
}

impl Plan {
    pub fn new(sources: &[Source<'_>], dims: Option<&[Dim]>, rows: usize) -> Result<Self> {
        let mut nestings: Vec<Nesting> = sources.iter().map(|source| nesting_of(source, rows)).collect();
        if let [only] = sources
            && only.column.first_value().is_none()
            && let Some(width @ 2..) = dims.and_then(width)
        {
            // Only the spec can tell how long the lists would be.
            nestings[0] = [width].into_iter().collect();
        }
        if rows == 0 {
            return Ok(Self { shape: without_rows(dims), width: 0, nestings });
        }
        let count =
            |nesting: &Nesting| nesting.iter().fold(1_usize, |count, &size| count.saturating_mul(size));
        let width = nestings.iter().map(count).fold(0, usize::saturating_add);
        let joined = [width];
        let row: &[usize] = if let [only] = &nestings[..] { only } else { &joined };
        let with_rows = |row: Shape| [rows as i64].into_iter().chain(row).collect();
        let Some(dims) = dims else {
            return Ok(Self {
                shape: with_rows(row.iter().map(|&size| size as i64).collect()),
                width,
                nestings,
            });
        };
        // A model that has no batch axis takes a table of one row.
        let batched = dims.get(1..).and_then(|dims| fit(row, dims)).map(with_rows);
        if let Some(shape) =
            batched.or_else(|| fit(row, dims).filter(|_| rows == 1 && dims.len() == row.len()))
        {
            return Ok(Self { shape, width, nestings });
        }
        let expected = dims.iter().map(Dim::to_string).collect::<Vec<_>>().join(", ");
        let error =
            error!(SpecMismatch, "a row of shape {row:?} does not fit an input of shape [{expected}]");
        Err(match sources {
            [only] => only.blame(only.column.first_value().map_or(0, |(row, _)| row), error),
            _ => error.context(format_args!("the table's {} columns, taken in order", sources.len())),
        })
    }
}

/// The nesting of the first cell that holds a plain value. A list of only nulls may hide further levels.
fn nesting_of(source: &Source<'_>, rows: usize) -> Nesting {
    let mut deepest = Nesting::new();
    for row in 0..if source.column.has_lists() { rows } else { 0 } {
        let (mut nesting, mut value) = (Nesting::new(), source.column.value(row));
        while let Value::List(list) = value {
            nesting.push(list.len());
            let mut items = (0..list.len()).map(|index| list.item(index));
            value = items.find(|item| !item.is_null()).unwrap_or(Value::Null);
        }
        if !value.is_null() {
            return nesting;
        }
        if nesting.len() > deepest.len() {
            deepest = nesting;
        }
    }
    deepest
}

/// The sizes that `dims` take for a row of this nesting. Nested lists must have the shape, apart from leading
/// axes of size 1. A flat row is reshaped, if there is only one way to do so.
fn fit(row: &[usize], dims: &[Dim]) -> Option<Shape> {
    let sizes: SmallVec<[usize; 4]> = if row.len() > 1 {
        std::iter::repeat_n(1, dims.len().checked_sub(row.len())?).chain(row.iter().copied()).collect()
    } else {
        let count = row.first().copied().unwrap_or(1);
        let fixed = dims.iter().filter_map(size_of).try_fold(1_usize, usize::checked_mul)?;
        let free = count.checked_div(fixed)?;
        let sizes: SmallVec<[usize; 4]> = dims.iter().map(|dim| size_of(dim).unwrap_or(free)).collect();
        Some(sizes).filter(|sizes| sizes.iter().copied().try_fold(1, usize::checked_mul) == Some(count))?
    };
    let fits = dims.iter().zip(&sizes).all(|(dim, &size)| size_of(dim).is_none_or(|fixed| fixed == size));
    fits.then(|| sizes.iter().map(|&size| size as i64).collect())
}

/// Calls `visit` with each plain value in a cell of this nesting, in order. A null list stands for nulls.
#[inline]
pub(super) fn flatten<'a>(
    value: Value<'a>,
    nesting: &[usize],
    visit: &mut impl FnMut(Value<'a>) -> Result<()>,
) -> Result<()> {
    match (value, nesting) {
        (_, []) => visit(value),
        (Value::List(list), [size, inner @ ..]) if list.len() == *size => {
            (0..*size).try_for_each(|index| flatten(list.item(index), inner, visit))
        }
        (_, [size, inner @ ..]) if value.is_null() => {
            (0..*size).try_for_each(|_| flatten(value, inner, visit))
        }
        (_, [size, ..]) => bail!(SpecMismatch, "it is {value}, but others in the column are lists of {size}"),
    }
}
