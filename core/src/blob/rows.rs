//! Joining blobs along axis 0, and splitting them again.

use std::ops::Range;

use super::{Blob, Kind, Shape, Strings, Value};
use crate::DType;
use crate::error::{Result, bail};

/// The size of a tensor's axis 0, or the length of a sequence.
pub(crate) fn count(blob: &Blob) -> Option<usize> {
    match blob.kind() {
        Kind::Tensor => blob.shape().first().map(|&rows| rows as usize),
        Kind::Sequence => Some(blob.count()),
        _ => None,
    }
}

/// Joins one or more tensors that agree in dtype and in every axis but the first.
pub(crate) fn join(parts: &[&Blob]) -> Result<Blob> {
    let dtype = parts[0].tensor()?.dtype;
    let mut shape = Shape::from_slice(parts[0].shape());
    let agrees = |part: &&Blob| part.dtype() == Some(dtype) && part.shape().get(1..) == shape.get(1..);
    if shape.is_empty() || dtype.is_packed() || !parts.iter().all(agrees) {
        bail!(Unsupported, "cannot join tensors such as {} along axis 0", parts[0]);
    }
    shape[0] = parts.iter().map(|part| part.shape()[0]).sum();
    if dtype == DType::String {
        let parts = parts.iter().map(|part| part.strings()).collect::<Result<Vec<_>>>()?;
        return Blob::from_strings(&shape, parts.iter().flat_map(|part| part.iter()).collect());
    }
    let fill = |mut target: *mut u8, _| {
        for part in parts {
            let bytes = part.bytes()?;
            // SAFETY: the parts agree, so their sizes add up to the size of the target.
            unsafe {
                target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                target = target.add(bytes.len());
            }
        }
        Ok(())
    };
    // SAFETY: `fill` writes the parts end to end, and they cover the target.
    unsafe { Blob::filled(dtype, &shape, fill) }
}

/// Copies some rows, which must lie within [`count`]. Sharing the memory would let one caller of a batch reach
/// another's rows.
pub(crate) fn slice(blob: &Blob, rows: Range<usize>) -> Result<Blob> {
    let mut part = if let Value::ClassMaps(maps) = &blob.value
        && let Some(scores) = maps.scores()
    {
        Blob::class_maps(maps.keys.clone(), slice(scores, rows)?)
    } else if blob.kind() == Kind::Sequence {
        Blob::sequence(blob.parts()[rows].to_vec())?
    } else {
        let tensor = blob.tensor()?;
        let per_row = tensor.count / (tensor.shape[0] as usize).max(1);
        let mut shape = tensor.shape.clone();
        shape[0] = rows.len() as i64;
        let elements = rows.start * per_row..rows.end * per_row;
        match tensor.dtype {
            DType::String => {
                let strings = blob.strings()?;
                Blob::from_strings(
                    &shape,
                    elements.filter_map(|index| strings.get(index)).collect::<Strings>(),
                )?
            }
            dtype if dtype.is_packed() => bail!(Unsupported, "cannot split {blob} along axis 0"),
            dtype => {
                let bytes = dtype.size_of(elements.start)?..dtype.size_of(elements.end)?;
                Blob::from_bytes(dtype, &shape, &blob.bytes()?[bytes])?
            }
        }
    };
    part.generation = blob.generation;
    Ok(part)
}
