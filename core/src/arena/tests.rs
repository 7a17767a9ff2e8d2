//! Random use of a pool, checked against a plain list of the blocks that are alive.

use super::account::Purpose;
use super::pool::{Pool, Refusal};
use super::{Pages, pointer, unmap};
use crate::sys;

fn overlap(a: &Pages, b: &Pages) -> bool {
    a.start < b.end && b.start < a.end
}

struct Trial {
    pool: Pool,
    random: fastrand::Rng,
    live: Vec<(Pages, Purpose)>,
    accounts: Vec<u64>,
    limit: usize,
    peak: usize,
}

impl Trial {
    fn used(&self) -> usize {
        self.live.iter().map(|(pages, _)| pages.len()).sum()
    }

    fn allocate(&mut self) {
        let doublings = self.random.u32(0..8);
        let size = self.random.usize(1..=16 << doublings) * sys::page_size();
        let account = self.random.choice(&self.accounts).map_or(0, |&id| id);
        let purpose = Purpose { account, reuse: self.random.u8(0..10) > 0 };
        let fits = self.used() + size <= self.limit;
        let taken = match self.pool.take(size, purpose) {
            Ok(taken) => taken,
            Err(refusal) => return assert!(!fits && matches!(refusal, Refusal::Limit { .. }), "{refusal}"),
        };
        let pages = taken.pages;
        assert!(fits && pages.len() == size && pages.start.is_multiple_of(sys::page_size()));
        assert!(!self.live.iter().any(|(other, _)| overlap(other, &pages)));
        sys::memory_checker::unmapping(pointer(pages.start), size);
        for address in [pages.start, pages.end - 1] {
            // SAFETY: the address is in the block that was just taken.
            let old = unsafe { pointer(address).replace(1) };
            assert!(old == 0 || address < pages.start + taken.reused_bytes, "fresh memory is zeros");
        }
        self.live.push((pages, purpose));
        self.peak = self.peak.max(self.used());
    }

    fn free(&mut self) {
        let (pages, purpose) = self.live.swap_remove(self.random.usize(..self.live.len()));
        let (_, idle) = self.pool.usage();
        self.pool.give_back(pages.clone(), purpose);
        assert_eq!(self.pool.usage().1, idle + if purpose.reuse { pages.len() } else { 0 });
    }

    fn step(&mut self) {
        let (used, idle) = self.pool.usage();
        match self.random.u8(0..200) {
            0 => {
                assert_eq!((self.pool.trim(), self.pool.usage()), (idle, (used, 0)));
                self.peak = used;
            }
            1 => {
                self.limit =
                    if self.random.bool() { usize::MAX } else { used + self.random.usize(..1 << 25) };
                self.pool.set_limit(self.limit);
            }
            2..5 => self.accounts.push(self.pool.open_account()),
            5..8 if !self.accounts.is_empty() => {
                let id = self.accounts.swap_remove(self.random.usize(..self.accounts.len()));
                let released = self.pool.close_account(id, self.random.bool());
                assert_eq!(self.pool.usage(), (used, idle - released));
                assert!(released == idle || !self.accounts.is_empty(), "the last to close releases all");
            }
            _ if self.random.usize(..80) < self.live.len() => self.free(),
            _ => self.allocate(),
        }
        self.check();
    }

    fn check(&mut self) {
        let (used, idle) = self.pool.usage();
        assert_eq!(used, self.used());
        assert!(used + idle <= (self.peak + self.peak / 4).min(self.limit));
        for pages in self.pool.take_evicted() {
            assert!(!pages.is_empty() && !self.live.iter().any(|(live, _)| overlap(live, &pages)));
            unmap(pages);
        }
    }
}

#[test]
#[cfg_attr(miri, ignore = "Miri cannot reserve addresses")]
fn blocks_never_overlap_and_the_counts_stay_exact_and_bounded() {
    for seed in 0..8 {
        let random = fastrand::Rng::with_seed(seed);
        let mut trial =
            Trial { pool: Pool::new(), random, live: vec![], accounts: vec![], limit: usize::MAX, peak: 0 };
        (0..2000).for_each(|_| trial.step());
        while !trial.live.is_empty() {
            trial.free();
        }
        trial.pool.trim();
        trial.check();
        assert_eq!(trial.pool.usage(), (0, 0));
    }
}

#[test]
fn freed_neighbours_merge_in_any_order() {
    const PAGE: usize = 1 << 14;
    let mut order: Vec<usize> = (1..=500).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut order);
    let mut idle = super::idle::IdleRanges::new();
    order.iter().for_each(|page| idle.add(page * PAGE..(page + 1) * PAGE));
    assert_eq!(idle.take(501 * PAGE), None);
    assert_eq!(idle.take(500 * PAGE), Some(PAGE..501 * PAGE));
    assert_eq!(idle.bytes(), 0);
}
