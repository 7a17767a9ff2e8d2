//! Copying elements between dtypes, with no silent wrap-around or overflow.

use half::{bf16, f16};

use super::minifloat;
use crate::DType;
use crate::error::{Result, bail};

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            // The processor converts 64 bits in one step, but not 128.
            Self::Integer(value) => i64::try_from(value).map_or_else(|_| value as f64, |value| value as f64),
            Self::Float(value) => value,
        }
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// The source or the target of a copy.
pub(super) struct Span<Bytes> {
    pub dtype: DType,
    pub bytes: Bytes,
    /// The position in `bytes` of the first element, counted in elements.
    pub first: usize,
}

/// Copies `count` elements, and converts them if the dtypes differ.
#[inline]
pub(super) fn copy(from: Span<&[u8]>, to: Span<&mut [u8]>, count: usize) -> Result<()> {
    let (needed, room) = (from.dtype.size_of(from.first + count)?, to.dtype.size_of(to.first + count)?);
    if from.bytes.len() < needed {
        bail!(
            BadArgument,
            "{count} elements of {} take {needed} bytes, but {} were given",
            from.dtype,
            from.bytes.len()
        );
    }
    if to.bytes.len() < room {
        bail!(
            BufferTooSmall,
            "{count} elements of {} take {room} bytes, but there is room for {}",
            to.dtype,
            to.bytes.len()
        );
    }
    if from.dtype == to.dtype && from.dtype.bits() >= 8 {
        let width = from.dtype.bits() / 8;
        to.bytes[to.first * width..room].copy_from_slice(&from.bytes[from.first * width..needed]);
        return Ok(());
    }
    if let (DType::Float16 | DType::Bfloat16, DType::Float32) = (from.dtype, to.dtype) {
        let widen = if from.dtype == DType::Float16 { widen::<f16> } else { widen::<bf16> };
        widen(&from.bytes[from.first * 2..needed], &mut to.bytes[to.first * 4..room]);
        return Ok(());
    }
    convert(from, to, count)
}

/// Converts 16-bit floats to `float32`. It has a fast path because Java reads all 16-bit floats this way.
fn widen<T: bytemuck::Pod + Into<f32>>(halves: &[u8], floats: &mut [u8]) {
    for (half, float) in halves.chunks_exact(2).zip(floats.chunks_exact_mut(4)) {
        float.copy_from_slice(&bytemuck::pod_read_unaligned::<T>(half).into().to_ne_bytes());
    }
}

fn convert(from: Span<&[u8]>, to: Span<&mut [u8]>, count: usize) -> Result<()> {
    if [from.dtype, to.dtype]
        .iter()
        .any(|dtype| matches!(dtype, DType::String | DType::Complex64 | DType::Complex128))
    {
        bail!(BadArgument, "cannot convert {} to {}", from.dtype, to.dtype);
    }
    let bits_at = |position| match load(from.dtype, from.bytes, from.first + position) {
        bits if from.dtype == to.dtype => Some(bits),
        bits => encode(to.dtype, decode(from.dtype, bits)),
    };
    // All elements are checked before any is written, so that a failure leaves the target as it was.
    let always_fits = from.dtype == to.dtype
        || to.dtype == DType::Float64
        || to.dtype == DType::Float32 && from.dtype != DType::Float64;
    if !always_fits && let Some(position) = (0..count).find(|&position| bits_at(position).is_none()) {
        let position = from.first + position;
        let value = decode(from.dtype, load(from.dtype, from.bytes, position));
        bail!(BadArgument, "element {position} is {value}, which {} cannot hold", to.dtype);
    }
    for position in 0..count {
        store(to.dtype, to.bytes, to.first + position, bits_at(position).unwrap_or_default());
    }
    Ok(())
}

