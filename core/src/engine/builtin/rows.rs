//! Running a plan on any number of rows: block by block, and on several threads if they are many.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::block::Word;
use super::plan::{Buffers, Plan};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::sync::Mutex;
use crate::{arena, parallel};

/// A thread is started for each this many nanoseconds of work. Starting one takes about a fifth of that.
const WORK_PER_THREAD: usize = 150_000;
const CACHE_LINE: usize = 64;

/// The memory of one block.
pub(super) struct Memory {
    block: arena::Block,
    words: usize,
}

impl Memory {
    #[inline]
    pub fn new(plan: &Plan, rows: usize) -> Result<Self> {
        let words = plan.memory_size(rows);
        Ok(Self { block: arena::Block::zeroed(words * size_of::<Word>() + CACHE_LINE)?, words })
    }

    #[inline]
    pub fn words(&mut self) -> &mut [Word] {
        let start = self.block.start().as_ptr();
        let padding = start.addr().wrapping_neg() % CACHE_LINE;
        // SAFETY: the block is initialised, and has room for the padding and the words.
        unsafe { std::slice::from_raw_parts_mut(start.add(padding).cast(), self.words) }
    }
}

/// Runs on this thread, with no allocation and no system call.
///
/// # Safety
/// That of [`Plan::run`], for all the rows.
#[inline]
pub(super) unsafe fn run_here(
    plan: &Plan,
    buffers: Buffers<'_>,
    rows: usize,
    interrupt: Option<&Interrupt>,
    memory: &mut Memory,
) -> Result<()> {
    let mut first = 0;
    while first < rows {
        interrupt.map_or(Ok(()), Interrupt::check)?;
        let end = rows.min(first + plan.block_rows);
        // SAFETY: the caller's promise.
        unsafe { plan.run(buffers, first..end, memory.words()) }?;
        first = end;
    }
    Ok(())
}

/// The threads that a session's runs may start beside their callers', all runs together. Each ends with its run.
pub(super) struct Helpers {
    idle: AtomicUsize,
}

/// Gives helpers back when it is dropped.
struct Hired<'a>(&'a Helpers, usize);

impl Drop for Hired<'_> {
    fn drop(&mut self) {
        self.0.idle.fetch_add(self.1, Relaxed);
    }
}

impl Helpers {
    pub fn new(threads: usize) -> Self {
        Self { idle: (threads - 1).into() }
    }

    /// Runs on as many threads as the work is worth.
    ///
    /// # Safety
    /// That of [`Plan::run`], for all the rows.
    #[inline]
    pub unsafe fn run(
        &self,
        plan: &Plan,
        buffers: Buffers<'_>,
        rows: usize,
        interrupt: Option<&Interrupt>,
    ) -> Result<()> {
        let worth = rows.saturating_mul(plan.cost) / WORK_PER_THREAD;
        // SAFETY: the caller's promise.
        unsafe {
            if worth < 2 || rows <= plan.block_rows {
                return run_here(plan, buffers, rows, interrupt, &mut Memory::new(plan, rows)?);
            }
            self.share(plan, buffers, rows, interrupt, worth.min(rows.div_ceil(plan.block_rows)) - 1)
        }
    }

    unsafe fn share(
        &self,
        plan: &Plan,
        buffers: Buffers<'_>,
        rows: usize,
        interrupt: Option<&Interrupt>,
        wanted: usize,
    ) -> Result<()> {
        let idle = self.idle.update(Relaxed, Relaxed, |idle| idle.saturating_sub(wanted));
        let hired = Hired(self, idle.min(wanted));
        let (next, failure) = (AtomicUsize::new(0), Mutex::new(None::<(usize, Error)>));
        let (buffers, take) = (&buffers, || next.fetch_add(plan.block_rows, Relaxed));
        let work = || {
            let mut memory = Memory::new(plan, rows).map_err(|error| (0, error))?;
            while let first = take()
                && first < rows
            {
                // SAFETY: the promise of `run`, and each block is taken by one thread.
                let run = |()| unsafe {
                    plan.run(*buffers, first..rows.min(first + plan.block_rows), memory.words())
                };
                interrupt.map_or(Ok(()), Interrupt::check).and_then(run).map_err(|error| (first, error))?;
            }
            Ok(())
        };
        parallel::share("ferrule-rows", hired.1 + 1, || {
            if let Err((first, error)) = work() {
                next.store(rows, Relaxed);
                // The earliest failure is the one that a single thread would have met.
                let mut failure = failure.lock();
                if failure.as_ref().is_none_or(|(earliest, _)| first < *earliest) {
                    *failure = Some((first, error));
                }
            }
        });
        failure.into_inner().map_or(Ok(()), |(_, error)| Err(error))
    }
}
