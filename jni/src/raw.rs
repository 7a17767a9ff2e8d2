//! Raw JNI calls, for the native methods of `hot.rs` only. The `jni` crate checks for a pending exception before
//! and after most calls, and each check is itself a call into the JVM, which makes a small run measurably slower.

use std::ffi::c_void;
use std::ptr;

use jni::EnvUnowned;
use jni::objects::{JByteArray, JLongArray, JObject, Reference, ReleaseMode};
use jni::sys::jint;

use crate::arrays::{Words, byte_length, zeroed};
use crate::failure::{Failure, Result};

/// Replaces `words` with the first `count` words of `array`.
///
/// # Safety
/// No Java exception is pending, and `array` is not null and has at least `count` words.
#[inline]
pub unsafe fn read_words(env: &EnvUnowned, array: &JByteArray, count: jint, words: &mut Words) {
    let env = env.as_raw();
    words.resize(count as usize, 0);
    // SAFETY: `env` is this thread's, `words` has room for the region, and the caller guarantees the rest.
    unsafe { ((**env).v1_1.GetByteArrayRegion)(env, array.as_raw(), 0, count * 8, words.as_mut_ptr().cast()) }
}

/// Makes a `byte[]` that holds the bytes of `words`.
///
/// # Safety
/// No Java exception is pending.
#[inline]
pub unsafe fn new_bytes<'local>(env: &EnvUnowned<'local>, words: &[i64]) -> Result<JByteArray<'local>> {
    let (env, length) = (env.as_raw(), byte_length(words)?);
    // SAFETY: `env` is this thread's. The new array is `length` bytes long, as `words` is, and its reference lives
    // in the frame of the native method.
    unsafe {
        let array = ((**env).v1_1.NewByteArray)(env, length);
        if array.is_null() {
            return Err(Failure::Pending);
        }
        ((**env).v1_1.SetByteArrayRegion)(env, array, 0, length, words.as_ptr().cast());
        Ok(JByteArray::kind_from_raw(array))
    }
}

/// Calls `copy` with the address of the elements of `array`. The garbage collector may be blocked meanwhile.
///
/// # Safety
/// No Java exception is pending, `array` is an array of primitives, and `copy` makes no JNI call.
#[inline]
pub unsafe fn with_pinned<T>(
    env: &EnvUnowned,
    array: &JObject,
    mode: ReleaseMode,
    copy: impl FnOnce(*mut c_void) -> Result<T>,
) -> Result<T> {
    let (env, array) = (env.as_raw(), array.as_raw());
    // SAFETY: `env` is this thread's, and the elements are released with the address that the JVM gave.
    unsafe {
        let start = ((**env).v1_2.GetPrimitiveArrayCritical)(env, array, ptr::null_mut());
        if start.is_null() {
            return Err(Failure::JavaHeapFull);
        }
        let outcome = copy(start);
        ((**env).v1_2.ReleasePrimitiveArrayCritical)(env, array, start, mode as jint);
        outcome
    }
}

/// Copies a `long[]`.
///
/// # Safety
/// No Java exception is pending, and `array` is not null.
#[inline]
pub unsafe fn read_longs(env: &EnvUnowned, array: &JLongArray) -> Result<Vec<i64>> {
    let (env, array) = (env.as_raw(), array.as_raw());
    // SAFETY: `env` is this thread's, and `longs` is as long as the array.
    unsafe {
        let length = ((**env).v1_1.GetArrayLength)(env, array);
        let mut longs = zeroed(length as usize)?;
        ((**env).v1_1.GetLongArrayRegion)(env, array, 0, length, longs.as_mut_ptr());
        Ok(longs)
    }
}
