//! Columnar data that is read where it lies: in one of Arrow's layouts, or in a blob.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, i256};

use super::{List, Value};
use crate::blob::ReadGuard;
use crate::blob::convert::{self, Number};
use crate::error::{Result, bail};
use crate::{Blob, DType, Kind, Strings};

#[derive(Clone)]
pub(crate) struct Array {
    pub(super) len: usize,
    /// The position of the first element in the layout's buffers. It does not apply to `nulls`.
    pub(super) offset: usize,
    pub(super) nulls: Option<NullBuffer>,
    pub(super) layout: Layout,
}

#[derive(Clone)]
pub(super) enum Layout {
    Null,
    Bits(Buffer),
    Numbers(DType, Buffer),
    /// Integers of `width` bytes, which count units of ten to the power of `-scale`.
    Decimals {
        width: usize,
        scale: i8,
        units: Buffer,
    },
    Text {
        offsets: Offsets,
        bytes: Buffer,
    },
    /// Arrow's 16-byte views, each of which holds short text itself or points into one of `buffers`.
    TextViews {
        views: Buffer,
        buffers: Vec<Buffer>,
    },
    FixedText {
        width: usize,
        bytes: Buffer,
    },
    Strings(Arc<Strings>),
    Dictionary {
        keys: Box<Array>,
        values: Box<Array>,
    },
    Runs {
        ends: Box<Array>,
        values: Box<Array>,
    },
    /// Without `sizes`, a list ends where the next one starts.
    Lists {
        offsets: Offsets,
        sizes: Option<Offsets>,
        items: Box<Array>,
    },
    FixedLists {
        size: usize,
        items: Box<Array>,
    },
    /// Values that no input takes, with their description.
    Other(String),
}

/// Integers of 32 or 64 bits that are positions or sizes.
#[derive(Clone)]
pub(super) struct Offsets {
    pub is_large: bool,
    pub buffer: Buffer,
}

impl Offsets {
    #[inline]
    fn get(&self, index: usize) -> Option<usize> {
        match self.is_large {
            true => element::<i64>(&self.buffer, index)?.try_into().ok(),
            false => element::<i32>(&self.buffer, index)?.try_into().ok(),
        }
    }
}

#[inline]
fn element<T: bytemuck::Pod>(bytes: &[u8], index: usize) -> Option<T> {
    Some(bytemuck::pod_read_unaligned(bytes.get(index * size_of::<T>()..(index + 1) * size_of::<T>())?))
}

impl Array {
    pub(super) fn new(len: usize, layout: Layout) -> Self {
        Self { len, offset: 0, nulls: None, layout }
    }

    /// See [`super::Table::push_blob`].
    pub(super) fn from_blobs(values: &Blob, nulls: Option<&Blob>, dictionary: Option<&Blob>) -> Result<Self> {
        let mut array = Self::from_blob(values)?;
        if let Some(dictionary) = dictionary {
            if !matches!(array.layout, Layout::Numbers(dtype, _) if convert::is_integer(dtype)) {
                bail!(BadArgument, "positions in a dictionary are integers of rank 1, not {values}");
            }
            let (len, values) = (array.len, Box::new(Self::from_blob(dictionary)?));
            array = Self::new(len, Layout::Dictionary { keys: Box::new(array), values });
        }
        if let Some(nulls) = nulls {
            if nulls.dtype() != Some(DType::Bool) || nulls.shape() != [array.len as i64] {
                bail!(BadArgument, "its nulls must be bool[{}], not {nulls}", array.len);
            }
            let is_null = nulls.bytes()?;
            array.nulls = Some(BooleanBuffer::collect_bool(array.len, |row| is_null[row] == 0).into());
        }
        Ok(array)
    }

