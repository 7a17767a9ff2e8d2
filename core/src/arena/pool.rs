//! The arena's policy and accounting: when to map more memory, and how much may stay idle.
//!
//! The pool grows into reservations, which are ranges of addresses with no memory behind them yet. Blocks that are
//! cut from one reservation are neighbours, so they merge when they are freed.

use std::fmt;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::account::Purpose;
use super::idle::IdleRanges;
use super::{Pages, pointer};
use crate::sys;

/// The least room that a new reservation leaves for later blocks.
const MIN_HEADROOM: usize = 32 << 20;
const MAX_RESERVATIONS: usize = 16;

/// A peak and a quarter more, which allows for idle ranges that are too small to be of use.
fn with_margin(peak: usize) -> usize {
    peak + peak / 4
}

#[derive(Default)]
struct Usage {
    bytes: usize,
    peak: usize,
}

impl Usage {
    fn add(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.peak = self.peak.max(self.bytes);
    }
}

pub(super) struct Taken {
    pub pages: Pages,
    /// How many bytes at the start may hold old data. The rest are zeros.
    pub reused_bytes: usize,
}

#[derive(Debug)]
pub(super) enum Refusal {
    Limit { used: usize, limit: usize },
    System,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Limit { used, limit } => write!(f, "{used} are in use and arena_limit is {limit}"),
            Self::System => f.write_str("the system refused"),
        }
    }
}

pub(super) struct Pool {
    used: Usage,
    /// The part of the used bytes that will become idle when it is freed.
    reusable_bytes: usize,
    limit: usize,
    idle: IdleRanges,
    /// The unused end of each reservation.
    reservations: Vec<Pages>,
    accounts: FxHashMap<u64, Usage>,
    last_account: u64,
    /// Ranges that the caller must unmap; see [`Self::take_evicted`].
    evicted: Vec<Pages>,
}

impl Pool {
    pub const fn new() -> Self {
        Self {
            used: Usage { bytes: 0, peak: 0 },
            reusable_bytes: 0,
            limit: usize::MAX,
            idle: IdleRanges::new(),
            reservations: Vec::new(),
            accounts: FxHashMap::with_hasher(FxBuildHasher),
            last_account: 0,
            evicted: Vec::new(),
        }
    }

    /// The bytes in use, and those that are idle.
    pub fn usage(&self) -> (usize, usize) {
        (self.used.bytes, self.idle.bytes())
    }

    /// The ranges that the pool has given up since the last call. They are still mapped.
    pub fn take_evicted(&mut self) -> Vec<Pages> {
        std::mem::take(&mut self.evicted)
    }

    /// Takes `size` bytes, which are whole pages.
    pub fn take(&mut self, size: usize, purpose: Purpose) -> Result<Taken, Refusal> {
        if size > self.limit.saturating_sub(self.used.bytes) {
            return Err(Refusal::Limit { used: self.used.bytes, limit: self.limit });
        }
        let taken = if !purpose.reuse {
            let start = sys::map_memory(size).ok_or(Refusal::System)?.as_ptr().expose_provenance();
            Taken { pages: start..start + size, reused_bytes: 0 }
        } else if let Some(pages) = self.idle.take(size) {
            Taken { pages, reused_bytes: size }
        } else {
            self.grow(size).ok_or(Refusal::System)?
        };
        self.used.add(size);
        if purpose.reuse {
            self.reusable_bytes += size;
            if let Some(account) = self.accounts.get_mut(&purpose.account) {
                account.add(size);
            }
        }
        self.evict_down_to(with_margin(self.used.peak).min(self.limit) - self.used.bytes);
        Ok(taken)
    }

    /// Takes back what [`Self::take`] gave for the same purpose.
    pub fn give_back(&mut self, pages: Pages, purpose: Purpose) {
        self.used.bytes -= pages.len();
        if !purpose.reuse {
            return self.evicted.push(pages);
        }
        self.reusable_bytes -= pages.len();
        if let Some(account) = self.accounts.get_mut(&purpose.account) {
            account.bytes -= pages.len();
        }
        self.idle.add(pages);
    }

