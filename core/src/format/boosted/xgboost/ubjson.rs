//! A serde reader for Universal Binary JSON, with the typed arrays that XGBoost writes.

use serde::de::value::{BorrowedStrDeserializer, Error};
use serde::de::{self, Deserialize, DeserializeSeed, Error as _, Visitor};

/// XGBoost nests eight deep.
const MAX_DEPTH: usize = 64;

pub fn from_slice<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, String> {
    let mut reader = Reader { rest: bytes, element_type: None, depth: 0 };
    let parsed = T::deserialize(&mut reader).and_then(|value| match reader.rest {
        [] => Ok(value),
        _ => Err(Error::custom("more data follows the end")),
    });
    parsed.map_err(|cause| format!("{cause} at byte {}", bytes.len() - reader.rest.len()))
}

struct Reader<'a> {
    rest: &'a [u8],
    /// The type of the next value, where a typed container has given it and the value has no marker.
    element_type: Option<u8>,
    depth: usize,
}

/// The size of a number of this type.
fn width(marker: u8) -> Option<usize> {
    match marker {
        b'i' | b'U' => Some(1),
        b'I' => Some(2),
        b'l' | b'd' => Some(4),
        b'L' | b'D' => Some(8),
        _ => None,
    }
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], Error> {
        self.rest.split_off(..count).ok_or_else(|| Error::custom("the data ends too soon"))
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        Ok(self.take(N)?.try_into().expect("N bytes were taken"))
    }

    fn marker(&mut self) -> Result<u8, Error> {
        Ok(self.take(1)?[0])
    }

    /// Takes the next byte if it is `marker`.
    fn accept(&mut self, marker: u8) -> bool {
        self.rest.strip_prefix(&[marker]).map(|rest| self.rest = rest).is_some()
    }

    fn integer(&mut self, marker: u8) -> Result<i64, Error> {
        Ok(match marker {
            b'i' => i8::from_be_bytes(self.bytes()?).into(),
            b'U' => u8::from_be_bytes(self.bytes()?).into(),
            b'I' => i16::from_be_bytes(self.bytes()?).into(),
            b'l' => i32::from_be_bytes(self.bytes()?).into(),
            b'L' => i64::from_be_bytes(self.bytes()?),
            _ => return Err(Error::custom(format_args!("unexpected marker {:?}", char::from(marker)))),
        })
    }

    fn length(&mut self) -> Result<usize, Error> {
        let marker = self.marker()?;
        usize::try_from(self.integer(marker)?).map_err(|_| Error::custom("a length is negative"))
    }

    fn text(&mut self) -> Result<&'a str, Error> {
        let length = self.length()?;
        str::from_utf8(self.take(length)?).map_err(Error::custom)
    }

    /// Reads the header of an array or object, and has `visit` read its items.
    fn container<T>(
        &mut self,
        end: u8,
        visit: impl FnOnce(&mut Items<'_, 'a>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let element_type = if self.accept(b'$') { Some(self.marker()?) } else { None };
        let left = if self.accept(b'#') { Some(self.length()?) } else { None };
        if element_type.is_some_and(|marker| width(marker).is_none() || left.is_none()) {
            return Err(Error::custom("a typed container must have a count, and hold numbers"));
        }
        if self.depth == MAX_DEPTH {
            return Err(Error::custom(format_args!("the nesting is deeper than {MAX_DEPTH}")));
        }
        self.depth += 1;
        let mut items = Items { reader: self, element_type, left, end };
        let value = visit(&mut items)?;
        if items.has_next() {
            return Err(Error::custom("a container has too many items"));
        }
        self.depth -= 1;
        Ok(value)
    }
}

impl<'a> de::Deserializer<'a> for &mut Reader<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.element_type.take().map_or_else(|| self.marker(), Ok)? {
            b'Z' => visitor.visit_unit(),
            b'T' => visitor.visit_bool(true),
            b'F' => visitor.visit_bool(false),
            b'd' => visitor.visit_f32(f32::from_be_bytes(self.bytes()?)),
            b'D' => visitor.visit_f64(f64::from_be_bytes(self.bytes()?)),
            b'C' => visitor.visit_char(self.marker()?.into()),
            b'S' => visitor.visit_borrowed_str(self.text()?),
            b'[' => self.container(b']', |items| visitor.visit_seq(items)),
            b'{' => self.container(b'}', |items| visitor.visit_map(items)),
            marker => visitor.visit_i64(self.integer(marker)?),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let is_null = self.element_type.is_none() && self.accept(b'Z');
        if is_null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// The items of an array or object.
struct Items<'r, 'a> {
    reader: &'r mut Reader<'a>,
    element_type: Option<u8>,
    /// How many are left. `None` until the marker `end` is met, in a container without a count.
    left: Option<usize>,
    end: u8,
}

impl<'a> Items<'_, 'a> {
    /// Whether there is another item, which is then counted as read.
    fn has_next(&mut self) -> bool {
        if self.left.is_none() && self.reader.accept(self.end) {
            self.left = Some(0);
        }
        let has_next = self.left != Some(0);
        self.left = self.left.map(|left| left.saturating_sub(1));
        has_next
    }

    fn value<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.reader.element_type = self.element_type;
        seed.deserialize(&mut *self.reader)
    }
}

impl<'a> de::SeqAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.has_next().then(|| self.value(seed)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        self.left
    }
}

impl<'a> de::MapAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.has_next()
            .then(|| seed.deserialize(BorrowedStrDeserializer::new(self.reader.text()?)))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.value(seed)
    }
}
