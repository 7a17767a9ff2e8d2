//! A loaded session's specs and metadata.

use std::collections::BTreeMap;
use std::ptr;

use ort::sys::{self, ONNXTensorElementDataType as RawDType, ONNXType};

use super::api::{Owned, call, create, default_allocator, fetch, slice, take_text, text};
use crate::error::{Result, bail, error};
use crate::{DType, Dim, Spec, Type};

/// The runtime numbers its last three dtypes differently from ONNX.
const RENUMBERED: [(DType, i32); 3] = [(DType::Uint2, 24), (DType::Int2, 25), (DType::Float8E8m0fnu, 26)];

#[inline]
pub(super) fn raw_dtype(dtype: DType) -> RawDType {
    let code = RENUMBERED.iter().find(|pair| pair.0 == dtype).map_or(dtype as i32, |pair| pair.1);
    // SAFETY: the runtime's enum has every number from 0 to 26.
    unsafe { std::mem::transmute::<i32, RawDType>(code) }
}

/// Reads a dtype as a number, because a later runtime may know more of them than its enum here does.
#[inline]
pub(super) fn read_dtype(read: impl FnOnce(*mut RawDType) -> Result<()>) -> Result<DType> {
    let mut code = 0_i32;
    read((&raw mut code).cast())?;
    match RENUMBERED.iter().find(|pair| pair.1 == code) {
        Some(pair) => Ok(pair.0),
        None => DType::from_code(code)
            .map_err(|_| error!(Unsupported, "Ferrule does not know element type {code}")),
    }
}

/// # Safety
/// `info` is live.
pub(super) unsafe fn shape_of(info: *const sys::OrtTensorTypeAndShapeInfo) -> Result<(DType, Vec<i64>)> {
    // SAFETY: the caller's promise, and `shape` has the length that is passed.
    unsafe {
        let mut shape = vec![0; fetch!(GetDimensionsCount(info))?];
        call!(GetDimensions(info, shape.as_mut_ptr(), shape.len()))?;
        Ok((read_dtype(|out| call!(GetTensorElementType(info, out)))?, shape))
    }
}

fn type_of(info: &Owned<sys::OrtTypeInfo>) -> Result<Type> {
    // SAFETY: each cast matches the kind that was just read, and its result lives as long as `info`.
    unsafe {
        let nested = |inner: Result<Owned<sys::OrtTypeInfo>>| type_of(&inner?).map(Box::new);
        Ok(match fetch!(GetOnnxTypeFromTypeInfo(info.0))? {
            kind @ (ONNXType::ONNX_TYPE_TENSOR | ONNXType::ONNX_TYPE_SPARSETENSOR) => {
                let tensor = fetch!(CastTypeInfoToTensorInfo(info.0))?;
                let (dtype, sizes) = shape_of(tensor)?;
                let mut symbols = vec![ptr::null(); sizes.len()];
                call!(GetSymbolicDimensions(tensor, symbols.as_mut_ptr(), symbols.len()))?;
                let dim = |(size, symbol)| match text(symbol) {
                    _ if size >= 0 => Dim::Size(size),
                    symbol if symbol.is_empty() => Dim::Any,
                    symbol => Dim::Symbol(symbol),
                };
                let has_rank = (ort::api().TensorTypeAndShape_HasShape)(tensor);
                let dims = has_rank.then(|| sizes.into_iter().zip(symbols).map(dim).collect());
                if kind == ONNXType::ONNX_TYPE_TENSOR {
                    Type::Tensor(dtype, dims)
                } else {
                    Type::Sparse(dtype, dims)
                }
            }
            ONNXType::ONNX_TYPE_SEQUENCE => {
                let sequence = fetch!(CastTypeInfoToSequenceTypeInfo(info.0))?;
                Type::Sequence(nested(create!(GetSequenceElementType(sequence)))?)
            }
            ONNXType::ONNX_TYPE_MAP => {
                let map = fetch!(CastTypeInfoToMapTypeInfo(info.0))?;
                Type::Map(
                    read_dtype(|out| call!(GetMapKeyType(map, out)))?,
                    nested(create!(GetMapValueType(map)))?,
                )
            }
            ONNXType::ONNX_TYPE_OPTIONAL => {
                let optional = fetch!(CastTypeInfoToOptionalTypeInfo(info.0))?;
                Type::Optional(nested(create!(GetOptionalContainedTypeInfo(optional)))?)
            }
            _ => bail!(Unsupported, "its type is opaque or unknown"),
        })
    }
}

/// The specs of the inputs and of the outputs. Inputs that have a default value come last.
pub(super) fn specs(session: &Owned<sys::OrtSession>) -> Result<(Vec<Spec>, Vec<Spec>)> {
    macro_rules! list {
        ($count:ident, $name:ident, $type:ident) => {
            (0..fetch!($count(session.0))?)
                .map(|at| {
                    let name = take_text(fetch!($name(session.0, at, default_allocator()))?);
                    let ty = create!($type(session.0, at)).and_then(|info| type_of(&info));
                    Ok(Spec::new(&name, ty.map_err(|error| error.context(format_args!("\"{name}\"")))?))
                })
                .collect::<Result<Vec<_>>>()?
        };
    }
    // SAFETY: the session is live, and each position is below its count.
    unsafe {
        let mut inputs = list!(SessionGetInputCount, SessionGetInputName, SessionGetInputTypeInfo);
        let defaults = list!(
            SessionGetOverridableInitializerCount,
            SessionGetOverridableInitializerName,
            SessionGetOverridableInitializerTypeInfo
        );
        inputs.extend(defaults.into_iter().map(|spec| Spec { optional: true, ..spec }));
        Ok((inputs, list!(SessionGetOutputCount, SessionGetOutputName, SessionGetOutputTypeInfo)))
    }
}

pub(super) fn metadata(session: &Owned<sys::OrtSession>) -> Result<BTreeMap<String, String>> {
    let (api, allocator, mut entries) = (ort::api(), default_allocator(), BTreeMap::new());
    let fields = [
        ("producer", api.ModelMetadataGetProducerName),
        ("graph_name", api.ModelMetadataGetGraphName),
        ("domain", api.ModelMetadataGetDomain),
        ("description", api.ModelMetadataGetDescription),
        ("graph_description", api.ModelMetadataGetGraphDescription),
    ];
    // SAFETY: the session is live, and all that the allocator hands out is freed once.
    unsafe {
        let metadata = create!(SessionGetModelMetadata(session.0))?;
        for (key, read) in fields {
            let mut value = ptr::null_mut();
            super::api::check(read(metadata.0, allocator, &mut value))?;
            entries.insert(key.into(), take_text(value));
        }
        // The runtime reports a missing version as the largest number.
        let version =
            Some(fetch!(ModelMetadataGetVersion(metadata.0))?).filter(|&version| version != i64::MAX);
        entries.insert("version".into(), version.map(|version| version.to_string()).unwrap_or_default());
        let mut keys = ptr::null_mut();
        let count = fetch!(ModelMetadataGetCustomMetadataMapKeys(metadata.0, allocator, &mut keys))?;
        for &key in slice(keys, count as usize) {
            let value = take_text(fetch!(ModelMetadataLookupCustomMetadataMap(metadata.0, allocator, key))?);
            entries.insert(format!("custom.{}", take_text(key)), value);
        }
        call!(AllocatorFree(allocator, keys.cast()))?;
    }
    Ok(entries)
}
