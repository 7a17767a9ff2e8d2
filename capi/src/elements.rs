//! Checked access to a tensor's elements.

use std::ffi::{c_char, c_void};

use ferrule_core::DType;

use crate::handles::get;
use crate::{args, ferrule_blob, ferrule_dtype, ferrule_error, ferrule_status, guard};

/// Turns an index with one entry an axis into a row-major position, checking it against the shape.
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

/// Copies `count` elements, from row-major position `first`, into `buffer` of `size` bytes. They are
/// converted to `dtype` as by `ferrule_blob_cast`, which reads half floats as floats, or unpacks 4-bit
/// integers. Gives `FERRULE_BUSY` while a bound call is writing the blob.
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

/// Overwrites `count` elements, from position `first`, with `data` of `size` bytes, converted from `dtype`.
/// Gives `FERRULE_BUSY` while a run is using the blob.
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

/// Overwrites a tensor with another of the same dtype and shape. Gives `FERRULE_BUSY` while a run is using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_copy_from(
    blob: ferrule_blob,
    source: ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || get(blob)?.copy_from(&*get(source)?)) }
}

/// Copies `count` strings, from position `first`, end to end into `buffer`, with no terminators, and their
/// lengths into `lengths`. `size`, which may be null, gets their total bytes even if there is too little
/// room; for all the strings that is the `size` of the blob's view.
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
            args::tell(size, bytes.len());
            let buffer = args::room(buffer.cast::<u8>(), capacity, bytes.len(), "buffer")?;
            let lengths = args::room(lengths, count, count, "lengths")?;
            buffer.as_mut_ptr().cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
            lengths.iter_mut().zip(range).for_each(|(to, at)| _ = to.write(strings.span(at..at + 1).len()));
            Ok(())
        })
    }
}
