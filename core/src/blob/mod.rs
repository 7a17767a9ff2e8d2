//! Blobs: the values that go into and come out of a model.

mod access;
mod class_maps;
mod composite;
pub(crate) mod convert;
mod minifloat;
pub(crate) mod rows;
mod shape;
mod storage;
mod strings;
mod tensor;

use std::fmt;
use std::sync::Arc;

pub(crate) use access::ReadGuard;
pub use access::{Elements, ElementsMut};
pub(crate) use shape::Shape;
pub use shape::{MAX_RANK, element_count};
use storage::Storage;
pub(crate) use storage::live_bytes;
pub use strings::Strings;

use crate::DType;
use crate::error::{Result, error};

/// What a blob holds, or what a spec describes. The numbers are those of the C ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[repr(i32)]
#[non_exhaustive]
pub enum Kind {
    /// A dense tensor.
    Tensor = 1,
    /// A list of blobs.
    Sequence = 2,
    /// Keys and their values.
    Map = 3,
    /// In a spec, a value that may be absent. A blob has this kind only if it is absent; a present value has its
    /// own kind.
    Optional = 4,
    /// A sparse tensor.
    Sparse = 5,
}

/// A tensor, a sparse tensor, a sequence, a map or an absent optional.
///
/// Its shape and dtype never change. A clone shares its memory.
#[derive(Clone)]
pub struct Blob {
    value: Value,
    generation: u64,
}

#[derive(Clone)]
enum Value {
    Tensor(Tensor),
    Composite(Arc<Composite>),
    ClassMaps(Arc<class_maps::ClassMaps>),
    Absent,
}

#[derive(Clone)]
struct Tensor {
    dtype: DType,
    shape: Shape,
    count: usize,
    storage: Arc<Storage>,
}

struct Composite {
    kind: Kind,
    parts: Vec<Blob>,
    /// The dense shape of a sparse tensor.
    shape: Shape,
    /// How many levels of blobs this one nests, itself included.
    depth: usize,
}

impl Blob {
    /// What the blob holds.
    #[inline]
    pub fn kind(&self) -> Kind {
        match &self.value {
            Value::Tensor(_) => Kind::Tensor,
            Value::Composite(composite) => composite.kind,
            Value::ClassMaps(_) => Kind::Sequence,
            Value::Absent => Kind::Optional,
        }
    }

    /// The dtype of a dense or sparse tensor.
    #[inline]
    pub fn dtype(&self) -> Option<DType> {
        match &self.value {
            Value::Tensor(tensor) => Some(tensor.dtype),
            Value::Composite(sparse) if sparse.kind == Kind::Sparse => sparse.parts[0].dtype(),
            _ => None,
        }
    }

    /// The shape of a dense or sparse tensor; empty for other kinds.
    #[inline]
    pub fn shape(&self) -> &[i64] {
        match &self.value {
            Value::Tensor(tensor) => &tensor.shape,
            Value::Composite(composite) => &composite.shape,
            Value::ClassMaps(_) | Value::Absent => &[],
        }
    }

    /// The number of a tensor's or sequence's elements, a map's entries, or a sparse tensor's stored values.
    #[inline]
    pub fn count(&self) -> usize {
        match &self.value {
            Value::Tensor(tensor) => tensor.count,
            Value::Composite(sequence) if sequence.kind == Kind::Sequence => sequence.parts.len(),
            Value::Composite(composite) => composite.parts[0].count(),
            Value::ClassMaps(maps) => maps.len(),
            Value::Absent => 0,
        }
    }

    /// The size in bytes of a tensor's elements; 0 for other kinds.
    #[inline]
    pub fn size(&self) -> usize {
        match &self.value {
            Value::Tensor(tensor) if tensor.dtype == DType::String => {
                self.strings().map_or(0, |s| s.bytes().len())
            }
            Value::Tensor(tensor) => tensor.storage.size,
            _ => 0,
        }
    }

    /// The generation of the model whose run made this blob: 1 at open, plus 1 for each reload. It is 0 if no run
    /// made the blob.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation
    }

    #[inline]
    pub(crate) fn set_generation(&mut self, generation: u64) {
        self.generation = generation;
    }

    #[inline]
    fn new(value: Value) -> Self {
        Self { value, generation: 0 }
    }

    #[inline]
    fn tensor(&self) -> Result<&Tensor> {
        match &self.value {
            Value::Tensor(tensor) => Ok(tensor),
            _ => Err(error!(BadArgument, "the blob is {self}, not a dense tensor")),
        }
    }

    /// The dense tensor, which must not be one of strings.
    #[inline]
    fn plain(&self) -> Result<&Tensor> {
        match self.tensor()? {
            Tensor { dtype: DType::String, .. } => {
                Err(error!(BadArgument, "the blob is {self}; read it as strings"))
            }
            tensor => Ok(tensor),
        }
    }

    /// Whether this is a dense tensor of fixed-size elements, which all dtypes but strings are.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        matches!(&self.value, Value::Tensor(tensor) if tensor.dtype != DType::String)
    }
}

/// Describes the blob without its contents, such as `float32[1, 16]`.
impl fmt::Display for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind(), self.dtype()) {
            (Kind::Sparse, Some(dtype)) => write!(f, "sparse {dtype}{:?}", self.shape()),
            (_, Some(dtype)) => write!(f, "{dtype}{:?}", self.shape()),
            (Kind::Sequence, _) => write!(f, "a sequence of {}", self.count()),
            (Kind::Map, _) => write!(f, "a map from {} to {}", self.parts()[0], self.parts()[1]),
            _ => f.write_str("an absent optional"),
        }
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blob({self})")
    }
}
