//! Blobs as the runtime's values, and back.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ptr;

use crate::options::SessionConfig;
use crate::sync::Mutex;
use ort::sys::{self, ONNXType, OrtSparseFormat, OrtSparseIndicesFormat};

use super::api::{Owned, call, create, default_allocator, fetch, slice};
use super::describe::{raw_dtype, read_dtype, shape_of};
use super::runtime;
use super::settings::Settings;
use crate::blob::Shape;
use crate::error::{Result, bail};
use crate::format::{OnnxCode, onnx};
use crate::{Blob, DType, Kind, Options, Strings, Type, element_count};

pub(super) type Value = Owned<sys::OrtValue>;

/// A value over a plain tensor's own memory, so the blob must outlive it.
#[inline]
pub(super) fn wrap(blob: &Blob, dtype: DType) -> Result<Value> {
    let (memory, shape) = (runtime::get()?.memory.0, blob.shape());
    // SAFETY: the blob's data has this size, dtype and shape.
    unsafe {
        create!(CreateTensorWithDataAsOrtValue(
            memory,
            blob.data().cast(),
            blob.size(),
            shape.as_ptr(),
            shape.len(),
            raw_dtype(dtype)
        ))
    }
}

/// A value for a blob of type `ty`, which must outlive it.
#[inline]
pub(super) fn from_blob(blob: &Blob, ty: &Type) -> Result<Value> {
    match (blob.kind(), blob.dtype()) {
        (Kind::Tensor, Some(DType::String)) => from_strings(blob),
        (Kind::Tensor, Some(dtype)) => wrap(blob, dtype),
        (Kind::Sparse, Some(dtype)) => from_sparse(blob, dtype),
        _ => from_container(blob, ty),
    }
}

fn from_container(blob: &Blob, ty: &Type) -> Result<Value> {
    let ty = if let Type::Optional(inner) = ty { inner } else { ty };
    let element = ty.element().unwrap_or(ty);
    let kind = match (blob.kind(), element) {
        (Kind::Map, _) => ONNXType::ONNX_TYPE_MAP,
        (Kind::Sequence, Type::Tensor(dtype, _)) if blob.count() == 0 => return empty_sequence(*dtype),
        (Kind::Sequence, Type::Tensor(..) | Type::Map(..)) if blob.count() > 0 => {
            ONNXType::ONNX_TYPE_SEQUENCE
        }
        _ => bail!(Unsupported, "ONNX Runtime cannot take {blob} as {ty}"),
    };
    let parts = blob.parts().iter().map(|part| from_blob(part, element)).collect::<Result<Vec<_>>>()?;
    // SAFETY: an array of `Owned` is an array of pointers; the new value copies or shares the parts.
    unsafe { create!(CreateValue(parts.as_ptr().cast(), parts.len(), kind)) }
}

fn from_strings(blob: &Blob) -> Result<Value> {
    let shape = blob.shape();
    // SAFETY: the tensor has an element for each string.
    unsafe {
        let value = create!(CreateTensorAsOrtValue(
            default_allocator(),
            shape.as_ptr(),
            shape.len(),
            raw_dtype(DType::String)
        ))?;
        fill_strings(value.0, &*blob.strings()?).map(|()| value)
    }
}

/// # Safety
/// `value` is a live tensor of empty strings, one for each of `strings`.
pub(super) unsafe fn fill_strings(value: *mut sys::OrtValue, strings: &Strings) -> Result<()> {
    for (at, string) in strings.iter().enumerate().filter(|(_, string)| !string.is_empty()) {
        // SAFETY: the caller's promise, and the buffer has the length that was asked for.
        unsafe {
            let buffer = fetch!(GetResizedStringTensorElementBuffer(value, at, string.len()))?;
            buffer.cast::<u8>().copy_from_nonoverlapping(string.as_ptr(), string.len());
        }
    }
    Ok(())
}

fn from_sparse(blob: &Blob, dtype: DType) -> Result<Value> {
    let (memory, shape, parts) = (runtime::get()?.memory.0, blob.shape(), blob.parts());
    // Check the indices again: they may have changed since the blob was made, and the runtime does not check.
    Blob::from_parts(Kind::Sparse, shape, parts.to_vec())?;
    let (values, stored) = (parts[0].data().cast(), parts[0].shape().as_ptr());
    // SAFETY: the parts were just checked against each other and against the shape.
    unsafe {
        let value = create!(CreateSparseTensorWithValuesAsOrtValue(
            memory,
            values,
            shape.as_ptr(),
            shape.len(),
            stored,
            1,
            raw_dtype(dtype)
        ))?;
        let (inner, count) = (parts[1].data().cast(), parts[1].count());
        match parts.get(2) {
            // The runtime wants no row starts when there are no values.
            Some(starts) => call!(UseCsrIndices(
                value.0,
                inner,
                count,
                starts.data().cast(),
                if count == 0 { 0 } else { starts.count() }
            )),
            None => call!(UseCooIndices(value.0, inner, count)),
        }?;
        Ok(value)
    }
}

