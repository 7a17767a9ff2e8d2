//! Writes NumPy's `.npy` and `.npz` files.

use std::io::{Seek, Write};

use ferrule_core::{Blob, DType, Kind, Result};
use npyz::{WriteOptions, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::scalar::{is_float, widened};
use crate::error::{bail, caused_by};

pub fn archive(values: &[(String, Blob)], out: impl Write + Seek) -> Result<()> {
    let mut arrays = Vec::new();
    for (name, blob) in values {
        flatten(name.clone(), blob, &mut arrays)?;
    }
    let mut zip = ZipWriter::new(out);
    // As `numpy.savez` writes them.
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, blob) in arrays {
        zip.start_file(format!("{name}.npy"), stored).map_err(caused_by)?;
        array(&blob, &mut zip).map_err(|error| error.context(format_args!("output \"{name}\"")))?;
    }
    zip.finish().map(drop).map_err(caused_by)
}

/// NumPy has only tensors, so the parts of another value get names under its own.
fn flatten(name: String, blob: &Blob, arrays: &mut Vec<(String, Blob)>) -> Result<()> {
    let table = (blob.kind() == Kind::Sequence && blob.count() > 0).then(|| blob.table().ok()).flatten();
    match (blob.kind(), table, blob.parts()) {
        (Kind::Tensor, ..) => arrays.push((name, blob.clone())),
        (_, Some((keys, values)), _) => {
            arrays.extend([(format!("{name}.keys"), keys), (format!("{name}.values"), values)]);
        }
        (Kind::Map, _, [keys, values]) => {
            arrays
                .extend([(format!("{name}.keys"), keys.clone()), (format!("{name}.values"), values.clone())]);
        }
        (Kind::Sparse, ..) => bail!("output \"{name}\" is sparse, which .npz cannot hold; save it as .json"),
        (.., parts) => {
            for (at, part) in parts.iter().enumerate() {
                flatten(format!("{name}.{at}"), part, arrays)?;
            }
        }
    }
    Ok(())
}

pub fn array(blob: &Blob, mut out: impl Write) -> Result<()> {
    let (Kind::Tensor, Some(dtype)) = (blob.kind(), blob.dtype()) else {
        bail!("a .npy file holds one tensor, not {blob}; save it as .npz or .json");
    };
    let (descriptor, elements) = if dtype == DType::String { strings(blob)? } else { numbers(blob, dtype)? };
    let shape: Vec<u64> = blob.shape().iter().map(|&size| size as u64).collect();
    let descriptor = npyz::DType::new_scalar(descriptor.parse().map_err(caused_by)?);
    let header = WriteOptions::new_header_only().dtype(descriptor).shape(&shape).writer(&mut out);
    header
        .write_header_only()
        .and_then(|out| out.write_all(&elements.bytes().map_err(std::io::Error::other)?))
        .map_err(caused_by)
}

const ORDER: char = if cfg!(target_endian = "little") { '<' } else { '>' };

fn numbers(blob: &Blob, dtype: DType) -> Result<(String, Blob)> {
    let stored = if dtype == DType::Float16 { dtype } else { widened(dtype) };
    // NumPy's letters are the first of "bool", "int", "uint" and "complex".
    let letter = if is_float(stored) { "f" } else { &stored.name()[..1] };
    let elements = if stored == dtype { blob.clone() } else { blob.cast(stored)? };
    Ok((format!("{ORDER}{letter}{}", stored.bits() / 8), elements))
}

/// Text becomes NumPy's `str`, and anything else its `bytes`. Both are padded with NULs to one width.
fn strings(blob: &Blob) -> Result<(String, Blob)> {
    let strings = blob.strings()?;
    if let Some(at) = strings.iter().position(|item| item.ends_with(b"\0")) {
        bail!("string {at} ends in NUL, which NumPy would drop; save it as .json");
    }
    let utf32 = |item| {
        str::from_utf8(item).map(|text| text.chars().flat_map(|c| u32::from(c).to_ne_bytes()).collect())
    };
    let (letter, unit, items): (_, _, Vec<Vec<u8>>) = match strings.iter().map(utf32).collect() {
        Ok(items) => ('U', 4, items),
        Err(_) => ('S', 1, strings.iter().map(<[u8]>::to_vec).collect()),
    };
    let width = items.iter().map(Vec::len).fold(unit, usize::max);
    let padded = Blob::zeros(DType::Uint8, &[items.len() as i64, width as i64])?;
    for (cell, item) in padded.elements_mut::<u8>()?.chunks_exact_mut(width).zip(items) {
        cell[..item.len()].copy_from_slice(&item);
    }
    Ok((format!("{ORDER}{letter}{}", width / unit), padded))
}
