//! Hashes of large contents, which several threads compute in pieces. They detect accidental
//! changes, and are not cryptographic.

use std::fs::File;
use std::io;

use crate::sync::Mutex;
use twox_hash::XxHash3_128;

use crate::{parallel, sys};

/// Small enough to be hashed while it is in the CPU's cache.
const PIECE: usize = 256 << 10;
/// A thread is not worth starting for fewer pieces, and more threads than this only wait for memory.
const PIECES_A_THREAD: usize = 16;
const MAX_THREADS: usize = 8;

pub(super) fn of_bytes(bytes: &[u8], threads: usize) -> u128 {
    let hash = |start: usize, buffer: &mut [u8]| Ok(XxHash3_128::oneshot(&bytes[start..][..buffer.len()]));
    in_pieces(bytes.len(), threads, hash).expect("memory can be read")
}

/// The same as [`of_bytes`] gives for the file's contents.
pub(super) fn of_file(file: &File, threads: usize) -> io::Result<u128> {
    let hash = |start, buffer: &mut [u8]| {
        sys::read_exact_at(file, buffer, start).map(|()| XxHash3_128::oneshot(buffer))
    };
    in_pieces(file.metadata()?.len() as usize, threads, hash)
}

/// `hash` gets the start of a piece, and a buffer of its size.
fn in_pieces(
    size: usize,
    threads: usize,
    hash: impl Fn(usize, &mut [u8]) -> io::Result<u128> + Sync,
) -> io::Result<u128> {
    let mut hashes = vec![0_u128; size.div_ceil(PIECE)];
    let threads = threads.min(MAX_THREADS).min(hashes.len() / PIECES_A_THREAD);
    let (jobs, outcome) = (Mutex::new((0..size).step_by(PIECE).zip(&mut hashes)), Mutex::new(Ok(())));
    parallel::share("ferrule-hash", threads, || {
        let mut buffer = vec![0; PIECE.min(size)];
        for (start, slot) in std::iter::from_fn(|| jobs.lock().next()) {
            match hash(start, &mut buffer[..PIECE.min(size - start)]) {
                Ok(found) => *slot = found,
                Err(cause) => return *outcome.lock() = Err(cause),
            }
        }
    });
    outcome.into_inner().map(|()| XxHash3_128::oneshot(bytemuck::cast_slice(&hashes)))
}
