//! Bulk conversion of strings, for bindings in whose language each string is an object that is costly to touch.

use std::ffi::{c_char, c_void};

use ferrule_core::{Blob, Strings};

use crate::handles::{create, get};
use crate::{args, ferrule_blob, ferrule_error, ferrule_status};

/// Returns the bytes of the string that `object` stands for, and writes their number to `size`. They must stay
/// valid until the next call. Returns null if `object` is no string.
pub type ferrule_string_reader =
    Option<unsafe extern "C" fn(object: *mut c_void, size: *mut usize) -> *const c_char>;

/// Makes a string tensor by copying the strings that `count` objects of the caller's stand for. It calls `read`
/// for each, in order and on this thread, and fails at the first that is null or no string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_gather_strings(
    shape: *const i64,
    rank: usize,
    objects: *const *mut c_void,
    count: usize,
    read: ferrule_string_reader,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let read = read.ok_or_else(|| args::bad("argument \"read\" is null"))?;
            let (shape, objects) = (args::shape(shape, rank)?, args::slice(objects, count, "objects")?);
            let mut strings = Strings::with_capacity(count, 0)?;
            for (at, &object) in objects.iter().enumerate() {
                let mut size = 0;
                // SAFETY: the caller passed `read` to be called on these objects.
                let start = if object.is_null() { std::ptr::null() } else { read(object, &mut size) };
                if start.is_null() {
                    return Err(args::bad(format!("objects[{at}] is not a string")));
                }
                strings.push(args::bytes(start.cast(), size, "a string")?)?;
            }
            Blob::from_strings(shape, strings)
        })
    }
}

/// Finds the different strings of a string tensor, such as a classifier's labels. `out` receives them as a tensor
/// of rank 1, and `indices`, which has room for `capacity` numbers, the position there of each element. Returns
/// `FERRULE_LIMIT` as soon as it has found more than `most`, and may then have written to `indices`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_distinct_strings(
    blob: ferrule_blob,
    most: usize,
    indices: *mut usize,
    capacity: usize,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let strings = get(blob)?.strings()?;
            let indices = args::out_slice(indices, capacity, strings.len(), "indices")?;
            let distinct = strings.distinct(most, |at, index| _ = indices[at].write(index))?;
            Blob::from_strings(&[distinct.len() as i64], distinct)
        })
    }
}
