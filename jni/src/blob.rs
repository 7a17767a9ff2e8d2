//! Making, reading and writing blobs.

use ferrule::ferrule_blob;
use jni_sys::{jint, jlong};

use crate::env::{Bytes, Longs, Object, zeroed};
use crate::reply::{give, give_all};

natives! {
    fn blobZeros(env, dtype: jint, shape: Longs) -> Bytes {
        let shape = env.longs(shape)?;
        give(env, get!(ferrule_blob_zeros(dtype, shape.as_ptr(), shape.len()))?)
    }

    fn blobCopy(env, dtype: jint, shape: Longs, array: Object, offset: jlong, size: jlong) -> Bytes {
        let shape = env.longs(shape)?;
        let blob = env.pinned(array, false, |start| {
            let data = start.wrapping_byte_add(offset as usize);
            get!(ferrule_blob_copy(dtype, shape.as_ptr(), shape.len(), data, size as usize))
        });
        give(env, blob?)
    }

    fn blobStrings(env, shape: Longs, bytes: Bytes, size: jint, lengths: Longs) -> Bytes {
        let (shape, lengths) = (env.longs(shape)?, env.longs(lengths)?);
        let blob = env.pinned(bytes.as_object(), false, |start| {
            let (rank, size, count) = (shape.len(), size as usize, lengths.len());
            get!(ferrule_blob_strings(shape.as_ptr(), rank, start.cast(), size, lengths.as_ptr().cast(), count))
        });
        give(env, blob?)
    }

    fn blobSequence(env, elements: Longs) -> Bytes {
        let elements = env.longs(elements)?;
        give(env, get!(ferrule_blob_sequence(elements.as_ptr().cast(), elements.len()))?)
    }

    fn blobMap(env, keys: ferrule_blob, values: ferrule_blob) -> Bytes {
        give(env, get!(ferrule_blob_map(keys, values))?)
    }

    fn blobAbsent(env) -> Bytes {
        give(env, get!(ferrule_blob_absent())?)
    }

    fn blobSparseCoo(env, shape: Longs, values: ferrule_blob, indices: ferrule_blob) -> Bytes {
        let shape = env.longs(shape)?;
        give(env, get!(ferrule_blob_sparse_coo(shape.as_ptr(), shape.len(), values, indices))?)
    }

    fn blobSparseCsr(env, shape: Longs, values: ferrule_blob, columns: ferrule_blob, starts: ferrule_blob) -> Bytes {
        let shape = env.longs(shape)?;
        give(env, get!(ferrule_blob_sparse_csr(shape.as_ptr(), shape.len(), values, columns, starts))?)
    }

    fn blobRetain(env, blob: ferrule_blob) -> Bytes {
        give(env, get!(ferrule_blob_retain(blob))?)
    }

    fn blobClone(env, blob: ferrule_blob) -> Bytes {
        give(env, get!(ferrule_blob_clone(blob))?)
    }

    fn blobReshape(env, blob: ferrule_blob, shape: Longs) -> Bytes {
        let shape = env.longs(shape)?;
        give(env, get!(ferrule_blob_reshape(blob, shape.as_ptr(), shape.len()))?)
    }

    fn blobCast(env, blob: ferrule_blob, dtype: jint) -> Bytes {
        give(env, get!(ferrule_blob_cast(blob, dtype))?)
    }

    fn blobParts(env, blob: ferrule_blob, count: jint) -> Bytes {
        let mut parts = zeroed(count as usize)?;
        call!(ferrule_blob_parts(blob, 0, parts.len(), parts.as_mut_ptr()))?;
        give_all(env, &parts)
    }

    fn blobTable(env, blob: ferrule_blob) -> Bytes {
        let mut keys = ferrule_blob::default();
        let values = get!(ferrule_blob_table(blob, &raw mut keys))?;
        give_all(env, &[keys, values])
    }

    fn blobOffset(env, blob: ferrule_blob, index: Longs) -> usize {
        let index = env.longs(index)?;
        get!(ferrule_blob_offset(blob, index.as_ptr(), index.len()))
    }

    fn blobRead(
        env,
        blob: ferrule_blob,
        first: jlong,
        count: jlong,
        dtype: jint,
        array: Object,
        offset: jlong,
        size: jlong,
    ) -> () {
        env.pinned(array, true, |start| {
            let buffer = start.wrapping_byte_add(offset as usize);
            call!(ferrule_blob_read(blob, first as usize, count as usize, dtype, buffer, size as usize))
        })
    }

    fn blobWrite(
        env,
        blob: ferrule_blob,
        first: jlong,
        count: jlong,
        dtype: jint,
        array: Object,
        offset: jlong,
        size: jlong,
    ) -> () {
        env.pinned(array, false, |start| {
            let data = start.wrapping_byte_add(offset as usize);
            call!(ferrule_blob_write(blob, first as usize, count as usize, dtype, data, size as usize))
        })
    }

    fn blobCopyFrom(_, blob: ferrule_blob, source: ferrule_blob) -> () {
        call!(ferrule_blob_copy_from(blob, source))
    }

    /// Gives the length of each string as a 64-bit word, and then their bytes.
    fn blobReadStrings(env, blob: ferrule_blob, first: jlong, count: jint) -> Bytes {
        let (first, count, mut size) = (first as usize, count as usize, 0_usize);
        loop {
            let capacity = size;
            let mut words = zeroed::<usize>(count + capacity.div_ceil(8))?;
            let (lengths, bytes) = words.split_at_mut(count);
            let (bytes, lengths) = (bytes.as_mut_ptr().cast(), lengths.as_mut_ptr());
            match call!(ferrule_blob_read_strings(blob, first, count, bytes, capacity, lengths, &raw mut size)) {
                Err(_) if size > capacity => {}
                outcome => return outcome.and_then(|()| env.new_bytes(&words)),
            }
        }
    }
}
