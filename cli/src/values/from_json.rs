//! Reads JSON as the value that a spec asks for.

use std::fmt;

use ferrule_core::{Blob, DType, Dim, MAX_RANK, Result, Type};
use serde::de::{self, DeserializeSeed};
use serde::{Serialize, Serializer};

use super::scalar::{Scalar, is_float};
use crate::error::{bail, error};

/// Room for a tensor of the highest rank inside a few sequences.
const MAX_DEPTH: usize = MAX_RANK + 16;

/// Unlike `serde_json::Value`, this holds NaN and keeps repeated keys, so that they can be refused.
pub enum Json {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    /// It reads JSON5, which takes the `NaN` and `Infinity` that Python writes.
    pub fn parse(text: &str) -> Result<Self> {
        json5::from_str(text).map_err(|cause| error!("invalid JSON: {cause}"))
    }

    pub fn to_blob(&self, ty: &Type) -> Result<Blob> {
        match (ty, self) {
            (Type::Optional(_), Self::Null) => Ok(Blob::absent()),
            (Type::Optional(inner), _) => self.to_blob(inner),
            (Type::Tensor(dtype, dims), _) => self.to_tensor(*dtype, dims.as_deref().unwrap_or_default()),
            (Type::Sequence(element), Self::List(items)) => {
                let convert = |(at, item): (usize, &Self)| {
                    item.to_blob(element).map_err(|error| error.context(format_args!("element {at}")))
                };
                Blob::sequence(items.iter().enumerate().map(convert).collect::<Result<_>>()?)
            }
            (Type::Map(key_dtype, value), Self::Object(entries)) => {
                let key = |text: &String| match text.parse() {
                    Ok(number) if *key_dtype != DType::String => Self::Integer(number),
                    _ => Self::Text(text.clone()),
                };
                let keys = Self::List(entries.iter().map(|entry| key(&entry.0)).collect());
                let values: Vec<_> = entries.iter().map(|entry| &entry.1).collect();
                let values =
                    tensor(value.dtype().unwrap_or(DType::Float32), &[values.len() as i64], &values)?;
                Blob::map(keys.to_tensor(*key_dtype, &[]).map_err(|error| error.context("keys"))?, values)
            }
            (Type::Sparse(dtype, _), Self::Object(entries)) => {
                let part = |name: &str, dtype| match entries.iter().find(|entry| entry.0 == name) {
                    Some((_, part)) => part.to_tensor(dtype, &[]).map_err(|error| error.context(name)),
                    None => bail!("a sparse tensor needs \"shape\", \"values\" and \"indices\""),
                };
                let shape = part("shape", DType::Int64)?.elements::<i64>()?.to_vec();
                Blob::sparse_coo(&shape, part("values", *dtype)?, part("indices", DType::Int64)?)
            }
            _ => bail!("got {self}; expected {ty}"),
        }
    }

    fn to_tensor(&self, dtype: DType, dims: &[Dim]) -> Result<Blob> {
        let (mut shape, mut level) = (Vec::new(), vec![self]);
        while let Some(Self::List(first)) = level.first() {
            let (axis, size) = (shape.len(), first.len());
            let mut next = Vec::with_capacity(level.len());
            for (at, item) in level.into_iter().enumerate() {
                match item {
                    Self::List(items) if items.len() == size => next.extend(items),
                    _ => bail!(
                        "axis {axis} is ragged: {} is {item}, but the first has {size}",
                        index(at, &shape)
                    ),
                }
            }
            shape.push(size as i64);
            level = next;
        }
        if level.is_empty() {
            // An empty list does not show the sizes of its inner axes, so they come from the spec.
            let inner = dims.iter().skip(shape.len());
            shape.extend(inner.map(|dim| if let Dim::Size(size) = dim { *size } else { 0 }));
        }
        tensor(dtype, &shape, &level)
    }