/// The bits of the element at `position`.
#[inline]
pub(crate) fn load(dtype: DType, bytes: &[u8], position: usize) -> u64 {
    fn at<T: bytemuck::Pod>(bytes: &[u8], position: usize) -> T {
        bytemuck::pod_read_unaligned(&bytes[position * size_of::<T>()..][..size_of::<T>()])
    }
    match dtype.bits() {
        64 => at(bytes, position),
        32 => at::<u32>(bytes, position).into(),
        16 => at::<u16>(bytes, position).into(),
        bits => u64::from(bytes[position * bits / 8] >> (position * bits % 8)) & ((1 << bits) - 1),
    }
}

#[inline]
pub(crate) fn store(dtype: DType, bytes: &mut [u8], position: usize, value: u64) {
    match dtype.bits() {
        64 => bytes[position * 8..][..8].copy_from_slice(&value.to_ne_bytes()),
        32 => bytes[position * 4..][..4].copy_from_slice(&(value as u32).to_ne_bytes()),
        16 => bytes[position * 2..][..2].copy_from_slice(&(value as u16).to_ne_bytes()),
        bits => {
            let (byte, shift) = (&mut bytes[position * bits / 8], position * bits % 8);
            let mask = (u8::MAX >> (8 - bits)) << shift;
            *byte = *byte & !mask | (value as u8) << shift & mask;
        }
    }
}

/// Whether the dtype holds only whole numbers, as `bool` does too.
#[inline]
pub(crate) fn is_integer(dtype: DType) -> bool {
    integer_range(dtype).is_some()
}

/// The least and greatest value of an integer dtype.
#[inline]
fn integer_range(dtype: DType) -> Option<(i128, i128)> {
    use DType::*;
    match dtype {
        Bool => Some((0, 1)),
        Uint2 | Uint4 | Uint8 | Uint16 | Uint32 | Uint64 => Some((0, (1 << dtype.bits()) - 1)),
        Int2 | Int4 | Int8 | Int16 | Int32 | Int64 => {
            Some((-(1 << (dtype.bits() - 1)), (1 << (dtype.bits() - 1)) - 1))
        }
        _ => None,
    }
}

#[inline]
pub(crate) fn decode(dtype: DType, bits: u64) -> Number {
    match (dtype, integer_range(dtype)) {
        (DType::Float32, _) => Number::Float(f32::from_bits(bits as u32).into()),
        (DType::Float64, _) => Number::Float(f64::from_bits(bits)),
        (DType::Float16, _) => Number::Float(f16::from_bits(bits as u16).into()),
        (DType::Bfloat16, _) => Number::Float(bf16::from_bits(bits as u16).into()),
        (DType::Bool, _) => Number::Integer((bits != 0).into()),
        (_, Some((_, greatest))) if i128::from(bits) > greatest => {
            Number::Integer(i128::from(bits) - (1 << dtype.bits()))
        }
        (_, Some(_)) => Number::Integer(bits.into()),
        (_, None) => Number::Float(minifloat::decode(dtype, bits as u8)),
    }
}

/// The bits that represent `number` in `dtype`, or `None` if it does not fit.
#[inline]
pub(crate) fn encode(dtype: DType, number: Number) -> Option<u64> {
    if let Some((least, greatest)) = integer_range(dtype) {
        let value = match number {
            Number::Integer(value) => value,
            Number::Float(value) => (value.fract() == 0.0).then_some(value as i128)?,
        };
        return (least..=greatest).contains(&value).then_some(value as u64);
    }
    let value = number.to_f64();
    let (bits, finite) = match dtype {
        DType::Float64 => (value.to_bits(), true),
        DType::Float32 => ((value as f32).to_bits().into(), (value as f32).is_finite()),
        DType::Float16 => (f16::from_f64(value).to_bits().into(), f16::from_f64(value).is_finite()),
        DType::Bfloat16 => (bf16::from_f64(value).to_bits().into(), bf16::from_f64(value).is_finite()),
        _ => (minifloat::encode(dtype, value)?.into(), true),
    };
    (finite || !value.is_finite()).then_some(bits)
}
