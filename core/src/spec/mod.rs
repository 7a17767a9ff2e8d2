//! Specs: what a model takes and gives.

pub(crate) mod check;
pub(crate) mod compare;
mod key;
mod sample;
mod state;

use std::collections::HashMap;
use std::fmt;

pub use key::Key;
use serde::{Deserialize, Serialize};

use crate::error::{Result, error, suggest};
use crate::{Blob, DType, Kind};

/// The size of one axis.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dim {
    /// Exactly this size.
    Size(i64),
    /// Any size.
    Any,
    /// Any size, under a name that other axes may share.
    Symbol(String),
}

/// The type of a value. Dims of `None` mean an unknown rank, which differs from rank 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Type {
    /// A dense tensor with its dtype and dims.
    Tensor(DType, Option<Vec<Dim>>),
    /// A sparse tensor with its dtype and dense dims.
    Sparse(DType, Option<Vec<Dim>>),
    /// A sequence of one type.
    Sequence(Box<Type>),
    /// A map with the dtype of its keys and the type of its values.
    Map(DType, Box<Type>),
    /// A value that may be absent.
    Optional(Box<Type>),
}

/// A classifier's class labels, in the order of its scores.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Labels {
    /// Integer labels.
    Integers(Vec<i64>),
    /// String labels.
    Strings(Vec<String>),
}

/// One input or output of a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spec {
    /// The name that runs use.
    pub name: String,
    /// The type of its values.
    pub ty: Type,
    /// Whether a run may leave this input out.
    pub optional: bool,
    /// The class labels of a classifier's scores.
    pub labels: Option<Labels>,
    /// Whether this input also takes images, which the model's transform turns into its tensor.
    pub takes_images: bool,
    /// Whether the model's file does not state the dtype, so that `ty` has only the usual one.
    pub(crate) takes_any_dtype: bool,
}

impl Spec {
    pub(crate) fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            optional: matches!(ty, Type::Optional(_)),
            ty,
            labels: None,
            takes_images: false,
            takes_any_dtype: false,
        }
    }

    /// The spec of a sequence's elements, a map's values or an optional's value, under the same name.
    pub fn element(&self) -> Option<Self> {
        self.ty.element().map(|ty| Self::new(&self.name, ty.clone()))
    }
}

impl Type {
    /// Which kind of value this is.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Tensor(..) => Kind::Tensor,
            Self::Sparse(..) => Kind::Sparse,
            Self::Sequence(_) => Kind::Sequence,
            Self::Map(..) => Kind::Map,
            Self::Optional(_) => Kind::Optional,
        }
    }

    /// The dtype of a tensor, or of a map's keys.
    pub fn dtype(&self) -> Option<DType> {
        match self {
            Self::Tensor(dtype, _) | Self::Sparse(dtype, _) | Self::Map(dtype, _) => Some(*dtype),
            _ => None,
        }
    }

    /// The dims of a tensor whose rank is known.
    pub fn dims(&self) -> Option<&[Dim]> {
        match self {
            Self::Tensor(_, dims) | Self::Sparse(_, dims) => dims.as_deref(),
            _ => None,
        }
    }

    /// The type of a sequence's elements, a map's values or an optional's value.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::Sequence(element) | Self::Map(_, element) | Self::Optional(element) => Some(element),
            _ => None,
        }
    }
}

impl Labels {
    /// How many classes there are.
    pub fn count(&self) -> usize {
        match self {
            Self::Integers(labels) => labels.len(),
            Self::Strings(labels) => labels.len(),
        }
    }

    /// Each label as text.
    pub fn to_strings(&self) -> Vec<String> {
        match self {
            Self::Integers(labels) => labels.iter().map(i64::to_string).collect(),
            Self::Strings(labels) => labels.clone(),
        }
    }

    /// The labels as an `int64` or `string` tensor of rank 1.
    pub fn to_blob(&self) -> Result<Blob> {
        match self {
            Self::Integers(labels) => Blob::from_slice(&[labels.len() as i64], labels),
            Self::Strings(labels) => Blob::from_texts(labels),
        }
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size(size) => write!(f, "{size}"),
            Self::Any => f.write_str("?"),
            Self::Symbol(symbol) => f.write_str(symbol),
        }
    }
}

/// Writes the type as errors do, such as `int64[batch, tokens]`. An unknown rank is `[...]`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |dims: &Option<Vec<Dim>>| match dims {
            Some(dims) => dims.iter().map(Dim::to_string).collect::<Vec<_>>().join(", "),
            None => "...".into(),
        };
        match self {
            Self::Tensor(dtype, dims) => write!(f, "{dtype}[{}]", list(dims)),
            Self::Sparse(dtype, dims) => write!(f, "sparse {dtype}[{}]", list(dims)),
            Self::Sequence(element) => write!(f, "sequence<{element}>"),
            Self::Map(key, value) => match **value {
                Self::Tensor(value, _) => write!(f, "map<{key}, {value}>"),
                _ => write!(f, "map<{key}, {value}>"),
            },
            Self::Optional(element) => write!(f, "optional<{element}>"),
        }
    }
}

/// A model's inputs, or its outputs, with an index by name.
pub(crate) struct Specs {
    /// `input` or `output`, for messages.
    pub noun: &'static str,
    pub list: Vec<Spec>,
    positions: HashMap<Box<[u8]>, usize>,
}

impl Specs {
    pub fn new(noun: &'static str, list: Vec<Spec>) -> Self {
        let positions =
            list.iter().enumerate().rev().map(|(at, spec)| (spec.name.as_bytes().into(), at)).collect();
        Self { noun, list, positions }
    }

    /// The position of a name. Callers mostly follow the model's order, so `likely` is tried first.
    #[inline]
    pub fn position(&self, name: &[u8], likely: usize) -> Result<usize> {
        if self.list.get(likely).is_some_and(|spec| spec.name.as_bytes() == name) {
            return Ok(likely);
        }
        self.positions.get(name).copied().ok_or_else(|| {
            let name = String::from_utf8_lossy(name);
            let hint = suggest(&name, self.list.iter().map(|spec| spec.name.as_str()));
            error!(SpecMismatch, "unknown {} \"{name}\"; {hint}", self.noun).with_name(self.noun, &name)
        })
    }

    #[inline]
    pub fn at(&self, position: usize) -> Result<&Spec> {
        let count = self.list.len();
        self.list.get(position).ok_or_else(|| {
            error!(SpecMismatch, "there is no {0} {position}: the model has {count} {0}s", self.noun)
        })
    }
}
