//! Made-up values that fit a spec, for warm-ups and benchmarks.

use super::{Dim, Type};
use crate::error::Result;
use crate::{Blob, DType};

impl Type {
    /// A value of this type, with `free_size` for each axis that has no fixed size. Its elements are ones,
    /// which are safe as divisors, masks and indices alike.
    pub fn sample(&self, free_size: &dyn Fn(&Dim) -> i64) -> Result<Blob> {
        let size = |dim: &Dim| if let Dim::Size(size) = dim { *size } else { free_size(dim) };
        let shape: Vec<i64> = self.dims().unwrap_or(&[Dim::Any]).iter().map(size).collect();
        match self {
            Self::Tensor(dtype, _) => ones(*dtype, &shape),
            Self::Sparse(dtype, _) => {
                Blob::sparse_coo(&shape, ones(*dtype, &[1])?, Blob::zeros(DType::Int64, &[1])?)
            }
            Self::Sequence(element) => Blob::sequence(vec![element.sample(free_size)?]),
            Self::Map(key, value) => {
                Blob::map(ones(*key, &[1])?, ones(value.dtype().unwrap_or(DType::Float32), &[1])?)
            }
            Self::Optional(inner) => inner.sample(free_size),
        }
    }
}

fn ones(dtype: DType, shape: &[i64]) -> Result<Blob> {
    match dtype {
        DType::Complex64 | DType::Complex128 => Blob::zeros(dtype, shape),
        DType::String => {
            // Made first, so that an impossible size is an error rather than an abort.
            let count = Blob::zeros(dtype, shape)?.count();
            Blob::from_strings(shape, std::iter::repeat_n("1", count).collect())
        }
        _ => {
            let bytes = Blob::zeros(DType::Uint8, shape)?;
            bytes.elements_mut::<u8>()?.fill(1);
            bytes.cast(dtype)
        }
    }
}
