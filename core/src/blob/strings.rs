//! The elements of a string tensor.

use std::mem::MaybeUninit;

use rustc_hash::FxHashMap;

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

    /// No strings yet, with room for `count` of them that have `size` bytes in all.
    #[doc(hidden)]
    pub fn with_capacity(count: usize, size: usize) -> Result<Self> {
        let mut strings = Self::default();
        (strings.ends.try_reserve_exact(count).and_then(|()| strings.bytes.try_reserve_exact(size)))
            .map_err(|_| error!(OutOfMemory, "cannot allocate {count} strings"))?;
        Ok(strings)
    }

    /// Appends a string.
    #[doc(hidden)]
    #[inline]
    pub fn push(&mut self, string: &[u8]) -> Result<()> {
        let size = string.len();
        self.bytes.try_reserve(size).map_err(|_| error!(OutOfMemory, "cannot allocate {size} bytes"))?;
        self.bytes.extend_from_slice(string);
        self.ends.push(self.bytes.len());
        Ok(())
    }

    /// Reads strings that are each followed by the same terminator, which is therefore the last byte.
    #[doc(hidden)]
    pub fn from_terminated(bytes: &[u8]) -> Result<Self> {
        let Some(&terminator) = bytes.last() else { return Ok(Self::default()) };
        let terminators = || memchr::memchr_iter(terminator, bytes);
        let (mut strings, mut start) = (Self::with_capacity(terminators().count(), bytes.len())?, 0);
        for end in terminators() {
            strings.push(&bytes[start..end])?;
            start = end + 1;
        }
        Ok(strings)
    }

    /// Writes each string followed by the lowest ASCII character that none holds, and returns how many bytes that
    /// took. Returns `None` if they do not fit, or if they hold every such character.
    #[doc(hidden)]
    pub fn write_terminated(&self, buffer: &mut [MaybeUninit<u8>]) -> Option<usize> {
        let size = self.bytes.len() + self.len();
        let mut rest = buffer.get_mut(..size)?;
        let terminator = (0..128).find(|&byte| memchr::memchr(byte, &self.bytes).is_none())?;
        for string in self.iter() {
            rest.split_off_mut(..string.len())?.write_copy_of_slice(string);
            rest.split_off_first_mut()?.write(terminator);
        }
        Some(size)
    }

    /// The different strings, in the order of their first appearance. It calls `note` with the position of each
    /// string here and among those. Fails if there are more than `most`.
    #[doc(hidden)]
    pub fn distinct(&self, most: usize, mut note: impl FnMut(usize, usize)) -> Result<Self> {
        let (mut short, mut long) = (FxHashMap::default(), FxHashMap::default());
        let (mut distinct, mut start) = (Self::default(), 0);
        for (at, &end) in self.ends.iter().enumerate() {
            let string = &self.bytes[start..end];
            let index = if string.len() < 16 {
                *short.entry(packed(&self.bytes[start..], string.len())).or_insert(distinct.len())
            } else {
                *long.entry(string).or_insert(distinct.len())
            };
            start = end;
            if index == most {
                bail!(Limit, "there are more than {most} different strings");
            }
            if index == distinct.len() {
                distinct.push(string)?;
            }
            note(at, index);
        }
        Ok(distinct)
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

/// The first `length` of `bytes`, which is under 16, and that length, as one number. Labels are mostly this short,
/// and a number is hashed and compared several times faster than a slice.
#[inline]
fn packed(bytes: &[u8], length: usize) -> u128 {
    let padded = || std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    let number = u128::from_le_bytes(bytes.first_chunk().copied().unwrap_or_else(padded));
    number & ((1 << (8 * length)) - 1) | (length as u128) << 120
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
