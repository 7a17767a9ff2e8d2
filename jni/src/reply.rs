//! Blobs on their way to Java, all described in one `byte[]` that `Reply.java` reads.
//!
//! A blob is these 64-bit words: handle, size, count, generation, kind, dtype, flags, rank, parts, and the
//! shape. With a zero handle its bytes follow, padded to a whole word.

use ferrule::{FERRULE_VIEW_RANK, ferrule_blob, ferrule_view};

use crate::env::{Bytes, Env, Words};
use crate::failure::Result;

pub const NO_VIEW: ferrule_view = {
    // SAFETY: a view is integers and pointers.
    unsafe { std::mem::zeroed() }
};

pub fn view(blob: ferrule_blob) -> Result<ferrule_view> {
    let mut view = NO_VIEW;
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
        view.flags.into(),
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
        // SAFETY: a view without a handle describes `size` bytes at `data`, and room for them was just made.
        unsafe { words[start..].as_mut_ptr().cast::<u8>().copy_from(view.data.cast(), view.size) };
    }
    Ok(())
}

fn release(blobs: impl Iterator<Item = ferrule_blob>) {
    blobs.for_each(|blob| _ = call!(ferrule_blob_release(blob)));
}

/// Hands the views' handles over to Java, or releases them.
#[inline]
pub fn give_views(env: Env, views: &[ferrule_view]) -> Result<Bytes> {
    let mut words = Words::new();
    let reply =
        views.iter().try_for_each(|view| describe(view, &mut words)).and_then(|()| env.new_bytes(&words));
    reply.inspect_err(|_| release(views.iter().map(|view| view.blob)))
}

/// Hands the handles over to Java, or releases them.
pub fn give_all(env: Env, blobs: &[ferrule_blob]) -> Result<Bytes> {
    let mut words = Words::new();
    let described = blobs.iter().try_for_each(|&blob| describe(&view(blob)?, &mut words));
    described.and_then(|()| env.new_bytes(&words)).inspect_err(|_| release(blobs.iter().copied()))
}

pub fn give(env: Env, blob: ferrule_blob) -> Result<Bytes> {
    give_all(env, &[blob])
}
