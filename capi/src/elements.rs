//! Checked access to a tensor's elements.

use std::ffi::{c_char, c_void};

use ferrule_core::DType;

use crate::handles::get;
use crate::{args, ferrule_blob, ferrule_dtype, ferrule_error, ferrule_status, guard};

/// Converts `index`, which has one entry for each axis, to a row-major element position. An index outside the
/// shape is an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_offset(
    blob: ferrule_blob,
    index: *const i64,
    rank: usize,
    out: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::out(out, "out")?.write(get(blob)?.offset(args::slice(index, rank, "index")?)?);
            Ok(())
        })
    }
}

/// Copies `count` elements, starting at the row-major position `first`, into `buffer`, which has `size`
/// bytes. They are converted to `dtype` as `ferrule_blob_cast` does, so this can read float16 as float32, or
/// unpack 4-bit integers. Returns `FERRULE_BUSY` while a bound call is writing to the blob.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_read(
    blob: ferrule_blob,
    first: usize,
    count: usize,
    dtype: ferrule_dtype,
    buffer: *mut c_void,
    size: usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            get(blob)?.read(
                first,
                count,
                DType::from_code(dtype)?,
                args::slice_mut(buffer.cast(), size, "buffer")?,
            )
        })
    }
}

/// Overwrites `count` elements, starting at the row-major position `first`. `data` holds `size` bytes of
/// elements of type `dtype`, which are converted to the blob's dtype. Returns `FERRULE_BUSY` while a run is
/// using the blob.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_write(
    blob: ferrule_blob,
    first: usize,
    count: usize,
    dtype: ferrule_dtype,
    data: *const c_void,
    size: usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            get(blob)?.write(first, count, DType::from_code(dtype)?, args::bytes(data, size, "data")?)
        })
    }
}

/// Copies the elements of `source` into `blob`, which must have the same dtype and shape. Returns
/// `FERRULE_BUSY` while a run is using `blob`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_copy_from(
    blob: ferrule_blob,
    source: ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || get(blob)?.copy_from(&*get(source)?)) }
}

/// Copies `count` strings, starting at position `first`, into `buffer`, concatenated with no terminators.
/// `lengths` receives the length of each. `size`, which may be null, receives their total length, even if
/// there is too little room. To read all the strings, `buffer` needs the `size` that `ferrule_blob_view`
/// gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_read_strings(
    blob: ferrule_blob,
    first: usize,
    count: usize,
    buffer: *mut c_char,
    capacity: usize,
    lengths: *mut usize,
    size: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let blob = get(blob)?;
            let (strings, range) = (blob.strings()?, blob.range(first, count)?);
            let bytes = strings.span(range.clone());
            args::write_optional(size, bytes.len());
            let buffer = args::out_slice(buffer.cast::<u8>(), capacity, bytes.len(), "buffer")?;
            let lengths = args::out_slice(lengths, count, count, "lengths")?;
            // SAFETY: `buffer` was checked to have room for these bytes.
            buffer.as_mut_ptr().cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
            lengths.iter_mut().zip(range).for_each(|(to, at)| _ = to.write(strings.span(at..at + 1).len()));
            Ok(())
        })
    }
}
