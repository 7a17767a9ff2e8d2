//! The elements of a string tensor.

use crate::error::{Result, bail, error};

/// Byte strings stored end to end. They may hold NUL and need not be UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Strings {
    bytes: Vec<u8>,
    /// The offset in `bytes` at which each string ends.
    ends: Vec<usize>,
}

impl Strings {
    /// Cuts `bytes` into strings of these lengths, which must add up to its size.
    pub fn from_lengths(bytes: &[u8], lengths: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut end = 0_usize;
        let advance = |length| {
            end = end.saturating_add(length);
            end
        };
        let ends = lengths.into_iter().map(advance).collect();
        if end != bytes.len() {
            bail!(BadArgument, "the string lengths add up to {end}, but {} bytes were given", bytes.len());
        }
        let mut copy = Vec::new();
        copy.try_reserve_exact(end).map_err(|_| error!(OutOfMemory, "cannot allocate {end} bytes"))?;
        copy.extend_from_slice(bytes);
        Ok(Self { bytes: copy, ends })
    }

    pub(crate) fn from_ends(bytes: Vec<u8>, ends: Vec<usize>) -> Self {
        debug_assert!(ends.is_sorted() && ends.last().copied().unwrap_or(0) == bytes.len());
        Self { bytes, ends }
    }

    /// `count` empty strings.
    pub(super) fn empty(count: usize) -> Result<Self> {
        let mut ends = Vec::new();
        ends.try_reserve_exact(count).map_err(|_| error!(OutOfMemory, "cannot allocate {count} strings"))?;
        ends.resize(count, 0);
        Ok(Self { bytes: Vec::new(), ends })
    }

    /// How many strings there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The string at `index`.
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        (index < self.len()).then(|| self.span(index..index + 1))
    }

    /// The strings in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.span(index..index + 1))
    }

    /// The bytes of a range of strings, end to end.
    ///
    /// # Panics
    /// If the range reaches past the last string.
    #[doc(hidden)]
    pub fn span(&self, range: std::ops::Range<usize>) -> &[u8] {
        let start_of = |index: usize| if index == 0 { 0 } else { self.ends[index - 1] };
        &self.bytes[start_of(range.start)..start_of(range.end)]
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl<S: AsRef<[u8]>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut strings = Self::default();
        for item in items {
            strings.bytes.extend_from_slice(item.as_ref());
            strings.ends.push(strings.bytes.len());
        }
        strings
    }
}
