//! One element of a tensor, whatever its dtype.

use std::fmt;

use ferrule_core::{Blob, DType, Element, Result};

pub enum Scalar {
    Bool(bool),
    Integer(i128),
    /// A float32 is not widened to a double, which would print with spurious digits.
    Single(f32),
    Double(f64),
    Bytes(Vec<u8>),
}

/// The nearest dtype that both Rust and NumPy have, and that holds every value of `dtype`.
pub fn widened(dtype: DType) -> DType {
    use DType::*;
    match dtype {
        Int2 | Int4 => Int8,
        Uint2 | Uint4 => Uint8,
        _ if is_float(dtype) && dtype.bits() < 32 => Float32,
        _ => dtype,
    }
}

pub fn is_float(dtype: DType) -> bool {
    dtype.name().contains("float")
}

impl Scalar {
    /// The element at a row-major position of a dense tensor.
    pub fn at(blob: &Blob, position: usize) -> Result<Self> {
        fn read<T: Element, const N: usize>(blob: &Blob, position: usize) -> Result<[u8; N]> {
            let mut bytes = [0; N];
            blob.read(position, 1, T::DTYPE, &mut bytes).map(|()| bytes)
        }
        Ok(match blob.dtype().map(widened) {
            Some(DType::String) => Self::Bytes(blob.strings()?.get(position).unwrap_or_default().to_vec()),
            Some(DType::Bool) => Self::Bool(read::<u8, 1>(blob, position)? != [0]),
            Some(DType::Float32) => Self::Single(f32::from_ne_bytes(read::<f32, 4>(blob, position)?)),
            Some(DType::Float64) => Self::Double(f64::from_ne_bytes(read::<f64, 8>(blob, position)?)),
            Some(DType::Uint64) => Self::Integer(u64::from_ne_bytes(read::<u64, 8>(blob, position)?).into()),
            _ => Self::Integer(i64::from_ne_bytes(read::<i64, 8>(blob, position)?).into()),
        })
    }

    pub fn float(&self) -> Option<f64> {
        match *self {
            Self::Single(value) => Some(value.into()),
            Self::Double(value) => Some(value),
            _ => None,
        }
    }

    /// To six significant digits.
    pub fn rounded(value: f64) -> f64 {
        format!("{value:.5e}").parse().unwrap_or(value)
    }
}

/// For people: floats get six significant digits, and strings get quotes and escapes.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Single(value) => Self::Double((*value).into()).fmt(f),
            Self::Double(value) => write!(f, "{:?}", Self::rounded(*value)),
            Self::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => write!(f, "{text:?}"),
                Err(_) => write!(f, "b\"{}\"", bytes.escape_ascii()),
            },
        }
    }
}