    fn to_float(&self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            Self::Text(text) if ["NaN", "Infinity", "-Infinity"].contains(&text.as_str()) => {
                text.parse().ok()
            }
            _ => None,
        }
    }

    fn to_integer<T: TryFrom<i128>>(&self) -> Option<T> {
        const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
        match *self {
            Self::Bool(value) => T::try_from(value.into()).ok(),
            Self::Integer(value) => value.try_into().ok(),
            Self::Float(value) if value.fract() == 0.0 && value.abs() <= EXACT => {
                (value as i128).try_into().ok()
            }
            _ => None,
        }
    }
}

fn tensor(dtype: DType, shape: &[i64], items: &[&Json]) -> Result<Blob> {
    fn all<'a, T>(
        (dtype, shape, items): (DType, &[i64], &[&'a Json]),
        convert: impl Fn(&'a Json) -> Option<T>,
    ) -> Result<Vec<T>> {
        let refusal = |at, item| error!("{} is {item}, which {dtype} cannot hold", index(at, shape));
        items.iter().enumerate().map(|(at, item)| convert(item).ok_or_else(|| refusal(at, item))).collect()
    }
    let given = (dtype, shape, items);
    match dtype {
        DType::String => {
            let texts = all(given, |item| if let Json::Text(text) = item { Some(text) } else { None })?;
            Blob::from_texts(texts)?.reshape(shape)
        }
        DType::Uint64 => Blob::from_vec(shape, all(given, Json::to_integer::<u64>)?),
        _ if is_float(dtype) => Blob::from_vec(shape, all(given, Json::to_float)?)?.cast(dtype),
        _ => Blob::from_vec(shape, all(given, Json::to_integer::<i64>)?)?.cast(dtype),
    }
}

/// Formats a row-major position as indices into the nested lists, such as `[1][0]`.
fn index(mut position: usize, shape: &[i64]) -> String {
    let mut text = String::new();
    for &size in shape.iter().rev() {
        text.insert_str(0, &format!("[{}]", position % size as usize));
        position /= size as usize;
    }
    if text.is_empty() { "the value".into() } else { text }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "the text {:?}", text.chars().take(40).collect::<String>()),
            Self::List(items) => write!(f, "a list of {}", items.len()),
            Self::Object(_) => f.write_str("an object"),
        }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(value) => value.serialize(out),
            Self::Integer(value) => value.serialize(out),
            Self::Float(value) => Scalar::Double(*value).serialize(out),
            Self::Text(text) => text.serialize(out),
            Self::List(items) => items.serialize(out),
            Self::Object(entries) => out.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl<'de> de::Deserialize<'de> for Json {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Depth(0).deserialize(deserializer)
    }
}

/// Deserialises a value at this nesting depth, so that the depth can be limited.
#[derive(Clone, Copy)]
struct Depth(usize);

impl<'de> DeserializeSeed<'de> for Depth {
    type Value = Json;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Json, D::Error> {
        if self.0 > MAX_DEPTH {
            return Err(de::Error::custom(format_args!("values are nested more than {MAX_DEPTH} deep")));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! visits {
    ($($method:ident($type:ty) => $variant:ident),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Json, E> {
            Ok(Json::$variant(value.into()))
        }
    )*};
}

impl<'de> de::Visitor<'de> for Depth {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that a tensor can hold")
    }

    visits!(
        visit_bool(bool) => Bool,
        visit_i64(i64) => Integer,
        visit_u64(u64) => Integer,
        visit_i128(i128) => Integer,
        visit_f64(f64) => Float,
        visit_str(&str) => Text
    );

    fn visit_u128<E>(self, value: u128) -> Result<Json, E> {
        Ok(Json::Float(value as f64))
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut access: A) -> Result<Json, A::Error> {
        let next = || access.next_element_seed(Self(self.0 + 1)).transpose();
        std::iter::from_fn(next).collect::<Result<_, _>>().map(Json::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut access: A) -> Result<Json, A::Error> {
        let next = || access.next_entry_seed(std::marker::PhantomData, Self(self.0 + 1)).transpose();
        std::iter::from_fn(next).collect::<Result<_, _>>().map(Json::Object)
    }
}
