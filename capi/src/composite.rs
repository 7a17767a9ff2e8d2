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

/// Makes a sequence, which may be empty. It refers to the elements without copying them, and the caller must
/// still release their handles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_sequence(
    elements: *const ferrule_blob,
    count: usize,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Blob::sequence(blobs(elements, count, "elements")?)) }
}

/// Makes a map from two tensors of rank 1 and equal length. The keys must be distinct, and of dtype int64 or
/// string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_map(
    keys: ferrule_blob,
    values: ferrule_blob,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Blob::map(get(keys)?.clone(), get(values)?.clone())) }
}

/// Makes an optional that holds no value. To give an optional input a value, pass that value itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_absent(
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Ok(Blob::absent())) }
}

/// Makes a sparse tensor in coordinate (COO) format, where `shape` is that of the dense tensor. `values` has
/// the shape [n]. `indices` is int64, and holds either coordinates, with the shape [n, rank], or row-major
/// positions, with the shape [n].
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

/// Makes a sparse matrix in compressed sparse row (CSR) format. For n `values`, `columns` is int64[n] and
/// `row_starts` is int64[rows + 1].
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

/// Writes a new handle into `out` for each of `count` parts of a blob, starting with part number `first`. The
/// parts of a sequence are its elements. A map has two: its keys and its values. Those of a sparse tensor are
/// the blobs that it was made from, in the order of the parameters.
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
            give_blobs(parts.iter().cloned(), args::out_slice(out, count, count, "out")?)
        })
    }
}

/// Converts a sequence of maps, such as the output of a classifier's ZipMap operator, to two tensors. `keys`
/// receives the keys that the maps share, and `values` their values, with the shape [maps, keys]. Returns
/// `FERRULE_UNSUPPORTED` for any other blob, or if the maps' keys differ.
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
