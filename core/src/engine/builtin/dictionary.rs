//! Strings as numbers. Every string in the graph gets one, so that each operator on strings is one on integers.
//!
//! An input string that the graph does not have gets a negative number: the complement of its place in the block.

use bytes::Bytes;
use foldhash::HashMap;

#[derive(Default)]
pub(super) struct Dictionary {
    numbers: HashMap<Bytes, i64>,
    texts: Vec<Bytes>,
}

impl Dictionary {
    pub fn insert(&mut self, text: &[u8]) -> i64 {
        self.number_of(text).unwrap_or_else(|| {
            // A copy, so that the plan does not keep the whole file in memory.
            let (text, number) = (Bytes::copy_from_slice(text), self.texts.len() as i64);
            self.numbers.insert(text.clone(), number);
            self.texts.push(text);
            number
        })
    }

    #[inline]
    pub fn number_of(&self, text: &[u8]) -> Option<i64> {
        self.numbers.get(text).copied()
    }

    #[inline]
    pub fn text_of(&self, number: i64) -> Option<&Bytes> {
        self.texts.get(usize::try_from(number).ok()?)
    }
}
