//! The handle table: ids that can be checked, over objects that outlive the calls using them.
//!
//! An id is `kind:8 | generation:24 | slot:32`. A slot's state is the id's upper half, a live bit and a count
//! of the calls that use the object. A lookup takes no lock. Releasing an id clears the live bit, and the last
//! call that uses the object then frees it. The generation goes up each time a slot is reused, so that a stale
//! id never matches.

use std::ops::Deref;
use std::sync::OnceLock;

use std::sync::atomic::Ordering;
#[cfg(loom)]
use {
    crate::sync::Mutex,
    loom::{cell::UnsafeCell, sync::atomic::AtomicU64},
};
#[cfg(not(loom))]
use {ferrule_core::internal::Mutex, plain::UnsafeCell, std::sync::atomic::AtomicU64};

/// cbindgen:ignore
#[cfg(not(loom))]
mod plain {
    /// The standard cell, with the interface that lets `loom` watch it.
    pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub fn new(value: T) -> Self {
            Self(value.into())
        }
        pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }
        pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }
}

const LIVE: u64 = 1 << 31;
/// The bits of a state that count its entries.
const USERS: u64 = LIVE - 1;
/// The bits that an id and its slot's state have in common: the kind and the generation.
const TAG: u64 = !0 << 32;
/// A slot that reaches this generation is never reused, so that no id is given out twice.
const LAST_GENERATION: u64 = if cfg!(test) { 3 } else { (1 << 24) - 1 };
/// Chunk `n` has `FIRST_CHUNK << n` slots, so that slots never move.
const FIRST_CHUNK: u64 = if cfg!(test) { 2 } else { 256 };
const CHUNKS: usize = 23;

struct Slot<T> {
    state: AtomicU64,
    value: UnsafeCell<Option<T>>,
}

pub(crate) struct Vacancies {
    free: Vec<u32>,
    /// How many slots were ever handed out.
    used: u32,
    /// How many slots hold an object.
    live: usize,
}

pub(crate) struct Table<T> {
    chunks: [OnceLock<Box<[Slot<T>]>>; CHUNKS],
    pub vacancies: Mutex<Vacancies>,
}

// SAFETY: a value is written only while its slot is not live and has no users, when one thread alone can reach
// it. At other times threads only share it (`T: Sync`), and any of them may be the one to drop it (`T: Send`).
unsafe impl<T: Send + Sync> Sync for Table<T> {}

/// A use of an object, which keeps it from being freed.
pub(crate) struct Entry<'a, T> {
    table: &'a Table<T>,
    slot: &'a Slot<T>,
    index: u32,
}

/// The chunk that holds a slot, and the slot's position in it.
fn locate(index: u32) -> (usize, usize) {
    let chunk = (u64::from(index) / FIRST_CHUNK + 1).ilog2();
    (chunk as usize, (u64::from(index) - FIRST_CHUNK * ((1 << chunk) - 1)) as usize)
}

pub(crate) fn kind_of(id: u64) -> u8 {
    (id >> 56) as u8
}

impl<T> Table<T> {
    pub const fn new() -> Self {
        let vacancies = Mutex::new(Vacancies { free: Vec::new(), used: 0, live: 0 });
        Self { chunks: [const { OnceLock::new() }; CHUNKS], vacancies }
    }

    #[inline]
    fn slot(&self, index: u32) -> Option<&Slot<T>> {
        let (chunk, offset) = locate(index);
        self.chunks.get(chunk)?.get()?.get(offset)
    }

    /// The id of a new entry; `None` if there is no memory or slot for it.
    #[inline]
    pub fn insert(&self, kind: u8, value: T) -> Option<u64> {
        let mut vacancies = self.vacancies.lock();
        let index = vacancies.free.pop().or_else(|| self.grow(&mut vacancies))?;
        vacancies.live += 1;
        drop(vacancies);
        let slot = self.slot(index)?;
        let generation = (slot.state.load(Ordering::Acquire) >> 32 & 0xFF_FFFF) + 1;
        let tag = u64::from(kind) << 56 | generation << 32;
        // SAFETY: this thread alone took the slot from the free list, and no lookup succeeds until the store
        // below makes it live. The cell holds `None`, so nothing is leaked by overwriting it.
        slot.value.with_mut(|cell| unsafe { cell.write(Some(value)) });
        slot.state.store(tag | LIVE, Ordering::Release);
        Some(tag | u64::from(index))
    }

    /// Takes a slot that was never used, and allocates its chunk if it is the first of it.
    #[cold]
    fn grow(&self, vacancies: &mut Vacancies) -> Option<u32> {
        let (chunk, offset) = locate(vacancies.used);
        if offset == 0 {
            let (cell, size) = (self.chunks.get(chunk)?, (FIRST_CHUNK << chunk) as usize);
            let mut slots = Vec::new();
            slots.try_reserve_exact(size).ok()?;
            // Make room for every slot in the free list now, so that a release never has to allocate.
            vacancies.free.try_reserve(vacancies.used as usize + size).ok()?;
            slots.resize_with(size, || Slot { state: AtomicU64::new(0), value: UnsafeCell::new(None) });
            cell.set(slots.into()).ok()?;
        }
        vacancies.used += 1;
        Some(vacancies.used - 1)
    }

    /// If the id is live, adds a user to its slot and sets the live bit to `live`, in one atomic step.
    #[inline]
    fn acquire(&self, id: u64, live: u64) -> Option<Entry<'_, T>> {
        let slot = self.slot(id as u32)?;
        let add_user = |state: u64| (state & !USERS == id & TAG | LIVE).then(|| (state & !LIVE | live) + 1);
        slot.state.fetch_update(Ordering::Acquire, Ordering::Relaxed, add_user).ok()?;
        Some(Entry { table: self, slot, index: id as u32 })
    }

    #[inline]
    pub fn get(&self, id: u64) -> Option<Entry<'_, T>> {
        self.acquire(id, LIVE)
    }

    /// Makes the id stale. The object is freed when the returned entry, and every other, is gone.
    #[inline]
    pub fn remove(&self, id: u64) -> Option<Entry<'_, T>> {
        self.acquire(id, 0)
    }

    /// How many objects are not yet freed.
    pub fn len(&self) -> usize {
        self.vacancies.lock().live
    }
}

impl<T> Deref for Entry<'_, T> {
    type Target = T;
    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this entry counts as a user, and a slot's value is neither written nor taken while it has one.
        // `acquire` saw the slot live, which `insert` makes it only after writing `Some`.
        self.slot.value.with(|cell| unsafe { (*cell).as_ref().unwrap_unchecked() })
    }
}

impl<T> Drop for Entry<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let state = self.slot.state.fetch_sub(1, Ordering::AcqRel) - 1;
        if state & !TAG != 0 {
            return;
        }
        // SAFETY: the slot is not live, so it gains no user, and this was its last one. The `AcqRel` above puts
        // the others' reads before this write, and `insert` cannot have the slot until it is in the free list.
        let value = self.slot.value.with_mut(|cell| unsafe { (*cell).take() });
        let mut vacancies = self.table.vacancies.lock();
        vacancies.live -= 1;
        if state >> 32 & 0xFF_FFFF < LAST_GENERATION {
            vacancies.free.push(self.index);
        }
        drop(vacancies);
        // The object is dropped after the lock is released, because that may run a caller's deleter.
        drop(value);
    }
}

#[cfg(test)]
mod tests;
