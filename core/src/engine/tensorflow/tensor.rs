//! Converts blobs to TensorFlow's tensors and back.
//!
//! Both directions copy, because a variable or a table may keep an input after the run, and an output may
//! share memory with a weight.

use std::ffi::c_int;

use super::api::{Api, Owned, Raw, Text};
use crate::arena::Block;
use crate::blob::ReadGuard;
use crate::error::{Result, bail, error};
use crate::{Blob, DType};

/// `TF_DataType` numbers.
const DTYPES: &[(c_int, DType)] = &[
    (1, DType::Float32),
    (2, DType::Float64),
    (3, DType::Int32),
    (4, DType::Uint8),
    (5, DType::Int16),
    (6, DType::Int8),
    (7, DType::String),
    (8, DType::Complex64),
    (9, DType::Int64),
    (10, DType::Bool),
    (14, DType::Bfloat16),
    (17, DType::Uint16),
    (18, DType::Complex128),
    (19, DType::Float16),
    (22, DType::Uint32),
    (23, DType::Uint64),
    (24, DType::Float8E5m2),
    (25, DType::Float8E4m3fn),
    (26, DType::Float8E4m3fnuz),
    (28, DType::Float8E5m2fnuz),
];

pub(super) fn dtype_of(code: c_int) -> Result<DType> {
    // A TensorFlow 1 variable has a reference dtype, whose number is that of the plain dtype plus 100.
    let known = DTYPES.iter().find(|row| row.0 == code % 100).map(|row| row.1);
    known.ok_or_else(|| {
        error!(Unsupported, "TensorFlow's dtype {code} (a resource, variant or quantised type) has no match")
    })
}

/// The memory of an input, which TensorFlow releases from any thread when it is done with it.
struct InputMemory {
    api: &'static Api,
    block: Block,
    /// How many initialised strings the block holds.
    texts: usize,
}

unsafe extern "C" fn release(_: *mut u8, _: usize, memory: Raw) {
    // SAFETY: `memory` is the box that `to_tensor` gave up, and TensorFlow calls this once.
    unsafe {
        let memory = Box::from_raw(memory.cast::<InputMemory>());
        (0..memory.texts)
            .for_each(|at| (memory.api.text_free)(memory.block.start().cast::<Text>().as_ptr().add(at)));
    }
}

pub(super) fn to_tensor(api: &'static Api, blob: &ReadGuard) -> Result<Owned> {
    let Some(&(code, dtype)) = DTYPES.iter().find(|row| Some(row.1) == blob.dtype()) else {
        bail!(Unsupported, "TensorFlow does not take {}", **blob);
    };
    let strings = (dtype == DType::String).then(|| blob.strings()).transpose()?;
    let texts = strings.as_ref().map_or(0, |strings| strings.len());
    let bytes = blob.plain_bytes();
    let size = bytes.len() + texts * size_of::<Text>();
    let block = Block::new(size)?;
    let (start, shape) = (block.start().as_ptr(), blob.shape());
    // SAFETY: the block has room for the bytes or for the strings, and belongs to the tensor from here on.
    let tensor = unsafe {
        start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        for (at, string) in strings.iter().flat_map(|strings| strings.iter()).enumerate() {
            let text = start.cast::<Text>().add(at);
            (api.text_init)(text);
            (api.text_copy)(text, string.as_ptr(), string.len());
        }
        let memory = Box::into_raw(Box::new(InputMemory { api, block, texts })).cast();
        let raw = (api.new_tensor)(code, shape.as_ptr(), shape.len() as c_int, start, size, release, memory);
        Owned::new(raw, api.delete_tensor)
    };
    if tensor.raw.is_null() {
        bail!(Engine, "TensorFlow refused a tensor of {}", **blob);
    }
    Ok(tensor)
}

/// # Safety
/// `tensor` is a `TF_Tensor`, or null.
pub(super) unsafe fn to_blob(api: &Api, tensor: &Owned) -> Result<Blob> {
    if tensor.raw.is_null() {
        bail!(Engine, "TensorFlow gave no value for an output");
    }
    // SAFETY: the tensor is live, and its data has the size that it states. That of strings is `TF_TString`s.
    unsafe {
        let dtype = dtype_of((api.tensor_type)(tensor.raw))?;
        let shape: Vec<i64> =
            (0..(api.tensor_rank)(tensor.raw)).map(|axis| (api.tensor_dim)(tensor.raw, axis)).collect();
        let count = crate::element_count(&shape)?;
        let slice = |start: *const u8, size| {
            if size == 0 { &[][..] } else { std::slice::from_raw_parts(start, size) }
        };
        if count == 0 {
            return Blob::zeros(dtype, &shape);
        }
        let start = (api.tensor_data)(tensor.raw);
        if dtype != DType::String {
            return Blob::from_bytes(dtype, &shape, slice(start, (api.tensor_size)(tensor.raw)));
        }
        let texts = (0..count).map(|at| start.cast::<Text>().add(at));
        Blob::from_strings(
            &shape,
            texts.map(|text| slice((api.text_data)(text), (api.text_size)(text))).collect(),
        )
    }
}
