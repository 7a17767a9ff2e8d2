//! Sequences, maps, sparse tensors and absent optionals. Each shares its parts and keeps them alive.

use ferrule_core::{Blob, Result};

use crate::handles::{create, get, give_blobs};
use crate::{args, ferrule_blob, ferrule_error, ferrule_status, guard};

pub(crate) unsafe fn blobs(handles: *const ferrule_blob, count: usize, name: &str) -> Result<Vec<Blob>> {
    let handles = unsafe { args::slice(handles, count, name) }?.iter().enumerate();
    let blob = |(at, &handle): (usize, &ferrule_blob)| match get(handle) {
        Ok(blob) => Ok(blob.clone()),
        Err(error) => Err(error.context(format_args!("{name}[{at}]"))),
    };
    handles.map(blob).collect()
}

/// Makes a sequence, which may be empty. It shares the elements, whose handles stay the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_sequence(
    elements: *const ferrule_blob,
    count: usize,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Blob::sequence(blobs(elements, count, "elements")?)) }
}

/// Makes a map from two tensors of rank 1 and equal length. The keys are distinct, and int64 or string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_map(
    keys: ferrule_blob,
    values: ferrule_blob,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Blob::map(get(keys)?.clone(), get(values)?.clone())) }
}

/// Makes an optional that holds no value. An optional with a value is just that value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_absent(
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Ok(Blob::absent())) }
}

/// Makes a sparse tensor of a dense `shape` in coordinate form. `values` has rank 1. `indices` is
/// int64[values, rank], or int64[values] of row-major positions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_sparse_coo(
    shape: *const i64,
    rank: usize,
    values: ferrule_blob,
    indices: ferrule_blob,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            Blob::sparse_coo(args::shape(shape, rank)?, get(values)?.clone(), get(indices)?.clone())
        })
    }
}

/// Makes a sparse matrix in compressed-row form. `columns` is int64[values] and `row_starts` int64[rows + 1].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_sparse_csr(
    shape: *const i64,
    rank: usize,
    values: ferrule_blob,
    columns: ferrule_blob,
    row_starts: ferrule_blob,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let (values, columns, row_starts) =
                (get(values)?.clone(), get(columns)?.clone(), get(row_starts)?.clone());
            Blob::sparse_csr(args::shape(shape, rank)?, values, columns, row_starts)
        })
    }
}

/// Gives a new handle to each of `count` parts from position `first`. The parts of a sequence are its
/// elements; of a map, its keys and its values; of a sparse tensor, the blobs that it was made from, in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_parts(
    blob: ferrule_blob,
    first: usize,
    count: usize,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let blob = get(blob)?;
            let parts = blob.parts().get(first..first.saturating_add(count));
            let parts =
                parts.ok_or_else(|| args::bad(format!("{} has no {count} parts from {first}", *blob)))?;
            give_blobs(parts.iter().cloned(), args::room(out, count, count, "out")?)
        })
    }
}

/// Reads a sequence of maps in bulk, as a classifier's ZipMap gives it: the keys that they share, and one
/// [maps, keys] tensor of values. Gives `FERRULE_UNSUPPORTED` for other blobs, or if the maps' keys differ.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_table(
    blob: ferrule_blob,
    keys: *mut ferrule_blob,
    values: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let (keys, values) = (args::out(keys, "keys")?, args::out(values, "values")?);
            let mut handles = [*keys, *values];
            give_blobs(<[Blob; 2]>::from(get(blob)?.table()?), &mut handles)?;
            [*keys, *values] = handles;
            Ok(())
        })
    }
}
