//! The fast path of small runs.
//!
//! Wrapping inputs and allocating outputs cost ONNX Runtime more than a small model does. So when the same small
//! shapes come again and again, a set of buffers for them is wrapped once, and later runs copy in and out. This
//! is done only for a graph whose output shapes follow from its input shapes.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::sync::{Mutex, MutexGuard};
use ort::sys;

use super::Names;
use super::wrapped::Wrapped;
use crate::arena::Block;
use crate::engine::{Feed, Results};
use crate::error::Result;
use crate::{Blob, DType};

/// Up to this average size, copying a tensor is cheaper than wrapping it.
const SMALL_BYTES: usize = 4096;
const SLOTS: usize = 16;

pub(super) struct SmallRuns {
    /// Each thread has its own slot, unless there are more threads than slots. No thread waits for one.
    slots: [Padded; SLOTS],
    is_enabled: bool,
}

#[derive(Default)]
#[repr(align(128))]
struct Padded(Mutex<Slot>);

#[derive(Default)]
pub(super) struct Slot {
    buffers: Option<BufferSet>,
    /// A hash of the shapes of the last ordinary run.
    last_seen: u64,
    /// How many ordinary runs in a row have repeated them, and how many must before buffers are made.
    repeats: u32,
    repeats_needed: u32,
}

pub(super) struct BufferSet {
    wrapped: Wrapped,
    inputs: Vec<(usize, Blob)>,
    outputs: Vec<(usize, Blob)>,
    /// The blobs borrow these, so that they do not count as the caller's live bytes.
    _memory: Vec<Block>,
}

impl SmallRuns {
    pub fn new(is_enabled: bool) -> Self {
        Self { slots: Default::default(), is_enabled }
    }

    #[inline]
    pub fn slot(&self) -> Option<MutexGuard<'_, Slot>> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static INDEX: usize = THREADS.fetch_add(1, Ordering::Relaxed) % SLOTS);
        if !self.is_enabled {
            return None;
        }
        self.slots[INDEX.try_with(|index| *index).unwrap_or(0)].0.try_lock()
    }
}

fn are_small<'a>(mut blobs: impl ExactSizeIterator<Item = &'a Blob>) -> bool {
    let budget = blobs.len() * SMALL_BYTES;
    blobs.try_fold(budget, |left, blob| left.checked_sub(blob.size()).filter(|_| blob.is_plain())).is_some()
}

impl Slot {
    /// The buffers, if they were made for these shapes and outputs.
    #[inline]
    pub fn buffers_for(&mut self, inputs: &[Feed], outputs: &[usize]) -> Option<&mut BufferSet> {
        let fits = |(feed, (port, buffer)): (&Feed, &(usize, Blob))| {
            feed.port == *port
                && feed.blob.is_plain()
                && feed.blob.dtype() == buffer.dtype()
                && feed.blob.shape().iter().eq(buffer.shape())
        };
        self.buffers.as_mut().filter(|buffers| {
            buffers.inputs.len() == inputs.len()
                && inputs.iter().zip(&buffers.inputs).all(fits)
                && outputs.iter().eq(buffers.outputs.iter().map(|(port, _)| port))
        })
    }

    /// Notes an ordinary run, and makes buffers once its shapes have repeated enough.
    pub fn observe(&mut self, names: &Names, inputs: &[Feed], outputs: &[usize], results: &[Blob]) {
        if !are_small(inputs.iter().map(|feed| &*feed.blob))
            || !are_small(results.iter())
            || !names.can_bind(outputs)
        {
            return;
        }
        let inputs = || inputs.iter().map(|feed| (feed.port, &*feed.blob));
        let outputs = || outputs.iter().copied().zip(results);
        // A collision only makes the buffers sooner, so the cheapest mix will do.
        let mix =
            |hash: u64, word: i64| (hash.rotate_left(5) ^ word as u64).wrapping_mul(0x517C_C1B7_2722_0A95);
        let note = |hash, (port, blob): (usize, &Blob)| {
            blob.shape().iter().copied().fold(mix(hash, port as i64), mix)
        };
        let seen = inputs().chain(outputs()).fold(1, note);
        self.repeats =
            if std::mem::replace(&mut self.last_seen, seen) == seen { self.repeats + 1 } else { 0 };
        if self.repeats < self.repeats_needed.max(1) {
            return;
        }
        // Back off, or shapes that change every few runs would pay for new buffers each time.
        self.repeats_needed = (2 * self.repeats_needed).clamp(2, 64);
        let mut memory = Vec::new();
        let mut buffer_like = |(port, blob): (usize, &Blob)| {
            // Kernels may read a little past the end.
            let block = Block::zeroed(blob.size() + 64)?;
            // SAFETY: the set keeps the block for as long as the blob, and only its holder uses either.
            let buffer = unsafe {
                Blob::borrow(
                    blob.dtype().unwrap_or(DType::Uint8),
                    blob.shape(),
                    block.start().as_ptr(),
                    blob.size(),
                )
            };
            memory.push(block);
            Ok((port, buffer?))
        };
        let inputs: Result<Vec<_>> = inputs().map(&mut buffer_like).collect();
        let outputs: Result<Vec<_>> = outputs().map(&mut buffer_like).collect();
        if let (Ok(inputs), Ok(outputs)) = (inputs, outputs)
            && let Ok(wrapped) = Wrapped::new(names, &inputs, &outputs)
        {
            self.buffers = Some(BufferSet { wrapped, inputs, outputs, _memory: memory });
        }
    }
}

impl BufferSet {
    /// # Safety
    /// `inputs` are those that [`Slot::buffers_for`] gave this set for, and the pointers are as for [`Wrapped::run`].
    #[inline]
    pub unsafe fn run(
        &mut self,
        session: *mut sys::OrtSession,
        options: *const sys::OrtRunOptions,
        inputs: &[Feed],
        results: &mut Results,
    ) -> Result<()> {
        // SAFETY: each buffer has the size of its input, and `&mut self` makes the buffers this thread's alone.
        unsafe {
            for (feed, (_, buffer)) in inputs.iter().zip(&self.inputs) {
                let bytes = feed.blob.plain_bytes();
                buffer.data().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
            self.wrapped.run(session, options)?;
            for (_, buffer) in &self.outputs {
                let bytes = std::slice::from_raw_parts(buffer.data(), buffer.size());
                results.push(Blob::from_bytes(
                    buffer.dtype().unwrap_or(DType::Uint8),
                    buffer.shape(),
                    bytes,
                )?);
            }
        }
        Ok(())
    }
}
