//! Reads NumPy's `.npy` and `.npz` files.

use std::io::{Cursor, Read};

use ferrule_core::{Blob, DType, Result, element_count};
use ndarray::ArrayViewD;
use npyz::{Endianness, NpyFile, NpyHeader, Order, TypeChar};

use crate::error::{bail, caused_by, error};

/// The most that the arrays of one `.npz` file may expand to.
const MAX_EXPANDED: u64 = 16 << 30;

pub fn archive(bytes: &[u8]) -> Result<Vec<(String, Blob)>> {
    let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).map_err(caused_by)?;
    if zip.decompressed_size().is_some_and(|size| size > MAX_EXPANDED.into()) {
        bail!("it expands to more than the limit of {} GiB", MAX_EXPANDED >> 30);
    }
    let count = zip.len();
    let member = |position| {
        let mut file = zip.by_index(position).map_err(caused_by)?;
        let (name, size) = (file.name().map_err(caused_by)?.to_string(), file.size());
        let mut contents = Vec::new();
        // Reading one byte past the stated size reaches the end, where the checksum is compared.
        let blob = (&mut file).take(size + 1).read_to_end(&mut contents).map_err(caused_by);
        let blob = blob.and_then(|_| array(&contents)).map_err(|error| error.context(&name))?;
        Ok((name.strip_suffix(".npy").unwrap_or(&name).to_string(), blob))
    };
    (0..count).map(member).collect()
}

pub fn array(mut bytes: &[u8]) -> Result<Blob> {
    let header =
        NpyHeader::from_reader(&mut bytes).map_err(|cause| error!("invalid .npy header: {cause}"))?;
    let npyz::DType::Plain(element) = header.dtype() else {
        bail!("it holds records; save each field as an array of its own");
    };
    if header.uses_pickled_array() {
        bail!("it holds pickled objects, which are never loaded; save strings with `array.astype(str)`");
    }
    let shape: Vec<i64> = header.shape().iter().map(|&size| size as i64).collect();
    let width = element.num_bytes().unwrap_or_default();
    let needed = element_count(&shape)? as u128 * width as u128;
    if needed != bytes.len() as u128 {
        bail!("shape {shape:?} takes {needed} bytes, but it has {}; it is cut off or damaged", bytes.len());
    }

    let mut bytes =
        if header.order() == Order::Fortran { row_major(bytes, &shape, width)? } else { bytes.to_vec() };
    let family = match element.type_char() {
        TypeChar::Bool => return Blob::from_bytes(DType::Bool, &shape, &bytes),
        TypeChar::UnicodeStr => return strings::<String>(header, &bytes)?.reshape(&shape),
        TypeChar::ByteStr => return strings::<Vec<u8>>(header, &bytes)?.reshape(&shape),
        TypeChar::Int => "int",
        TypeChar::Uint => "uint",
        TypeChar::Float if width <= 8 => "float",
        _ => bail!("its dtype {element} is none that models take; save it as float32 and use --cast"),
    };
    if element.endianness() != Endianness::of_machine() {
        bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
    }
    Blob::from_bytes(DType::from_name(&format!("{family}{}", 8 * width))?, &shape, &bytes)
}

fn strings<T: npyz::Deserialize + AsRef<[u8]>>(header: NpyHeader, bytes: &[u8]) -> Result<Blob> {
    if bytes.is_empty() {
        return Blob::zeros(DType::String, &[header.len() as i64]);
    }
    Blob::from_texts(NpyFile::with_header(header, bytes).into_vec::<T>().map_err(caused_by)?)
}

/// Reorders column-major (Fortran) elements as row-major. They are read as a row-major array of the reversed
/// shape, with the `width` bytes of each element as an extra last axis.
fn row_major(bytes: &[u8], shape: &[i64], width: usize) -> Result<Vec<u8>> {
    let stored: Vec<usize> = shape.iter().rev().map(|&size| size as usize).chain([width]).collect();
    let axes: Vec<usize> = (0..shape.len()).rev().chain([shape.len()]).collect();
    Ok(ArrayViewD::from_shape(stored, bytes)
        .map_err(caused_by)?
        .permuted_axes(axes)
        .iter()
        .copied()
        .collect())
}
