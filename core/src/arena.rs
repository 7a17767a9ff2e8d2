//! The memory behind blobs and behind the engine's tensors.
//!
//! Large blocks are mapped one by one and kept for reuse, because fresh pages cost more than most
//! operators. Unlike the runtime's own arena, a live block pins nothing but itself, so a kept output never
//! holds a closed model's memory.

use std::cell::Cell;
use std::ptr::NonNull;

use crate::sys::GlobalMutex;

use crate::error::{Result, bail, error};
use crate::sys;

/// Blocks from this size on come from the arena; smaller ones come from `malloc`.
const LARGE: usize = 64 << 10;

const SEARCHED: usize = 128;

/// Uninitialised or stale memory, aligned to at least 16 bytes.
pub(crate) struct Block {
    start: NonNull<u8>,
    capacity: usize,
}

// SAFETY: a block is plain memory with one owner.
unsafe impl Send for Block {}
// SAFETY: `&Block` gives out only a raw pointer.
unsafe impl Sync for Block {}

struct Arena {
    /// Address and size of the idle blocks, oldest first.
    idle: Vec<(usize, usize)>,
    idle_bytes: usize,
    used_bytes: usize,
    peak_bytes: usize,
    limit: usize,
}

static ARENA: GlobalMutex<Arena> = GlobalMutex::new(Arena {
    idle: Vec::new(),
    idle_bytes: 0,
    used_bytes: 0,
    peak_bytes: 0,
    limit: usize::MAX,
});

thread_local!(static IS_LOADING: Cell<bool> = const { Cell::new(false) });

/// Does `load`, and gives each block that this thread frees meanwhile straight back to the system. A load frees
/// much that no run will want, and keeping it would add to the peak of memory.
pub(crate) fn without_reuse<T>(load: impl FnOnce() -> T) -> T {
    while_loading(true, load)
}

/// Suspends [`without_reuse`], for a part of a load that allocates and frees the same sizes again and again.
pub(crate) fn with_reuse<T>(work: impl FnOnce() -> T) -> T {
    while_loading(false, work)
}

fn while_loading<T>(is_loading: bool, work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_LOADING.set(self.0);
        }
    }
    let _restore = Restore(IS_LOADING.replace(is_loading));
    work()
}

impl Block {
    #[inline]
    pub fn new(size: usize) -> Result<Self> {
        if size >= LARGE {
            return Ok(Self::large(size)?.0);
        }
        match sys::heap_allocate(size) {
            Some(start) => Ok(Self { start, capacity: size }),
            None => Err(error!(OutOfMemory, "cannot allocate {size} bytes")),
        }
    }

    pub fn zeroed(size: usize) -> Result<Self> {
        let (block, is_fresh) = if size >= LARGE { Self::large(size)? } else { (Self::new(size)?, false) };
        if !is_fresh {
            // SAFETY: the block has room for `size` bytes.
            unsafe { block.start.write_bytes(0, size) };
        }
        Ok(block)
    }

    /// Also says whether the block is newly mapped, and so is zeros that take no memory yet.
    fn large(size: usize) -> Result<(Self, bool)> {
        let capacity = size.checked_next_multiple_of(4096).filter(|&bytes| bytes <= isize::MAX as usize);
        let capacity = capacity.ok_or_else(|| error!(OutOfMemory, "cannot allocate {size} bytes"))?;
        let mut arena = ARENA.lock();
        if let Some(block) = arena.reuse(capacity) {
            return Ok((block, false));
        }
        let used = arena.used_bytes.saturating_add(capacity);
        if used > arena.limit {
            bail!(
                OutOfMemory,
                "cannot allocate {size} bytes: {} are in use and arena_limit is {}",
                arena.used_bytes,
                arena.limit
            );
        }
        let map_without_idle = || {
            unmap(arena.evict_down_to(0));
            sys::map_memory(capacity)
        };
        let Some(start) = sys::map_memory(capacity).or_else(map_without_idle) else {
            bail!(OutOfMemory, "cannot allocate {size} bytes: the system refused");
        };
        arena.used_bytes = used;
        arena.peak_bytes = arena.peak_bytes.max(used);
        // A quarter above the peak leaves room for blocks of several sizes, and bounds what idles.
        let ceiling = (arena.peak_bytes + arena.peak_bytes / 4).min(arena.limit);
        let evicted = arena.evict_down_to(ceiling - used);
        drop(arena);
        unmap(evicted);
        Ok((Self { start, capacity }, true))
    }

    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        if self.capacity < LARGE {
            // SAFETY: small blocks come from `malloc`, and this is their only owner.
            return unsafe { sys::heap_free(self.start) };
        }
        let mut arena = ARENA.lock();
        arena.used_bytes -= self.capacity;
        if IS_LOADING.get() {
            drop(arena);
            return unmap(vec![(self.start.as_ptr() as usize, self.capacity)]);
        }
        arena.idle_bytes += self.capacity;
        arena.idle.push((self.start.as_ptr() as usize, self.capacity));
    }
}

impl Arena {
    /// The smallest idle block that holds `size` and wastes at most half of itself; the warmest of equals.
    fn reuse(&mut self, size: usize) -> Option<Block> {
        let room = self.limit.saturating_sub(self.used_bytes);
        let fits = |capacity: usize| capacity >= size && capacity / 2 <= size && capacity <= room;
        // Only the latest are looked at, so that a long list does not slow every run.
        let candidates = self.idle.iter().enumerate().rev().take(SEARCHED).filter(|(_, block)| fits(block.1));
        let (address, capacity) = self.idle.remove(candidates.min_by_key(|(_, block)| block.1)?.0);
        self.idle_bytes -= capacity;
        self.used_bytes += capacity;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
        Some(Block { start: NonNull::new(address as *mut u8)?, capacity })
    }

    fn evict_down_to(&mut self, idle_bytes: usize) -> Vec<(usize, usize)> {
        let mut count = 0;
        while self.idle_bytes > idle_bytes {
            self.idle_bytes -= self.idle[count].1;
            count += 1;
        }
        self.idle.drain(..count).collect()
    }
}

fn unmap(blocks: Vec<(usize, usize)>) {
    for (address, size) in blocks {
        // SAFETY: an evicted block is a whole mapping that nothing refers to.
        unsafe { sys::unmap_memory(address as *mut u8, size) };
    }
}

/// Gives idle memory back to the system, and returns how many bytes of it were the arena's.
pub fn trim() -> usize {
    sys::release_free_heap();
    release_idle()
}

/// Like [`trim`], but leaves the host's heap alone.
pub(crate) fn release_idle() -> usize {
    let mut arena = ARENA.lock();
    let bytes = arena.idle_bytes;
    arena.peak_bytes = arena.used_bytes;
    let evicted = arena.evict_down_to(0);
    drop(arena);
    unmap(evicted);
    bytes
}

/// Caps the bytes in use; 0 lifts the cap.
pub(crate) fn set_limit(bytes: usize) {
    ARENA.lock().limit = if bytes == 0 { usize::MAX } else { bytes };
    release_idle();
}

/// The bytes of the arena that are in use, and those that are idle.
pub(crate) fn usage() -> (usize, usize) {
    let arena = ARENA.lock();
    (arena.used_bytes, arena.idle_bytes)
}