    /// Makes a block from the front of a reservation, and from the idle range just before it if there is one.
    fn grow(&mut self, size: usize) -> Option<Taken> {
        let missing = |unused: &Pages| size.saturating_sub(self.idle.size_ending_at(unused.start));
        let with_room =
            self.reservations.iter().enumerate().filter(|(_, unused)| missing(unused) <= unused.len());
        let (index, missing) = match with_room.min_by_key(|(_, unused)| missing(unused)) {
            Some((index, unused)) => (index, missing(unused)),
            None => (self.reserve(size)?, size),
        };
        let unused = self.reservations[index].clone();
        let end = self.commit_end(unused.start + missing, size).min(unused.end);
        // SAFETY: the range is a part of a reservation that nothing uses yet.
        unsafe { sys::commit_memory(pointer(unused.start), end - unused.start) }.then_some(())?;
        self.reservations[index].start = end;
        let reused = self.idle.take_ending_at(unused.start);
        let pages = reused.start..reused.start + size;
        sys::memory_checker::idle(pointer(unused.start), end - unused.start);
        self.idle.add(pages.end..end);
        Some(Taken { pages, reused_bytes: reused.len().min(size) })
    }

    /// Where to stop committing memory for a block of `size` bytes that ends at `end`.
    ///
    /// Only a huge page that is committed whole is faulted in at once, so it pays to round up. But all of it then
    /// becomes resident. So a small pool does not round, nor does a block that is mostly huge pages anyway.
    fn commit_end(&self, end: usize, size: usize) -> usize {
        let huge_page = sys::huge_page_size();
        let should_round = self.pooled_bytes() >= 8 * huge_page && size < 4 * huge_page;
        if should_round { end.next_multiple_of(huge_page) } else { end }
    }

    fn pooled_bytes(&self) -> usize {
        self.reusable_bytes + self.idle.bytes()
    }

    /// Adds a reservation with room for at least `size` bytes, and returns its index.
    fn reserve(&mut self, size: usize) -> Option<usize> {
        // Growing by half each time keeps the reservations few, and so the idle ranges long.
        let headroom =
            (size.max(self.pooled_bytes()) / 2).max(MIN_HEADROOM).next_multiple_of(sys::page_size());
        let reserve = |size| {
            let start = sys::reserve_addresses(size)?.as_ptr().expose_provenance();
            Some(start..start + size)
        };
        let reservation = reserve(size + headroom).or_else(|| reserve(size))?;
        self.reservations.retain(|unused| !unused.is_empty());
        if self.reservations.len() == MAX_RESERVATIONS {
            self.evicted.push(self.reservations.remove(0));
        }
        self.reservations.push(reservation);
        Some(self.reservations.len() - 1)
    }

    /// Evicts the smallest idle ranges, which are the least useful, until at most `kept` bytes are idle.
    fn evict_down_to(&mut self, kept: usize) {
        while self.idle.bytes() > kept {
            let excess = (self.idle.bytes() - kept).next_multiple_of(sys::page_size());
            self.evicted.extend(self.idle.take_smallest(excess));
        }
    }

    /// Evicts all that is not in use, forgets the peaks, and returns how many bytes were idle.
    pub fn trim(&mut self) -> usize {
        let idle_bytes = self.idle.bytes();
        self.evict_down_to(0);
        self.evicted.extend(self.reservations.drain(..).filter(|unused| !unused.is_empty()));
        self.accounts.values_mut().chain([&mut self.used]).for_each(|usage| usage.peak = usage.bytes);
        idle_bytes
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
        self.trim();
    }

    pub fn open_account(&mut self) -> u64 {
        self.last_account += 1;
        self.accounts.insert(self.last_account, Usage::default());
        self.last_account
    }

    /// See [`super::Account::close`]. Closing an account again does nothing.
    pub fn close_account(&mut self, id: u64, is_complete: bool) -> usize {
        let Some(closed) = self.accounts.remove(&id) else { return 0 };
        if self.accounts.is_empty() {
            return self.trim();
        }
        let idle_bytes = self.idle.bytes();
        // Twice the peak also covers the gaps between the model's blocks, and inputs of a like size.
        let own_share = if is_complete { 2 * closed.peak } else { idle_bytes };
        let others_need: usize = self.accounts.values().map(|open| with_margin(open.peak) - open.bytes).sum();
        self.evict_down_to(others_need.max(idle_bytes.saturating_sub(own_share)));
        // The closed model's part of the peak must not let other memory stay idle in its place.
        self.used.peak = self.used.peak.min(self.used.bytes + self.idle.bytes());
        idle_bytes - self.idle.bytes()
    }
}
