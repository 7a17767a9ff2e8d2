//! The native methods that a program calls for every run: the run itself, a bound call, and copies between tensors
//! and arrays of primitives. Only they and the run on a table use raw JNI calls.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use ferrule::{
    FERRULE_COPY_STRINGS, ferrule_blob, ferrule_call, ferrule_future, ferrule_run_options, ferrule_session,
    ferrule_view,
};
use jni::objects::{JByteArray, JLongArray, JObject, ReleaseMode};
use jni::sys::{jboolean, jdouble, jint, jlong};
use smallvec::SmallVec;

use crate::arrays::Words;
use crate::raw;
use crate::reply::{EMPTY_VIEW, new_reply_of_views, reply_if_queued, view};

/// An output of up to this many bytes goes to Java by value, and needs no handle. `BlobStorage.java` has the
/// same limit for inputs.
pub const MAX_BY_VALUE: usize = 2048;

/// Memory for the outputs that go to Java by value.
type Buffers = SmallVec<[MaybeUninit<i64>; 4 * MAX_BY_VALUE / 8]>;
type Views = SmallVec<[ferrule_view; 6]>;

/// Adds a view for the output at each position. The views point into `buffers`, which must then stay in place.
#[inline]
fn push_outputs(views: &mut Views, buffers: &mut Buffers, positions: impl ExactSizeIterator<Item = usize>) {
    // With many outputs each gets a smaller buffer, so that the buffers together stay in the CPU's cache.
    let words_each = (32 * MAX_BY_VALUE / positions.len().max(1)).clamp(64, MAX_BY_VALUE) / 8;
    buffers.reserve_exact(words_each * positions.len());
    let start = buffers.as_mut_ptr();
    for (at, position) in positions.enumerate() {
        let (buffer, capacity) = (start.wrapping_add(at * words_each).cast(), words_each * 8);
        views.push(ferrule_view { position, flags: FERRULE_COPY_STRINGS, buffer, capacity, ..EMPTY_VIEW });
    }
}

natives! {
    use guard_without_env;

    /// `message` is `word_count` words from `MessageWriter.java`. Each input is its position and its handle; a
    /// zero handle is followed by the dtype, size, rank, shape and bytes. Then each output is its position.
    /// With `may_queue`, the reply may be one word instead: the future of a run that was queued.
    fn sessionRun(
        env,
        session: ferrule_session,
        message: JByteArray,
        word_count: jint,
        input_count: jint,
        options: ferrule_run_options,
        timeout: jdouble,
        may_queue: jboolean,
    ) -> JByteArray<'local> {
        let mut words = Words::new();
        // SAFETY: this is the method's first JNI call, and Java passes the count of the words that it wrote.
        unsafe { raw::read_words(env, &message, word_count, &mut words) };
        let (input_count, mut rest) = (input_count as usize, words.as_slice());
        let mut take = |count: usize| rest.split_off(..count).expect("Java wrote a whole message");
        let mut views = Views::new();
        for at in 0..input_count {
            views.push(EMPTY_VIEW);
            let (view, head) = (&mut views[at], take(2));
            (view.position, view.blob.id) = (head[0] as usize, head[1] as u64);
            if view.blob.id == 0 {
                let head = take(3);
                (view.dtype, view.size, view.rank) = (head[0] as i32, head[1] as usize, head[2] as u32);
                view.shape[..head[2] as usize].copy_from_slice(take(head[2] as usize));
                view.data = take(view.size.div_ceil(8)).as_ptr().cast_mut().cast();
            }
        }
        let mut buffers = Buffers::new();
        push_outputs(&mut views, &mut buffers, rest.iter().map(|&position| position as usize));
        if may_queue {
            let future = get!(ferrule_session_start_views(session, views.as_mut_ptr(), input_count, rest.len(), options, timeout))?;
            // SAFETY: the only earlier JNI call read a valid region, so it threw nothing.
            if let Some(reply) = reply_if_queued(future, |reply| unsafe { raw::new_bytes(env, reply) }) {
                return reply;
            }
        } else {
            call!(ferrule_session_run_views(session, views.as_mut_ptr(), input_count, rest.len(), options, timeout))?;
        }
        // SAFETY: the only earlier JNI call read a valid region, so it threw nothing.
        new_reply_of_views(&views[input_count..], |reply| unsafe { raw::new_bytes(env, reply) })
    }

    /// Gives the `count` outputs of a run that has ended, as `sessionRun` does.
    fn futureViews(env, future: ferrule_future, count: jint) -> JByteArray<'local> {
        let (mut views, mut buffers) = (Views::new(), Buffers::new());
        push_outputs(&mut views, &mut buffers, 0..count as usize);
        call!(ferrule_future_views(future, views.as_mut_ptr(), views.len()))?;
        // SAFETY: this is the method's first JNI call.
        new_reply_of_views(&views, |reply| unsafe { raw::new_bytes(env, reply) })
    }

    fn callRun(_, call: ferrule_call) -> () {
        call!(ferrule_call_run(call))
    }

    fn blobCopy(env, dtype: jint, shape: JLongArray, array: JObject, offset: jlong, size: jlong) -> JByteArray<'local> {
        // SAFETY: this is the method's first JNI call, and Java passes a copy of the shape.
        let shape = unsafe { raw::read_longs(env, &shape) }?;
        let copy = |start: *mut c_void| {
            let data = start.wrapping_byte_add(offset as usize);
            get!(ferrule_blob_copy(dtype, shape.as_ptr(), shape.len(), data, size as usize))
        };
        // SAFETY: nothing has thrown, Java passes an array of primitives, and the C ABI makes no JNI call.
        let blob = unsafe { raw::with_pinned(env, &array, ReleaseMode::NoCopyBack, copy) }?;
        // SAFETY: nothing has thrown.
        new_reply_of_views(&[view(blob)?], |reply| unsafe { raw::new_bytes(env, reply) })
    }

    fn blobRead(
        env,
        blob: ferrule_blob,
        first: jlong,
        count: jlong,
        dtype: jint,
        array: JObject,
        offset: jlong,
        size: jlong,
    ) -> () {
        let copy = |start: *mut c_void| {
            let buffer = start.wrapping_byte_add(offset as usize);
            call!(ferrule_blob_read(blob, first as usize, count as usize, dtype, buffer, size as usize))
        };
        // SAFETY: this is the method's first JNI call, Java passes an array of primitives, and the C ABI makes none.
        unsafe { raw::with_pinned(env, &array, ReleaseMode::CopyBack, copy) }
    }

    fn blobWrite(
        env,
        blob: ferrule_blob,
        first: jlong,
        count: jlong,
        dtype: jint,
        array: JObject,
        offset: jlong,
        size: jlong,
    ) -> () {
        let copy = |start: *mut c_void| {
            let data = start.wrapping_byte_add(offset as usize);
            call!(ferrule_blob_write(blob, first as usize, count as usize, dtype, data, size as usize))
        };
        // SAFETY: this is the method's first JNI call, Java passes an array of primitives, and the C ABI makes none.
        unsafe { raw::with_pinned(env, &array, ReleaseMode::NoCopyBack, copy) }
    }
}
