//! A graph's inputs and outputs as the ports of a plan.

use std::collections::BTreeMap;

use super::builder::{Builder, Form};
use super::value::{Batch, Value};
use crate::engine::builtin::plan::Port;
use crate::error::{Result, bail};
use crate::format::onnx::proto::{self, text};
use crate::{DType, Dim};

/// The dims that a port declares, after the `dim.<symbol>` options.
pub(super) fn declared_dims(port: &proto::Port, fixed: &BTreeMap<String, i64>) -> Option<Vec<Dim>> {
    let fix = |dim| match dim {
        Dim::Symbol(symbol) if let Some(&size) = fixed.get(&symbol) => Dim::Size(size),
        dim => dim,
    };
    Some(port.dims()?.into_iter().map(fix).collect())
}

pub(super) fn declared_dtype(port: &proto::Port) -> Option<DType> {
    DType::from_code(port.value_type.as_ref()?.tensor.as_ref()?.dtype).ok()
}

/// Adds an input whose axis 0 has the rows, and whose other `dims` must be fixed.
pub(super) fn input(builder: &mut Builder, name: &[u8], dtype: DType, dims: &[Dim]) -> Result<(Port, Value)> {
    use DType::{Bool, Float32, Float64, Int32, Int64, String};
    let (name, index) = (text(name), builder.equal_rows.len());
    let size = |dim: &Dim| if let Dim::Size(size @ 1..) = dim { Some(*size as usize) } else { None };
    let sizes: Option<Vec<usize>> =
        dims.get(1..).and_then(|dims| [Some(1)].into_iter().chain(dims.iter().map(size)).collect());
    let (Some(dims), Bool | Float32 | Float64 | Int32 | Int64 | String) = (sizes, dtype) else {
        bail!(Unsupported, "input \"{name}\" is {}", crate::Type::Tensor(dtype, Some(dims.into())));
    };
    builder.equal_rows.push(index);
    let (value, slot) =
        builder.allocate(Form { dtype, dims, batch: Some(Batch { axis: 0, input: Some(index) }) })?;
    let dims = value.dims.iter().map(|&size| size as i64).collect();
    Ok((Port { name, dtype, dims, batch_axis: 0, slot: Some(slot) }, value))
}

pub(super) fn output(builder: &mut Builder, name: &[u8], value: &Value) -> Result<Port> {
    let name = text(name);
    let Some(batch) = value.batch.filter(|batch| value.dims[..batch.axis].iter().all(|&size| size == 1))
    else {
        bail!(Unsupported, "output \"{name}\" does not have one row after another");
    };
    let dims = value.dims.iter().map(|&size| size as i64).collect();
    Ok(Port { name, dtype: value.dtype, dims, batch_axis: batch.axis, slot: Some(builder.slot(value)?) })
}
