//! Exchange with other libraries through DLPack 1.x.

use std::ffi::c_void;

use ferrule_core::{Blob, DType, Error, Result, Status, element_count};

use crate::handles::{create, get};
use crate::{args, ferrule_blob, ferrule_error, ferrule_status, guard};

/// DLPack's struct of this name, with the fields of its nested structs written inline.
#[repr(C)]
pub struct DLManagedTensorVersioned {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    data: *mut u8,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

const CPU: i32 = 1;
/// Pinned host memory of CUDA and of ROCm.
const PINNED: [i32; 2] = [3, 11];
const READ_ONLY: u64 = 1;
const PADDED: u64 = 4;

fn type_code(dtype: DType) -> Option<u8> {
    use DType::*;
    Some(match dtype {
        Int2 | Int4 | Int8 | Int16 | Int32 | Int64 => 0,
        Uint2 | Uint4 | Uint8 | Uint16 | Uint32 | Uint64 => 1,
        Float16 | Float32 | Float64 => 2,
        Bfloat16 => 4,
        Complex64 | Complex128 => 5,
        Bool => 6,
        Float8E4m3fn => 10,
        Float8E4m3fnuz => 11,
        Float8E5m2 => 12,
        Float8E5m2fnuz => 13,
        Float8E8m0fnu => 14,
        Float4E2m1fn => 17,
        _ => return None,
    })
}

fn unsupported(message: String) -> Error {
    Error::new(Status::Unsupported, message)
}

fn compact_strides(shape: &[i64]) -> Vec<i64> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// Another library's tensor, deleted when this is dropped.
struct Imported(*mut DLManagedTensorVersioned);

// SAFETY: DLPack lets a consumer call the deleter from any thread.
unsafe impl Send for Imported {}
// SAFETY: a shared reference gives no access to the tensor; only `drop` uses the pointer after the import.
unsafe impl Sync for Imported {}

impl Drop for Imported {
    fn drop(&mut self) {
        // SAFETY: the pointer is null, or an aligned tensor that stays valid until its deleter is called. Every
        // major version of DLPack keeps `deleter` at this offset.
        if let Some(deleter) = unsafe { self.0.as_ref() }.and_then(|tensor| tensor.deleter) {
            // SAFETY: this is the tensor's only owner, so the deleter runs once and nothing uses it afterwards.
            unsafe { deleter(self.0) };
        }
    }
}

/// # Safety
/// `owner` holds null, or a tensor whose fields describe valid memory as DLPack specifies.
unsafe fn import(owner: Imported) -> Result<Blob> {
    // SAFETY: the tensor lives until `owner` is dropped, and is not read after `owner` moves into the blob.
    let tensor = unsafe { &args::slice(owner.0, 1, "tensor")?[0] };
    if tensor.version[0] != 1 {
        return Err(unsupported(format!(
            "the tensor has DLPack version {}; Ferrule reads 1",
            tensor.version[0]
        )));
    }
    if tensor.device[0] != CPU && !PINNED.contains(&tensor.device[0]) {
        return Err(unsupported(format!(
            "the tensor is on DLPack device type {}; move it to the CPU",
            tensor.device[0]
        )));
    }
    let (code, bits, lanes) = (tensor.code, tensor.bits, tensor.lanes);
    let is_plain = lanes == 1 && (bits >= 8 || tensor.flags & PADDED == 0);
    let matches =
        |dtype: &DType| is_plain && type_code(*dtype) == Some(code) && dtype.bits() == usize::from(bits);
    let dtype = DType::ALL.iter().copied().find(matches);
    let dtype = dtype.ok_or_else(|| {
        unsupported(format!("no dtype has DLPack code {code}, {bits} bits and {lanes} lanes"))
    })?;
    // SAFETY: DLPack's `shape` has `rank` entries. A negative rank casts to a huge one, which is refused.
    let shape = unsafe { args::shape(tensor.shape, tensor.rank as usize) }?;
    let size = dtype.size_of(element_count(shape)?)?;
    let start = tensor.data.wrapping_add(tensor.byte_offset as usize);
    if tensor.data.is_null() && size != 0 {
        return Err(args::bad("the tensor's data is null"));
    }
    let compact = compact_strides(shape);
    let strides = if tensor.strides.is_null() {
        &compact
    } else {
        // SAFETY: DLPack's `strides`, when it is not null, has one entry for each axis.
        unsafe { args::slice(tensor.strides, shape.len(), "strides") }?
    };
    let in_order = (0..shape.len()).all(|axis| shape[axis] == 1 || strides[axis] == compact[axis]);
    if size != 0 && !(in_order && start.addr().is_multiple_of((dtype.bits() / 8).clamp(1, 8))) {
        // SAFETY: the producer promises that every element that the shape and strides reach is readable. They
        // are copied before `owner` is dropped.
        return unsafe { Blob::from_strided(dtype, shape, strides, start) };
    }
    let read_only = tensor.flags & READ_ONLY != 0;
    // SAFETY: the elements are contiguous, so `size` bytes from `start` stay valid while the blob keeps `owner`.
    let blob = unsafe { Blob::adopt(dtype, shape, start, size, Box::new(owner)) }?;
    crate::blob::with_flags(blob, read_only.into())
}

/// A tensor that Ferrule exported, with the owners of all that it points to.
#[repr(C)]
struct Exported {
    tensor: DLManagedTensorVersioned,
    blob: Blob,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

unsafe extern "C" fn delete_exported(tensor: *mut DLManagedTensorVersioned) {
    if !tensor.is_null() {
        // SAFETY: `export` made this pointer from a `Box<Exported>`, whose first field under `repr(C)` is the
        // tensor. DLPack requires the consumer to call the deleter only once.
        drop(unsafe { Box::from_raw(tensor.cast::<Exported>()) });
    }
}

fn export(blob: Blob) -> Result<*mut DLManagedTensorVersioned> {
    let found = blob
        .dtype()
        .filter(|_| !blob.data().is_null())
        .and_then(|dtype| Some((type_code(dtype)?, dtype.bits())));
    let (code, bits) = found.ok_or_else(|| unsupported(format!("DLPack cannot carry {blob}")))?;
    let (shape, strides) = (blob.shape().to_vec(), compact_strides(blob.shape()));
    let tensor = DLManagedTensorVersioned {
        version: [1, 1],
        manager: std::ptr::null_mut(),
        deleter: Some(delete_exported),
        flags: if blob.is_read_only() { READ_ONLY } else { 0 },
        data: blob.data(),
        device: [CPU, 0],
        rank: shape.len() as i32,
        code,
        bits: bits as u8,
        lanes: 1,
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        byte_offset: 0,
    };
    Ok(Box::into_raw(Box::new(Exported { tensor, blob, shape, strides })).cast())
}

/// Makes a blob from a DLPack tensor in host memory, and takes ownership of the tensor. The blob shares its
/// memory if the elements are contiguous, row-major and aligned, and copies them otherwise. The tensor's
/// deleter is called exactly once, even if this function fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_from_dlpack(
    tensor: *mut DLManagedTensorVersioned,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    // SAFETY: the caller hands over a valid DLPack tensor. A misaligned pointer is never dereferenced.
    unsafe {
        let owner = Imported(if tensor.is_aligned() { tensor } else { std::ptr::null_mut() });
        create(out, error, move || import(owner))
    }
}

/// Gives a DLPack tensor that shares the blob's memory. The memory stays alive until the tensor's deleter is
/// called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_to_dlpack(
    blob: ferrule_blob,
    out: *mut *mut DLManagedTensorVersioned,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::out(out, "out")?.write(export(get(blob)?.clone())?);
            Ok(())
        })
    }
}
