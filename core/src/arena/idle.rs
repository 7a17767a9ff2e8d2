//! The idle ranges of the arena, sorted into size classes so that every operation takes constant time.
//!
//! A request takes the front of a range and leaves the rest idle, and a freed block merges with its idle neighbours.
//! So the same pages serve whatever sizes come next: those of a growing cache, or of shapes that alternate. The
//! scheme is known as two-level segregated fit (TLSF).

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Pages;

/// Each doubling of size is divided into `1 << STEP_BITS` classes.
const STEP_BITS: u32 = 4;
const CLASSES: usize = (usize::BITS << STEP_BITS) as usize;

/// How many ranges of a request's own class are tried. They may be too small, unlike those of higher classes.
const MAX_TRIED: usize = 8;

/// The class of a size of at least one page. A larger size never has a lower class.
fn class_of(size: usize) -> usize {
    let doubling = size.ilog2();
    let step = (size >> (doubling - STEP_BITS)) & ((1 << STEP_BITS) - 1);
    (doubling << STEP_BITS) as usize + step
}

pub(super) struct IdleRanges {
    /// The ranges of each class. The last is the latest, which is the likeliest to be in the CPU's cache.
    classes: [Vec<Pages>; CLASSES],
    /// One bit for each class, set if it has a range.
    occupied: [u64; CLASSES / 64],
    /// A range's class and its position there, by its start.
    places: FxHashMap<usize, (usize, usize)>,
    /// A range's start, by its end.
    starts: FxHashMap<usize, usize>,
    bytes: usize,
}

impl IdleRanges {
    pub const fn new() -> Self {
        Self {
            classes: [const { Vec::new() }; CLASSES],
            occupied: [0; CLASSES / 64],
            places: FxHashMap::with_hasher(FxBuildHasher),
            starts: FxHashMap::with_hasher(FxBuildHasher),
            bytes: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds a range, merged with the idle ranges that it touches.
    pub fn add(&mut self, pages: Pages) {
        let start = self.take_ending_at(pages.start).start;
        let end = self.remove(pages.end).map_or(pages.end, |next| next.end);
        self.insert(start..end);
    }

    /// Takes `size` bytes from the front of a range in the lowest class that has room.
    pub fn take(&mut self, size: usize) -> Option<Pages> {
        let class = class_of(size);
        let close_fit = self.classes[class].iter().rev().take(MAX_TRIED).find(|pages| pages.len() >= size);
        let start = close_fit.or_else(|| self.lowest_from(class + 1))?.start;
        self.take_front(start, size)
    }

    /// Takes at most `size` bytes from the front of one of the smallest ranges.
    pub fn take_smallest(&mut self, size: usize) -> Option<Pages> {
        self.take_front(self.lowest_from(0)?.start, size)
    }

    /// The size of the range that ends at `end`, or 0 if there is none.
    pub fn size_ending_at(&self, end: usize) -> usize {
        self.starts.get(&end).map_or(0, |start| end - start)
    }

    /// Takes the range that ends at `end`. If there is none, the result is the empty range at `end`.
    pub fn take_ending_at(&mut self, end: usize) -> Pages {
        self.starts.get(&end).copied().and_then(|start| self.remove(start)).unwrap_or(end..end)
    }

    /// The latest range of the first class, counting from `class`, that has any.
    fn lowest_from(&self, class: usize) -> Option<&Pages> {
        let mut mask = u64::MAX << (class % 64);
        for (word, bits) in self.occupied.iter().enumerate().skip(class / 64) {
            if bits & mask != 0 {
                return self.classes[word * 64 + (bits & mask).trailing_zeros() as usize].last();
            }
            mask = u64::MAX;
        }
        None
    }

    fn take_front(&mut self, start: usize, size: usize) -> Option<Pages> {
        let whole = self.remove(start)?;
        let cut = start + size.min(whole.len());
        self.insert(cut..whole.end);
        Some(start..cut)
    }

    fn insert(&mut self, pages: Pages) {
        if pages.is_empty() {
            return;
        }
        let class = class_of(pages.len());
        self.bytes += pages.len();
        self.occupied[class / 64] |= 1 << (class % 64);
        self.places.insert(pages.start, (class, self.classes[class].len()));
        self.starts.insert(pages.end, pages.start);
        self.classes[class].push(pages);
    }

    fn remove(&mut self, start: usize) -> Option<Pages> {
        let (class, position) = self.places.remove(&start)?;
        let list = &mut self.classes[class];
        let pages = list.swap_remove(position);
        if let Some(moved) = list.get(position) {
            self.places.insert(moved.start, (class, position));
        }
        if list.is_empty() {
            self.occupied[class / 64] &= !(1 << (class % 64));
        }
        self.starts.remove(&pages.end);
        self.bytes -= pages.len();
        Some(pages)
    }
}
