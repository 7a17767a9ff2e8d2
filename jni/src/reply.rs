//! Returns blobs to Java. A reply is one `byte[]` that describes them all, so that Java needs no further call
//! to learn their types and shapes. `Reply.java` reads it.
//!
//! Each blob is these 64-bit words: handle, size, count, generation, kind, dtype, flags, rank, parts, and the
//! shape. A small tensor may be passed by value: its handle is zero and its bytes follow, padded to a whole word.
//! Strings that are passed by value are each followed by the same terminator, which their size counts.

use ferrule::{FERRULE_READ_ONLY, FERRULE_VIEW_RANK, ferrule_blob, ferrule_future, ferrule_view};
use jni::Env;
use jni::objects::JByteArray;

use crate::arrays::{Arrays, Words};
use crate::failure::Result;

pub const EMPTY_VIEW: ferrule_view = {
    // SAFETY: a view holds only integers and raw pointers, for which zero is valid.
    unsafe { std::mem::zeroed() }
};

pub fn view(blob: ferrule_blob) -> Result<ferrule_view> {
    let mut view = EMPTY_VIEW;
    call!(ferrule_blob_view(blob, &raw mut view)).map(|()| view)
}

#[inline]
fn describe(view: &ferrule_view, words: &mut Words) -> Result<()> {
    let rank = view.rank as usize;
    words.extend_from_slice(&[
        view.blob.id as i64,
        view.size as i64,
        view.count as i64,
        view.generation as i64,
        view.kind.into(),
        view.dtype.into(),
        (view.flags & FERRULE_READ_ONLY).into(),
        view.rank.into(),
        view.parts as i64,
    ]);
    if rank <= FERRULE_VIEW_RANK {
        words.extend_from_slice(&view.shape[..rank]);
    } else {
        let start = words.len();
        words.resize(start + rank, 0);
        call!(ferrule_blob_shape(view.blob, words[start..].as_mut_ptr(), rank, std::ptr::null_mut()))?;
    }
    if view.blob.id == 0 {
        let start = words.len();
        words.resize(start + view.size.div_ceil(8), 0);
        // SAFETY: a view without a handle describes `size` bytes at `data`, and `words` has just grown by as many.
        unsafe { words[start..].as_mut_ptr().cast::<u8>().copy_from(view.data.cast(), view.size) };
    }
    Ok(())
}

fn release(blobs: impl Iterator<Item = ferrule_blob>) {
    blobs.for_each(|blob| _ = call!(ferrule_blob_release(blob)));
}

/// Encodes the views, and has `new_array` copy the words to Java, which then owns the views' handles. On
/// failure, releases the handles.
#[inline]
pub fn new_reply_of_views<'local>(
    views: &[ferrule_view],
    new_array: impl FnOnce(&[i64]) -> Result<JByteArray<'local>>,
) -> Result<JByteArray<'local>> {
    let mut words = Words::new();
    let reply = views.iter().try_for_each(|view| describe(view, &mut words)).and_then(|()| new_array(&words));
    reply.inspect_err(|_| release(views.iter().map(|view| view.blob)))
}

/// For a run that was queued, a reply of one word: its future, which Java then owns. No blob is that short.
#[inline]
pub fn reply_if_queued<'local>(
    future: ferrule_future,
    new_array: impl FnOnce(&[i64]) -> Result<JByteArray<'local>>,
) -> Option<Result<JByteArray<'local>>> {
    let release = |_: &_| _ = call!(ferrule_future_release(future));
    (future.id != 0).then(|| new_array(&[future.id as i64]).inspect_err(release))
}

/// Makes a reply, through which Java takes ownership of the handles. On failure, releases the handles.
pub fn new_reply_of_all<'local>(env: &mut Env<'local>, blobs: &[ferrule_blob]) -> Result<JByteArray<'local>> {
    let mut words = Words::new();
    let described = blobs.iter().try_for_each(|&blob| describe(&view(blob)?, &mut words));
    described.and_then(|()| env.new_bytes(&words)).inspect_err(|_| release(blobs.iter().copied()))
}

pub fn new_reply<'local>(env: &mut Env<'local>, blob: ferrule_blob) -> Result<JByteArray<'local>> {
    new_reply_of_all(env, &[blob])
}