    fn from_blob(blob: &Blob) -> Result<Self> {
        let (Kind::Tensor, Some(dtype), 1..) = (blob.kind(), blob.dtype(), blob.shape().len()) else {
            bail!(BadArgument, "a column is a dense tensor whose axis 0 is the rows, not {blob}");
        };
        let layout = match dtype {
            DType::String => Layout::Strings(blob.strings()?),
            DType::Complex64 | DType::Complex128 => Layout::Other("a complex number".into()),
            _ => {
                let guard = Arc::new(AssertUnwindSafe(ReadGuard::new(blob.clone())?));
                let (start, size) = (NonNull::from(guard.plain_bytes()).cast(), blob.size());
                // SAFETY: the guard keeps these bytes alive and unchanged, and the buffer keeps the guard.
                Layout::Numbers(dtype, unsafe { Buffer::from_custom_allocation(start, size, guard) })
            }
        };
        let (mut array, shape) = (Self::new(blob.count(), layout), blob.shape());
        for axis in (1..shape.len()).rev() {
            let (len, size) = (shape[..axis].iter().product::<i64>() as usize, shape[axis] as usize);
            array = Self::new(len, Layout::FixedLists { size, items: Box::new(array) });
        }
        Ok(array)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The position of its first element among a dictionary's keys.
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub(super) fn has_lists(&self) -> bool {
        match &self.layout {
            Layout::Dictionary { values, .. } | Layout::Runs { values, .. } => values.has_lists(),
            layout => matches!(layout, Layout::Lists { .. } | Layout::FixedLists { .. }),
        }
    }

    #[inline]
    pub fn is_null(&self, index: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
    }

    pub fn has_nulls(&self) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.null_count() > 0)
    }

    /// The dtype and bytes of some elements, if they are numbers. Those that are null hold any number.
    #[inline]
    pub fn numbers(&self, indexes: Range<usize>) -> Option<(DType, &[u8])> {
        let Layout::Numbers(dtype, bytes) = &self.layout else { return None };
        let width = Some(dtype.bits() / 8).filter(|&width| width > 0)?;
        Some((*dtype, bytes.get((self.offset + indexes.start) * width..(self.offset + indexes.end) * width)?))
    }

    /// The keys and the values, if it is a dictionary.
    pub fn dictionary(&self) -> Option<(&Self, &Self)> {
        if let Layout::Dictionary { keys, values } = &self.layout { Some((keys, values)) } else { None }
    }

    /// The value at an index below [`Self::len`].
    #[inline]
    pub fn value(&self, index: usize) -> Value<'_> {
        if self.is_null(index) {
            return Value::Null;
        }
        self.read(self.offset + index).unwrap_or(Value::Other("data that points outside its buffers"))
    }

    /// `None` if an offset or a key is out of range, which no import checks.
    #[inline]
    fn read(&self, at: usize) -> Option<Value<'_>> {
        Some(match &self.layout {
            Layout::Null => Value::Null,
            Layout::Bits(bits) => Value::Bool(bits.get(at / 8)? >> (at % 8) & 1 == 1),
            Layout::Numbers(DType::Bool, bytes) => Value::Bool(*bytes.get(at)? != 0),
            Layout::Numbers(dtype, bytes) => {
                Value::Number(convert::decode(*dtype, convert::load(*dtype, bytes, at)))
            }
            Layout::Text { offsets, bytes } => {
                Value::Text(bytes.get(offsets.get(at)?..offsets.get(at + 1)?)?)
            }
            Layout::TextViews { views, buffers } => {
                const INLINE_BYTES: usize = 12;
                let [size, _, buffer, start] = element::<[u32; 4]>(views, at)?.map(|word| word as usize);
                Value::Text(match size {
                    ..=INLINE_BYTES => &views[16 * at + 4..][..size],
                    _ => buffers.get(buffer)?.get(start..start + size)?,
                })
            }
            Layout::FixedText { width, bytes } => Value::Text(bytes.get(at * width..(at + 1) * width)?),
            Layout::Strings(strings) => Value::Text(strings.get(at)?),
            Layout::Other(what) => Value::Other(what),
            _ => self.read_compound(at)?,
        })
    }

    fn read_compound(&self, at: usize) -> Option<Value<'_>> {
        fn list(items: &Array, first: usize, count: usize) -> Option<Value<'_>> {
            (first.checked_add(count)? <= items.len).then_some(Value::List(List::Array(items, first, count)))
        }
        match &self.layout {
            Layout::Decimals { width, scale, units } => {
                let units = match width {
                    4 => i256::from_i128(element::<i32>(units, at)?.into()),
                    8 => i256::from_i128(element::<i64>(units, at)?.into()),
                    16 => i256::from_i128(element(units, at)?),
                    _ => i256::from_le_bytes(element(units, at)?),
                };
                decimal(units, *scale).map(Value::Number)
            }
            Layout::Dictionary { keys, values } => match keys.integer(at)? {
                ..0 => Some(Value::Null),
                key => (key < values.len as i128).then(|| values.value(key as usize)),
            },
            Layout::Runs { ends, values } => {
                let mut runs = 0..ends.len;
                while !runs.is_empty() {
                    let middle = runs.start.midpoint(runs.end);
                    runs = if ends.integer(middle)? <= at as i128 {
                        middle + 1..runs.end
                    } else {
                        runs.start..middle
                    };
                }
                (runs.start < values.len).then(|| values.value(runs.start))
            }
            Layout::Lists { offsets, sizes, items } => {
                let first = offsets.get(at)?;
                let count = match sizes {
                    Some(sizes) => sizes.get(at)?,
                    None => offsets.get(at + 1)?.checked_sub(first)?,
                };
                list(items, first, count)
            }
            Layout::FixedLists { size, items } => list(items, at * size, *size),
            _ => None,
        }
    }

    /// The element at `index`, if it is an integer.
    #[inline]
    pub fn integer(&self, index: usize) -> Option<i128> {
        let Layout::Numbers(dtype, bytes) = &self.layout else { return None };
        match convert::decode(*dtype, convert::load(*dtype, bytes, self.offset + index)) {
            Number::Integer(value) => Some(value),
            Number::Float(_) => None,
        }
    }
}

/// A whole decimal is exact, and any other is the nearest `f64`.
fn decimal(units: i256, scale: i8) -> Option<Number> {
    const EXACT_IN_F64: u128 = 1 << f64::MANTISSA_DIGITS;
    let unit = u32::try_from(scale).ok().and_then(|scale| 10_i128.checked_pow(scale));
    Some(match units.to_i128().zip(unit) {
        Some((units, unit)) if units % unit == 0 => Number::Integer(units / unit),
        // Dividing two exact numbers rounds once.
        Some((units, unit)) if units.unsigned_abs().max(unit.unsigned_abs()) < EXACT_IN_F64 => {
            Number::Float(units as f64 / unit as f64)
        }
        _ => Number::Float(format!("{units}e{}", -i32::from(scale)).parse().ok()?),
    })
}
