//! Element types.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Result, error, suggest};

macro_rules! dtypes {
    ($($variant:ident = $code:literal, $name:literal, $bits:literal;)*) => {
        /// The type of a tensor's elements. The numbers are those of the C ABI, and of ONNX's `TensorProto`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[repr(i32)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $name, "`")] $variant = $code,)*
        }

        impl DType {
            /// Every dtype.
            pub const ALL: &[DType] = &[$(Self::$variant),*];

            /// The name that NumPy or `ml_dtypes` uses, such as `float32`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Bits per element; 0 for strings. Elements under 8 bits are packed, lowest bits first.
            #[inline]
            pub fn bits(self) -> usize {
                match self { $(Self::$variant => $bits,)* }
            }

            /// The dtype with this number.
            #[inline]
            pub fn from_code(code: i32) -> Result<Self> {
                match code {
                    $($code => Ok(Self::$variant),)*
                    _ => Err(error!(BadArgument, "{code} is not a dtype")),
                }
            }
        }
    };
}

dtypes! {
    Float32 = 1, "float32", 32;
    Uint8 = 2, "uint8", 8;
    Int8 = 3, "int8", 8;
    Uint16 = 4, "uint16", 16;
    Int16 = 5, "int16", 16;
    Int32 = 6, "int32", 32;
    Int64 = 7, "int64", 64;
    String = 8, "string", 0;
    Bool = 9, "bool", 8;
    Float16 = 10, "float16", 16;
    Float64 = 11, "float64", 64;
    Uint32 = 12, "uint32", 32;
    Uint64 = 13, "uint64", 64;
    Complex64 = 14, "complex64", 64;
    Complex128 = 15, "complex128", 128;
    Bfloat16 = 16, "bfloat16", 16;
    Float8E4m3fn = 17, "float8_e4m3fn", 8;
    Float8E4m3fnuz = 18, "float8_e4m3fnuz", 8;
    Float8E5m2 = 19, "float8_e5m2", 8;
    Float8E5m2fnuz = 20, "float8_e5m2fnuz", 8;
    Uint4 = 21, "uint4", 4;
    Int4 = 22, "int4", 4;
    Float4E2m1fn = 23, "float4_e2m1fn", 4;
    Float8E8m0fnu = 24, "float8_e8m0fnu", 8;
    Uint2 = 25, "uint2", 2;
    Int2 = 26, "int2", 2;
}

impl DType {
    /// The dtype with this name.
    pub fn from_name(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.name() == name).ok_or_else(|| {
            error!(
                BadArgument,
                "unknown dtype \"{name}\"; {}",
                suggest(name, Self::ALL.iter().map(|d| d.name()))
            )
        })
    }

    /// The size in bytes of `count` elements.
    #[inline]
    pub fn size_of(self, count: usize) -> Result<usize> {
        let bytes = (count as u128 * self.bits() as u128).div_ceil(8);
        if bytes > isize::MAX as u128 {
            return Err(error!(Limit, "{count} elements of {self} exceed the address space"));
        }
        Ok(bytes as usize)
    }

    #[inline]
    pub(crate) fn alignment(self) -> usize {
        match self {
            Self::Complex64 => 4,
            _ => (self.bits() / 8).clamp(1, 8),
        }
    }

    /// Whether several elements share a byte.
    pub(crate) fn is_packed(self) -> bool {
        matches!(self.bits(), 2 | 4)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A Rust type that is the element of one dtype.
pub trait Element: bytemuck::NoUninit + bytemuck::CheckedBitPattern + Send + Sync + sealed::Sealed {
    /// The dtype whose elements have this type.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $type {}
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(f32 => Float32, f64 => Float64, half::f16 => Float16, half::bf16 => Bfloat16, bool => Bool,
    i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64, u8 => Uint8, u16 => Uint16, u32 => Uint32, u64 => Uint64);
