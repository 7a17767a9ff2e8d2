//! Writes blobs as JSON, in the form that `from_json` reads.

use ferrule_core::{Blob, Kind};
use serde::ser::{Error, Serialize, SerializeMap, Serializer};

use super::scalar::Scalar;

pub struct Value<'a>(pub &'a Blob);

/// The part of a tensor that starts at the position `first` and has this shape.
struct Slice<'a> {
    blob: &'a Blob,
    first: usize,
    shape: &'a [i64],
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let element = |blob, first| Slice { blob, first, shape: &[] };
        match (self.0.kind(), self.0.parts()) {
            (Kind::Tensor, _) => Slice { blob: self.0, first: 0, shape: self.0.shape() }.serialize(out),
            (Kind::Sequence, items) => out.collect_seq(items.iter().map(Value)),
            (Kind::Map, [keys, values]) => {
                out.collect_map((0..keys.count()).map(|at| (element(keys, at), element(values, at))))
            }
            (Kind::Sparse, parts) => {
                let names = ["values", if parts.len() == 2 { "indices" } else { "columns" }, "row_starts"];
                let mut map = out.serialize_map(None)?;
                map.serialize_entry("shape", self.0.shape())?;
                names
                    .iter()
                    .zip(parts)
                    .try_for_each(|(name, part)| map.serialize_entry(name, &Value(part)))?;
                map.end()
            }
            _ => out.serialize_none(),
        }
    }
}

impl Serialize for Slice<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Some((&size, shape)) = self.shape.split_first() else {
            return Scalar::at(self.blob, self.first).map_err(Error::custom)?.serialize(out);
        };
        let stride = shape.iter().product::<i64>() as usize;
        out.collect_seq((0..size as usize).map(|at| Slice {
            first: self.first + at * stride,
            shape,
            ..*self
        }))
    }
}

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Bool(value) => out.serialize_bool(value),
            Self::Integer(value) => out.serialize_i128(value),
            Self::Single(value) if value.is_finite() => out.serialize_f32(value),
            Self::Single(value) => Self::Double(value.into()).serialize(out),
            Self::Double(value) if value.is_finite() => out.serialize_f64(value),
            // JSON has no such numbers, and null would not say which one it was.
            Self::Double(value) if value.is_nan() => out.serialize_str("NaN"),
            Self::Double(value) => out.serialize_str(if value > 0.0 { "Infinity" } else { "-Infinity" }),
            Self::Bytes(ref bytes) => match str::from_utf8(bytes) {
                Ok(text) => out.serialize_str(text),
                Err(_) => Err(Error::custom("a string is not UTF-8, as JSON needs; save it as .npz")),
            },
        }
    }
}
