//! Direct buffers: blobs over Java's memory, and Java buffers over a blob's memory.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use ferrule::{FERRULE_READ_ONLY, ferrule_blob};
use jni::Env;
use jni::errors::Error;
use jni::objects::{Global, JByteArray, JByteBuffer, JLongArray};
use jni::sys::{jboolean, jint, jlong};

use crate::arrays::Arrays;
use crate::failure::Result;
use crate::reply::{new_reply, view};

/// A direct `java.nio.Buffer` of any element type. Only its address is used, so one Rust type serves for all.
type AnyBuffer<'local> = JByteBuffer<'local>;

/// Keeps a wrapped buffer from being collected while a blob uses its memory.
type BufferReference = Global<AnyBuffer<'static>>;

/// References to buffers that no blob uses any more. A blob's deleter must not drop one itself: on a native
/// thread that would attach the thread to the JVM, and while an array is pinned no JNI call is allowed. So the
/// next Java thread that wraps a buffer or releases a handle drops them.
static UNUSED: Mutex<Vec<BufferReference>> = Mutex::new(Vec::new());
static ANY_UNUSED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" fn mark_unused(context: *mut c_void) {
    // SAFETY: the context is the box that `blobWrap` made, and a deleter runs once.
    let reference = unsafe { Box::from_raw(context.cast::<BufferReference>()) };
    UNUSED.lock().unwrap_or_else(PoisonError::into_inner).push(*reference);
    ANY_UNUSED.store(true, Ordering::Release);
}

/// Call this only on a Java thread.
#[inline]
pub fn delete_unused_references() {
    if ANY_UNUSED.load(Ordering::Relaxed) && ANY_UNUSED.swap(false, Ordering::Acquire) {
        let references = std::mem::take(&mut *UNUSED.lock().unwrap_or_else(PoisonError::into_inner));
        drop(references);
    }
}

/// The address that is `offset` bytes after the buffer's element 0, whatever the buffer's position.
fn address(env: &Env, buffer: &AnyBuffer, offset: jlong) -> Result<*mut c_void> {
    match env.get_direct_buffer_address(buffer) {
        // The mapping of an empty file has no address.
        Err(Error::NullPtr(_)) => Ok(ptr::null_mut()),
        start => Ok(start?.wrapping_add(offset as usize).cast()),
    }
}

natives! {
    fn blobCopyDirect(
        env,
        dtype: jint,
        shape: JLongArray,
        buffer: AnyBuffer,
        offset: jlong,
        size: jlong,
    ) -> JByteArray<'local> {
        let (shape, data) = (env.read_longs(&shape)?, address(env, &buffer, offset)?);
        new_reply(env, get!(ferrule_blob_copy(dtype, shape.as_ptr(), shape.len(), data, size as usize))?)
    }

    fn blobWrap(
        env,
        dtype: jint,
        shape: JLongArray,
        buffer: AnyBuffer,
        offset: jlong,
        size: jlong,
        read_only: jboolean,
    ) -> JByteArray<'local> {
        delete_unused_references();
        let (shape, data) = (env.read_longs(&shape)?, address(env, &buffer, offset)?);
        let (rank, size, flags) = (shape.len(), size as usize, if read_only { FERRULE_READ_ONLY } else { 0 });
        let context = Box::into_raw(Box::<BufferReference>::new(env.new_global_ref(&buffer)?)).cast();
        let blob = get!(ferrule_blob_adopt(dtype, shape.as_ptr(), rank, data, size, flags, Some(mark_unused), context))?;
        new_reply(env, blob)
    }

    fn blobBuffer(env, blob: ferrule_blob, offset: jlong, size: jint) -> JByteBuffer<'local> {
        // An empty tensor may have no address, but JNI needs one.
        let start = NonNull::new(view(blob)?.data.cast::<u8>()).unwrap_or(NonNull::dangling()).as_ptr();
        // SAFETY: Java has checked the range. It releases `blob` only when the buffer, and every slice and view of
        // the buffer, is unreachable.
        Ok(unsafe { env.new_direct_byte_buffer(start.wrapping_add(offset as usize), size as usize) }?)
    }
}
