//! The elements of a graph's tensors, wherever the file keeps them.

use bytes::Bytes;
use prost::Message;

use super::external;
use super::proto::{Model, ModelData, Tensor, TensorData, text};
use crate::error::{Result, bail, error};
use crate::format::OnnxCode;
use crate::{DType, element_count};

/// A tensor's elements, in the widest type of their kind.
pub(crate) enum Elements {
    Floats(Vec<f64>),
    /// Booleans are 0 and 1.
    Integers(Vec<i64>),
    Texts(Vec<Bytes>),
}

impl OnnxCode {
    /// The `ModelProto`, from memory or from the file that it was left in.
    pub fn model_bytes(&self) -> Result<Bytes> {
        self.file.as_ref().map_or_else(|| Ok(self.model.clone()), |file| file.read())
    }

    /// The model, in which [`Tensor::elements`] works on every tensor of the main graph and of its nodes.
    pub fn model_with_data(&self) -> Result<Model> {
        let bytes = self.model_bytes()?;
        let unreadable = |cause| error!(Unsupported, "the graph cannot be decoded: {cause}");
        let mut model = Model::decode(bytes.clone()).map_err(unreadable)?;
        let graph = model.graph.get_or_insert_default();
        let attributes = graph.nodes.iter_mut().flat_map(|node| &mut node.attributes);
        let in_attributes = attributes.filter_map(|attribute| attribute.tensor.as_mut());
        let mut tensors: Vec<&mut Tensor> = graph.initializers.iter_mut().chain(in_attributes).collect();
        for tensor in tensors.iter_mut().filter(|tensor| tensor.is_external()) {
            let location = external::location(tensor)?;
            if let Some((_, file)) = self.files.iter().find(|(name, _)| *name == location) {
                tensor.raw = Some(external::slice(tensor, file)?);
            }
        }
        let has_data = |tensor: &Tensor| tensor.raw.is_some() || tensor.int64s.len() + tensor.texts.len() > 0;
        if !tensors.iter().all(|tensor| has_data(tensor)) {
            let data = ModelData::decode(bytes).map_err(unreadable)?.graph.unwrap_or_default();
            let attributes = data.nodes.into_iter().flat_map(|node| node.attributes);
            let lists =
                data.initializers.into_iter().chain(attributes.filter_map(|attribute| attribute.tensor));
            for (tensor, list) in tensors.into_iter().zip(lists).filter(|(tensor, _)| !has_data(tensor)) {
                tensor.raw = Some(as_raw(tensor.dtype, &list));
            }
        }
        Ok(model)
    }
}

fn as_raw(dtype: i32, list: &TensorData) -> Bytes {
    match DType::from_code(dtype) {
        Ok(DType::Float32) => list.floats.iter().flat_map(|value| value.to_le_bytes()).collect(),
        Ok(DType::Float64) => list.doubles.iter().flat_map(|value| value.to_le_bytes()).collect(),
        Ok(DType::Int32) => list.int32s.iter().flat_map(|value| value.to_le_bytes()).collect(),
        _ => list.int32s.iter().map(|&value| value as u8).collect(),
    }
}

impl Tensor {
    /// Fails with the unsupported status for other dtypes than tabular models use.
    pub fn elements(&self) -> Result<(DType, Elements)> {
        fn decode<const SIZE: usize, T>(raw: &[u8], read: impl Fn([u8; SIZE]) -> T) -> Vec<T> {
            raw.as_chunks().0.iter().map(|&bytes| read(bytes)).collect()
        }
        let (dtype, raw) = (DType::from_code(self.dtype), self.raw());
        let elements = match dtype {
            Ok(DType::Float32) => Elements::Floats(decode(raw, |bytes| f32::from_le_bytes(bytes).into())),
            Ok(DType::Float64) => Elements::Floats(decode(raw, f64::from_le_bytes)),
            Ok(DType::Int64) if raw.is_empty() => Elements::Integers(self.int64s.clone()),
            Ok(DType::Int64) => Elements::Integers(decode(raw, i64::from_le_bytes)),
            Ok(DType::Int32) => Elements::Integers(decode(raw, |bytes| i32::from_le_bytes(bytes).into())),
            Ok(DType::Uint8 | DType::Bool) => Elements::Integers(decode(raw, |[byte]| byte.into())),
            Ok(DType::String) => Elements::Texts(self.texts.clone()),
            Ok(other) => bail!(Unsupported, "tensor \"{}\" is {other}", text(&self.name)),
            Err(_) => bail!(Unsupported, "tensor \"{}\" has an unknown dtype", text(&self.name)),
        };
        if element_count(&self.dims).ok() != Some(elements.len()) {
            bail!(Unsupported, "tensor \"{}\" has another size than its shape", text(&self.name));
        }
        Ok((dtype?, elements))
    }
}

impl Elements {
    pub fn len(&self) -> usize {
        match self {
            Self::Floats(list) => list.len(),
            Self::Integers(list) => list.len(),
            Self::Texts(list) => list.len(),
        }
    }
}
