//! Comparing types with types, and values with values.

use super::{Dim, Type};
use crate::error::Result;
use crate::{Blob, DType, Kind};

/// Whether every value of type `narrow` is also of type `wide`.
pub(crate) fn covers(wide: &Type, narrow: &Type) -> bool {
    let dims_cover = match (wide.dims(), narrow.dims()) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some(wide), Some(narrow)) => {
            wide.len() == narrow.len()
                && wide.iter().zip(narrow).all(|(w, n)| !matches!(w, Dim::Size(_)) || w == n)
        }
    };
    let elements_cover =
        wide.element().zip(narrow.element()).is_none_or(|(wide, narrow)| covers(wide, narrow));
    wide.kind() == narrow.kind() && wide.dtype() == narrow.dtype() && dims_cover && elements_cover
}

/// Says how `found` differs from `expected`. A float may be off by `tolerance * (1 + |expected|)`; all else
/// must be equal.
pub(crate) fn difference(expected: &Blob, found: &Blob, tolerance: f64) -> Result<Option<String>> {
    let outline = |blob: &Blob| (blob.kind(), blob.dtype(), blob.shape().to_vec(), blob.parts().len());
    if outline(expected) != outline(found) {
        return Ok(Some(format!("got {found}, not {expected}")));
    }
    if expected.kind() != Kind::Tensor {
        for (position, (expected, found)) in expected.parts().iter().zip(found.parts()).enumerate() {
            if let Some(difference) = difference(expected, found, tolerance)? {
                return Ok(Some(format!("part {position}: {difference}")));
            }
        }
        return Ok(None);
    }
    if expected.same_elements(found)? {
        return Ok(None);
    }
    let is_float = expected.dtype().is_some_and(|dtype| dtype.name().contains("float"));
    if !is_float {
        return Ok(Some(format!("the elements of {found} differ")));
    }
    let (expected, found) = (expected.cast(DType::Float64)?, found.cast(DType::Float64)?);
    let (expected, found) = (expected.elements::<f64>()?, found.elements::<f64>()?);
    let close = |e: f64, f: f64| {
        e == f || e.is_nan() && f.is_nan() || e.is_finite() && (e - f).abs() <= tolerance * (1.0 + e.abs())
    };
    let first = expected.iter().zip(found.iter()).position(|(&e, &f)| !close(e, f));
    Ok(first.map(|at| format!("element {at} is {}, not {}", found[at], expected[at])))
}
