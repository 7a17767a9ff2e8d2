//! Direct buffers: Java's memory in a blob, and a blob's memory in Java.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use ferrule::{FERRULE_READ_ONLY, ferrule_blob};
use jni_sys::{jboolean, jint, jlong};

use crate::env::{Bytes, Env, Global, Longs, Object};
use crate::reply::{give, view};

/// Buffers that no blob uses any more. A deleter may run on a thread that the JVM does not know, or while an
/// array is pinned, so it leaves its reference here for the next Java thread that releases something.
static RETIRED: Mutex<Vec<Global>> = Mutex::new(Vec::new());
static ANY_RETIRED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" fn retire(context: *mut c_void) {
    // SAFETY: the context is the box that `blobWrap` made, and a deleter runs once.
    let buffer = unsafe { Box::from_raw(context.cast::<Global>()) };
    RETIRED.lock().unwrap_or_else(PoisonError::into_inner).push(*buffer);
    ANY_RETIRED.store(true, Ordering::Release);
}

#[inline]
pub fn drop_retired(env: Env) {
    if ANY_RETIRED.load(Ordering::Relaxed) && ANY_RETIRED.swap(false, Ordering::Acquire) {
        let buffers = std::mem::take(&mut *RETIRED.lock().unwrap_or_else(PoisonError::into_inner));
        buffers.into_iter().for_each(|buffer| env.delete(buffer));
    }
}

natives! {
    fn blobCopyDirect(env, dtype: jint, shape: Longs, buffer: Object, offset: jlong, size: jlong) -> Bytes {
        let (shape, data) = (env.longs(shape)?, env.address(buffer).wrapping_byte_add(offset as usize));
        give(env, get!(ferrule_blob_copy(dtype, shape.as_ptr(), shape.len(), data, size as usize))?)
    }

    fn blobWrap(env, dtype: jint, shape: Longs, buffer: Object, offset: jlong, size: jlong, frozen: jboolean) -> Bytes {
        drop_retired(env);
        let (shape, data) = (env.longs(shape)?, env.address(buffer).wrapping_byte_add(offset as usize));
        let (size, flags) = (size as usize, if frozen { FERRULE_READ_ONLY } else { 0 });
        let context = Box::into_raw(Box::new(env.global(buffer)?)).cast();
        give(env, get!(ferrule_blob_adopt(dtype, shape.as_ptr(), shape.len(), data, size, flags, Some(retire), context))?)
    }

    /// Java releases `blob` only when the buffer, and all that was made from it, is unreachable.
    fn blobBuffer(env, blob: ferrule_blob, offset: jlong, size: jint) -> Object {
        env.new_buffer(view(blob)?.data.wrapping_byte_add(offset as usize), size)
    }
}
