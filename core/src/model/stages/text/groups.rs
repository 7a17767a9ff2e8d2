//! Cutting rows into groups of similar length, each of which is one run of the engine.
//!
//! A padding token costs as much as a real one, and each run has a fixed cost too. So a group grows until its
//! padding would cost more than another run, or until its activations would outgrow the processor's cache.

use crate::engine::Description;

/// The size of a group, padding included, for each thread of a run.
const TOKENS_PER_THREAD: usize = 512;
/// The same for an accelerator, and the most for any number of threads.
const MAX_TOKENS: usize = 16384;
/// The fixed cost of a run is about that of this fraction of a full group.
const RUN_COST_DIVISOR: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct GroupLimits {
    pub rows: usize,
    pub tokens: usize,
    pub padding: usize,
}

impl GroupLimits {
    pub fn new(engine: &Description, rows: usize) -> Self {
        let is_cpu = engine.providers.iter().all(|provider| provider == "cpu");
        let tokens =
            if is_cpu { MAX_TOKENS.min(TOKENS_PER_THREAD * engine.threads.max(1)) } else { MAX_TOKENS };
        Self { rows, tokens, padding: tokens / RUN_COST_DIVISOR }
    }

    /// How many of the first rows form a group, given their lengths from the longest down. It is at least 1.
    pub fn first_group(self, mut lengths: impl Iterator<Item = usize>) -> usize {
        let longest = lengths.next().unwrap_or(0);
        let room = self.rows.min(self.tokens / longest.max(1)).saturating_sub(1);
        let mut padding = 0;
        let fits = |&length: &usize| {
            padding += longest - length;
            // A row without tokens is all padding, so its result would change with the amount.
            padding <= self.padding && (length > 0 || longest == 0)
        };
        1 + lengths.take(room).take_while(fits).count()
    }
}

#[cfg(test)]
mod tests {
    use super::GroupLimits;

    #[test]
    fn a_group_ends_at_whichever_limit_comes_first() {
        let limits = GroupLimits { rows: 4, tokens: 100, padding: 5 };
        let first_group = |lengths: &[usize]| limits.first_group(lengths.iter().copied());
        assert_eq!(first_group(&[10, 8, 7, 7]), 3);
        assert_eq!(first_group(&[10; 6]), 4);
        assert_eq!(first_group(&[50; 3]), 2);
        assert_eq!(first_group(&[500; 2]), 1);
        assert_eq!(first_group(&[1, 0]), 1);
        assert_eq!(first_group(&[0, 0]), 2);
    }
}
