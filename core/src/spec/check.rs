//! Checking values against specs, and describing the mismatches.

use smallvec::SmallVec;

use super::{Dim, Spec, Specs, Type};
use crate::error::{Error, Result, error};
use crate::{Blob, DType, Kind};

/// Checks kind, dtype, rank and fixed sizes. These are what the engine would refuse too.
#[inline]
pub(crate) fn value(noun: &str, spec: &Spec, blob: &Blob) -> Result<()> {
    if let (Type::Tensor(dtype, _), Kind::Tensor) = (&spec.ty, blob.kind())
        && (blob.dtype() == Some(*dtype) || spec.takes_any_dtype)
        && has_declared_shape(spec, blob)
    {
        return Ok(());
    }
    match find_mismatch(&spec.ty, blob) {
        Some(problem) => Err(mismatch(noun, spec, &problem)),
        None => Ok(()),
    }
}

/// Whether a tensor has the rank and the fixed sizes that its spec declares, if it declares any.
#[inline]
pub(crate) fn has_declared_shape(spec: &Spec, blob: &Blob) -> bool {
    let fits = |(dim, size): (&Dim, &i64)| !matches!(dim, Dim::Size(fixed) if fixed != size);
    spec.ty
        .dims()
        .is_none_or(|dims| dims.len() == blob.shape().len() && dims.iter().zip(blob.shape()).all(fits))
}

fn mismatch(noun: &str, spec: &Spec, problem: &str) -> Error {
    error!(SpecMismatch, "{noun} \"{}\": {problem}; expected {}", spec.name, spec.ty)
        .with_name(noun, &spec.name)
}

fn find_mismatch(ty: &Type, blob: &Blob) -> Option<String> {
    match (ty, blob.kind()) {
        (Type::Optional(_), Kind::Optional) => None,
        (Type::Optional(inner), _) => find_mismatch(inner, blob),
        (Type::Tensor(..), Kind::Tensor) | (Type::Sparse(..), Kind::Sparse) => {
            dtype_mismatch(ty, blob).or_else(|| shape_mismatch(ty.dims()?, blob.shape()))
        }
        (Type::Sequence(element), Kind::Sequence) => {
            blob.parts().iter().enumerate().find_map(|(at, child)| {
                // The engine does not check the shapes of a sequence's tensors, so neither does this.
                let problem = match (&**element, child.kind()) {
                    (Type::Tensor(..), Kind::Tensor) => dtype_mismatch(element, child),
                    _ => find_mismatch(element, child),
                };
                Some(format!("element {at}: {}", problem?))
            })
        }
        (Type::Map(_, values), Kind::Map) => dtype_mismatch(ty, &blob.parts()[0])
            .map(|problem| format!("keys: {problem}"))
            .or_else(|| Some(format!("values: {}", dtype_mismatch(values, &blob.parts()[1])?))),
        _ => Some(format!("got {blob}")),
    }
}

fn dtype_mismatch(ty: &Type, blob: &Blob) -> Option<String> {
    let (expected, found) = (ty.dtype()?, blob.dtype()?);
    let casts = |dtype| !matches!(dtype, DType::String | DType::Complex64 | DType::Complex128);
    (expected != found).then(|| match (found, expected) {
        // Java's bytes are signed, so a pixel over 127 looks negative, and a cast would refuse it.
        (DType::Int8, DType::Uint8) => {
            "dtype is int8, so make a uint8 tensor of the same bytes (in Java, with Blob.ofBytes)".into()
        }
        _ if casts(found) && casts(expected) => format!("dtype is {found}, so cast it to {expected}"),
        _ => format!("dtype is {found}, not {expected}"),
    })
}

fn shape_mismatch(dims: &[Dim], shape: &[i64]) -> Option<String> {
    // The engine accepts any shape for a declared scalar, so only the stricter check in `symbols` refuses
    // one.
    if dims.len() != shape.len() && !dims.is_empty() {
        return Some(format!("rank is {} (shape {shape:?}), not {}", shape.len(), dims.len()));
    }
    dims.iter().zip(shape).enumerate().find_map(|(axis, (dim, size))| match dim {
        Dim::Size(fixed) if fixed != size => Some(format!("axis {axis} is {size}, not {fixed}")),
        _ => None,
    })
}