/// The runtime's API cannot make an empty sequence, so this runs a one-operator model that returns one.
fn empty_sequence(dtype: DType) -> Result<Value> {
    static SESSIONS: Mutex<BTreeMap<i32, Owned<sys::OrtSession>>> = Mutex::new(BTreeMap::new());
    let (_no_fork, mut sessions) = (crate::sys::postpone_forks()?, SESSIONS.lock());
    if let Entry::Vacant(place) = sessions.entry(dtype as i32) {
        let runtime = runtime::get()?;
        let config = SessionConfig::parse(Options::default().with("threads", 1)?.with("log_level", "off")?);
        let code = OnnxCode { model: onnx::empty_sequence_model(dtype).into(), ..OnnxCode::default() };
        place.insert(Settings::new(runtime, &config, &[])?.load(runtime, &code)?);
    }
    // SAFETY: the model has no input and one output of this name.
    unsafe {
        create!(Run(sessions[&(dtype as i32)].0, ptr::null(), ptr::null(), ptr::null(), 0, &c"y".as_ptr(), 1))
    }
}

/// A blob for a result of type `ty`. A tensor keeps the value's memory rather than copying it.
#[inline]
pub(super) fn into_blob(value: Value, ty: &Type) -> Result<Blob> {
    // SAFETY: the value is live, and the runtime has checked that it is of the declared kind.
    unsafe {
        if value.0.is_null() || matches!(ty, Type::Optional(_)) && fetch!(HasValue(value.0))? == 0 {
            return Ok(Blob::absent());
        }
        let part = |at: usize, ty| into_blob(create!(GetValue(value.0, at as i32, default_allocator()))?, ty);
        match ty {
            Type::Optional(inner) => into_blob(value, inner),
            Type::Sequence(element) => Blob::sequence(
                (0..fetch!(GetValueCount(value.0))?).map(|at| part(at, element)).collect::<Result<_>>()?,
            ),
            Type::Map(_, values) => Blob::map_of_distinct(part(0, values)?, part(1, values)?),
            // A declared sparse output may come dense, and the other way round.
            _ if fetch!(IsTensor(value.0))? == 0 => into_sparse(&value),
            _ => into_tensor(value),
        }
    }
}

#[inline]
fn into_tensor(value: Value) -> Result<Blob> {
    // SAFETY: the value is a live tensor, and owns the data for as long as the blob owns the value.
    unsafe {
        let (mut sizes, mut rank) = (ptr::null(), 0);
        let dtype = read_dtype(|out| {
            call!(GetTensorElementTypeAndShapeDataReference(value.0, out, &mut sizes, &mut rank))
        })?;
        let shape = Shape::from_slice(slice(sizes, rank));
        let count = element_count(&shape)?;
        if dtype != DType::String {
            let start = fetch!(GetTensorMutableData(value.0))?;
            return Blob::adopt(dtype, &shape, start.cast(), dtype.size_of(count)?, Box::new(value));
        }
        let (mut bytes, mut ends) = (vec![0_u8; fetch!(GetStringTensorDataLength(value.0))?], vec![0; count]);
        if count > 0 {
            call!(GetStringTensorContent(
                value.0,
                bytes.as_mut_ptr().cast(),
                bytes.len(),
                ends.as_mut_ptr(),
                count
            ))?;
            // The runtime gives each string's start, which is the end of the one before.
            ends.remove(0);
            ends.push(bytes.len());
        }
        Blob::from_strings(&shape, Strings::from_ends(bytes, ends))
    }
}

fn into_sparse(value: &Value) -> Result<Blob> {
    // SAFETY: the value is a live sparse tensor, and each part is copied at the length that it reports.
    unsafe {
        let (_, shape) = shape_of(create!(GetTensorTypeAndShape(value.0))?.0)?;
        let (dtype, stored) = shape_of(create!(GetSparseTensorValuesTypeAndShape(value.0))?.0)?;
        let count = element_count(&stored)?;
        let bytes = slice(fetch!(GetSparseTensorValues(value.0))?.cast::<u8>(), dtype.size_of(count)?);
        let values = Blob::from_bytes(dtype, &[count as i64], bytes)?;
        let indices = |format| {
            let mut count = 0;
            let start = fetch!(GetSparseTensorIndices(value.0, format, &mut count))?;
            Blob::from_slice(&[count as i64], slice(start.cast::<i64>(), count))
        };
        match fetch!(GetSparseTensorFormat(value.0))? {
            _ if count == 0 => Blob::sparse_coo(&shape, values, Blob::zeros(DType::Int64, &[0])?),
            OrtSparseFormat::ORT_SPARSE_COO => {
                let flat = indices(OrtSparseIndicesFormat::ORT_SPARSE_COO_INDICES)?;
                let indices = if flat.count() == count { flat } else { flat.reshape(&[count as i64, -1])? };
                Blob::sparse_coo(&shape, values, indices)
            }
            OrtSparseFormat::ORT_SPARSE_CSRC => {
                let columns = indices(OrtSparseIndicesFormat::ORT_SPARSE_CSR_INNER_INDICES)?;
                Blob::sparse_csr(
                    &shape,
                    values,
                    columns,
                    indices(OrtSparseIndicesFormat::ORT_SPARSE_CSR_OUTER_INDICES)?,
                )
            }
            _ => bail!(Unsupported, "the output is block-sparse; Ferrule reads COO and CSR"),
        }
    }
}
