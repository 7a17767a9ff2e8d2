//! Making and reading blobs. Copies to and from arrays of primitives are in `hot.rs`.

use ferrule::ferrule_blob;
use jni::objects::{JByteArray, JLongArray, ReleaseMode};
use jni::sys::{jint, jlong};

use crate::arrays::{Arrays, zeroed};
use crate::reply::{new_reply, new_reply_of_all};

natives! {
    fn blobZeros(env, dtype: jint, shape: JLongArray) -> JByteArray<'local> {
        let shape = env.read_longs(&shape)?;
        new_reply(env, get!(ferrule_blob_zeros(dtype, shape.as_ptr(), shape.len()))?)
    }

    fn blobStrings(env, shape: JLongArray, bytes: JByteArray, size: jint, lengths: JLongArray) -> JByteArray<'local> {
        let (shape, lengths) = (env.read_longs(&shape)?, env.read_longs(&lengths)?);
        // SAFETY: no JNI call is made until `bytes` is dropped, and no other Java thread has the array.
        let bytes = unsafe { bytes.get_elements_critical(env, ReleaseMode::NoCopyBack) }?;
        let (rank, start, size, count) = (shape.len(), bytes.as_ptr().cast(), size as usize, lengths.len());
        let blob = get!(ferrule_blob_strings(shape.as_ptr(), rank, start, size, lengths.as_ptr().cast(), count));
        drop(bytes);
        new_reply(env, blob?)
    }

    fn blobSequence(env, elements: JLongArray) -> JByteArray<'local> {
        let elements = env.read_longs(&elements)?;
        new_reply(env, get!(ferrule_blob_sequence(elements.as_ptr().cast(), elements.len()))?)
    }

    fn blobMap(env, keys: ferrule_blob, values: ferrule_blob) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_blob_map(keys, values))?)
    }

    fn blobAbsent(env) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_blob_absent())?)
    }

    fn blobSparseCoo(env, shape: JLongArray, values: ferrule_blob, indices: ferrule_blob) -> JByteArray<'local> {
        let shape = env.read_longs(&shape)?;
        new_reply(env, get!(ferrule_blob_sparse_coo(shape.as_ptr(), shape.len(), values, indices))?)
    }

    fn blobSparseCsr(env, shape: JLongArray, values: ferrule_blob, columns: ferrule_blob, starts: ferrule_blob) -> JByteArray<'local> {
        let shape = env.read_longs(&shape)?;
        new_reply(env, get!(ferrule_blob_sparse_csr(shape.as_ptr(), shape.len(), values, columns, starts))?)
    }

    fn blobRetain(env, blob: ferrule_blob) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_blob_retain(blob))?)
    }

    fn blobClone(env, blob: ferrule_blob) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_blob_clone(blob))?)
    }

    fn blobReshape(env, blob: ferrule_blob, shape: JLongArray) -> JByteArray<'local> {
        let shape = env.read_longs(&shape)?;
        new_reply(env, get!(ferrule_blob_reshape(blob, shape.as_ptr(), shape.len()))?)
    }

    fn blobCast(env, blob: ferrule_blob, dtype: jint) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_blob_cast(blob, dtype))?)
    }

    fn blobParts(env, blob: ferrule_blob, count: jint) -> JByteArray<'local> {
        let mut parts = zeroed(count as usize)?;
        call!(ferrule_blob_parts(blob, 0, parts.len(), parts.as_mut_ptr()))?;
        new_reply_of_all(env, &parts)
    }

    fn blobTable(env, blob: ferrule_blob) -> JByteArray<'local> {
        let mut keys = ferrule_blob::default();
        let values = get!(ferrule_blob_table(blob, &raw mut keys))?;
        new_reply_of_all(env, &[keys, values])
    }

    fn blobOffset(env, blob: ferrule_blob, index: JLongArray) -> usize {
        let index = env.read_longs(&index)?;
        get!(ferrule_blob_offset(blob, index.as_ptr(), index.len()))
    }

    fn blobCopyFrom(_, blob: ferrule_blob, source: ferrule_blob) -> () {
        call!(ferrule_blob_copy_from(blob, source))
    }

    /// Returns the length of each string as a 64-bit word, and then the bytes of all the strings.
    fn blobReadStrings(env, blob: ferrule_blob, first: jlong, count: jint) -> JByteArray<'local> {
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