/// Checks two things that the engine does not: that each symbol has one size, and that a scalar is one
/// element.
pub(crate) fn symbols<'a>(specs: &Specs, values: impl Iterator<Item = (usize, &'a Blob)>) -> Result<()> {
    let mut values: SmallVec<[_; 8]> = values.collect();
    values.sort_unstable_by_key(|(position, _)| *position);
    let mut bound = std::collections::BTreeMap::new();
    for (position, blob) in values {
        let spec = &specs.list[position];
        let ty = if let Type::Optional(inner) = &spec.ty { inner } else { &spec.ty };
        let Some(dims) = ty.dims().filter(|_| blob.dtype().is_some()) else { continue };
        if dims.is_empty() && blob.count() != 1 {
            return Err(mismatch(specs.noun, spec, &format!("shape is {:?}, not a scalar", blob.shape())));
        }
        for (axis, (dim, size)) in dims.iter().zip(blob.shape()).enumerate() {
            let Dim::Symbol(symbol) = dim else { continue };
            let (owner, first) = *bound.entry(symbol).or_insert((&spec.name, size));
            if first != size {
                let problem =
                    format!("axis {axis} ({symbol}) is {size}, but \"{owner}\" has {symbol} = {first}");
                return Err(mismatch(specs.noun, spec, &problem));
            }
        }
    }
    Ok(())
}

/// Checks that the values whose axis 0 is free have one number of rows, unless their specs name that axis
/// differently. It blames a value that does not have the most common number.
pub(crate) fn row_counts<'a>(specs: &Specs, values: impl Iterator<Item = (usize, &'a Blob)>) -> Result<()> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable_by_key(|(position, _)| *position);
    let row_count = |(position, blob): (usize, &Blob)| {
        let spec = &specs.list[position];
        let dim = spec.ty.dims()?.first().filter(|dim| !matches!(dim, Dim::Size(_)) && !spec.optional)?;
        Some((spec, dim, *blob.shape().first()?))
    };
    let counts: Vec<(&Spec, &Dim, i64)> = values.into_iter().filter_map(row_count).collect();
    let mut frequency = std::collections::HashMap::new();
    counts.iter().for_each(|(_, _, rows)| *frequency.entry(rows).or_insert(0_usize) += 1);
    let usual = counts.iter().min_by_key(|(_, _, rows)| std::cmp::Reverse(frequency[rows]));
    let Some(&(owner, usual_dim, usual)) = usual else { return Ok(()) };
    let is_odd =
        |&&(_, dim, rows): &&(&Spec, &Dim, i64)| rows != usual && [dim, usual_dim].contains(&&Dim::Any);
    let Some((spec, _, rows)) = counts.iter().find(is_odd) else { return Ok(()) };
    let fault = format!("its number of rows (axis 0) is {rows}, but that of \"{}\" is {usual}", owner.name);
    Err(mismatch(specs.noun, spec, &fault))
}

/// Checks that no position is given twice and, with `complete`, that none is missing that must be there.
#[inline]
pub(crate) fn positions(
    specs: &Specs,
    given: impl Iterator<Item = usize> + Clone,
    complete: bool,
) -> Result<()> {
    if given.clone().eq(0..specs.list.len()) {
        return Ok(());
    }
    let mut seen: SmallVec<[bool; 32]> = smallvec::smallvec![false; specs.list.len()];
    for position in given {
        if std::mem::replace(&mut seen[position], true) {
            let (noun, name) = (specs.noun, &specs.list[position].name);
            return Err(error!(SpecMismatch, "{noun} \"{name}\" is named twice").with_name(noun, name));
        }
    }
    let mut missing = specs.list.iter().zip(seen).filter(|(spec, seen)| complete && !seen && !spec.optional);
    let Some((first, _)) = missing.next() else { return Ok(()) };
    let mut others: Vec<String> = missing.map(|(spec, _)| format!("\"{}\"", spec.name)).collect();
    if others.len() > 8 {
        let more = others.split_off(8).len();
        others.push(format!("and {more} more"));
    }
    let also =
        if others.is_empty() { String::new() } else { format!(" (also missing: {})", others.join(", ")) };
    let (noun, name) = (specs.noun, &first.name);
    Err(error!(SpecMismatch, "missing {noun} \"{name}\"; expected {}{also}", first.ty).with_name(noun, name))
}
