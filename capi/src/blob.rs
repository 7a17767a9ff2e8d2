//! Making, describing and releasing tensors.

use std::ffi::{c_char, c_void};

use ferrule_core::{Blob, DType, Strings};

use crate::args::{self, Context};
use crate::handles::{create, get, release};
use crate::{FERRULE_READ_ONLY, ferrule_blob, ferrule_dtype, ferrule_error, ferrule_status, guard};

/// Frees the memory that was given to `ferrule_blob_adopt`. It is called exactly once, on whichever thread
/// drops the last reference to that memory. Ferrule holds no lock during the call.
pub type ferrule_deleter = Option<unsafe extern "C" fn(context: *mut c_void)>;

/// Owns adopted memory: dropping it calls the caller's deleter.
pub(crate) struct Adopted(pub ferrule_deleter, pub Context);

impl Drop for Adopted {
    fn drop(&mut self) {
        if let Some(deleter) = self.0 {
            // SAFETY: the caller of `ferrule_blob_adopt` gave this deleter and context for one call from any
            // thread. `Adopted` cannot be cloned, so this is the only call.
            unsafe { deleter(self.1.get()) };
        }
    }
}

pub(crate) fn with_flags(blob: Blob, flags: u32) -> ferrule_core::Result<Blob> {
    match flags {
        0 => {}
        FERRULE_READ_ONLY => blob.freeze(),
        _ => return Err(args::bad(format!("the flags are {flags}; give 0 or FERRULE_READ_ONLY"))),
    }
    Ok(blob)
}

/// Makes a tensor of zeros, or of empty strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_zeros(
    dtype: ferrule_dtype,
    shape: *const i64,
    rank: usize,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Blob::zeros(DType::from_code(dtype)?, args::shape(shape, rank)?)) }
}

/// Makes a tensor by copying `size` bytes from `data`, which need not be aligned. `size` must be exactly the
/// size of the tensor's elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_copy(
    dtype: ferrule_dtype,
    shape: *const i64,
    rank: usize,
    data: *const c_void,
    size: usize,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            Blob::from_bytes(
                DType::from_code(dtype)?,
                args::shape(shape, rank)?,
                args::bytes(data, size, "data")?,
            )
        })
    }
}

/// Makes a tensor that uses the caller's memory without copying it. `data` must be aligned for `dtype`. Keep
/// the memory valid until this blob is released, along with every blob, bound call and DLPack tensor made
/// from it. `flags` is 0, or `FERRULE_READ_ONLY` to make Ferrule refuse to write to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_borrow(
    dtype: ferrule_dtype,
    shape: *const i64,
    rank: usize,
    data: *const c_void,
    size: usize,
    flags: u32,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    // SAFETY: beyond the rule for pointers, the caller promises that `data` outlives all that is made from it.
    unsafe {
        create(out, error, || {
            with_flags(
                Blob::borrow(
                    DType::from_code(dtype)?,
                    args::shape(shape, rank)?,
                    data.cast_mut().cast(),
                    size,
                )?,
                flags,
            )
        })
    }
}

/// Like `ferrule_blob_borrow`, but takes ownership of the memory. `deleter(context)` is called exactly once:
/// when nothing uses the memory any more or, if this function fails, before it returns. `deleter` may be
/// null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_adopt(
    dtype: ferrule_dtype,
    shape: *const i64,
    rank: usize,
    data: *mut c_void,
    size: usize,
    flags: u32,
    deleter: ferrule_deleter,
    context: *mut c_void,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    // SAFETY: the caller promises that `data` stays valid until the deleter runs, and the blob keeps `owner`
    // for as long as it uses `data`. `owner` is made first, so that every failure drops it too.
    unsafe {
        let owner = Adopted(deleter, Context(context));
        create(out, error, move || {
            let (dtype, shape) = (DType::from_code(dtype)?, args::shape(shape, rank)?);
            with_flags(Blob::adopt(dtype, shape, data.cast(), size, Box::new(owner))?, flags)
        })
    }
}

/// Makes a string tensor by copying `count` strings, which are concatenated in `bytes` with no terminators.
/// `lengths` holds the length of each string in bytes, and these must add up to `size`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_strings(
    shape: *const i64,
    rank: usize,
    bytes: *const c_char,
    size: usize,
    lengths: *const usize,
    count: usize,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let lengths = args::slice(lengths, count, "lengths")?.iter().copied();
            let strings = Strings::from_lengths(args::bytes(bytes.cast(), size, "bytes")?, lengths)?;
            Blob::from_strings(args::shape(shape, rank)?, strings)
        })
    }
}

/// Gives another handle to the same blob, without copying it. Release each handle separately.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_retain(
    blob: ferrule_blob,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Ok(get(blob)?.clone())) }
}

/// Makes a deep copy of a blob of any kind. The copy is writable, and shares no memory with the original.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_clone(
    blob: ferrule_blob,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || get(blob)?.deep_copy()) }
}

/// Makes a tensor with another shape that shares the blob's memory. One size in `shape` may be -1, and is
/// then computed from the number of elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_reshape(
    blob: ferrule_blob,
    shape: *const i64,
    rank: usize,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || get(blob)?.reshape(args::shape(shape, rank)?)) }
}

/// Makes a copy with another dtype. Floats round to the nearest value. It is an error if a finite number
/// overflows, or if an integer dtype cannot hold a number exactly; the message gives that element's position.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_cast(
    blob: ferrule_blob,
    dtype: ferrule_dtype,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || get(blob)?.cast(DType::from_code(dtype)?)) }
}

/// Copies the blob's shape into `shape`, which has room for `capacity` axes. `rank`, which may be null,
/// receives the number of axes, even if there is too little room.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_shape(
    blob: ferrule_blob,
    shape: *mut i64,
    capacity: usize,
    rank: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let blob = get(blob)?;
            args::write_optional(rank, blob.shape().len());
            let target = args::out_slice(shape, capacity, blob.shape().len(), "shape")?;
            target.iter_mut().zip(blob.shape()).for_each(|(to, &size)| _ = to.write(size));
            Ok(())
        })
    }
}

/// Releases a handle. The memory is freed once no other handle, run, bound call or stream refers to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_release(
    blob: ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { release(blob, error) }
}
