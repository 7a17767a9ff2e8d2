//! Tables from Arrow's C data interface and C stream interface.
//!
//! Each column is imported on its own, so that one of an unknown type is an error only if a model uses it.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use arrow_array::ffi::from_ffi_and_data_type;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_data::ArrayData;
use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::DataType;
use arrow_schema::ffi::FFI_ArrowSchema;

use super::Table;
use super::array::{Array, Layout, Offsets};
use crate::DType;
use crate::error::{Result, bail, error};

/// The format string of a struct, whose fields are the columns of a record batch.
const STRUCT: &str = "+s";

impl Table {
    /// The table in an Arrow record batch, without a copy. An array that is not a struct gives one column.
    /// Both structs are moved out of and marked as released, on failure too.
    ///
    /// # Safety
    /// The pointers are to a valid `ArrowSchema` and a matching `ArrowArray`.
    pub unsafe fn from_arrow(schema: *mut c_void, array: *mut c_void) -> Result<Self> {
        // SAFETY: the caller guarantees that both are valid.
        let (schema, array) =
            unsafe { (FFI_ArrowSchema::from_raw(schema.cast()), FFI_ArrowArray::from_raw(array.cast())) };
        if schema.release().is_none() || array.is_released() {
            bail!(BadArgument, "the Arrow array or its schema was already released");
        }
        Self::from_batches(&schema, vec![array])
    }

    /// The table of all the record batches in an Arrow stream, without a copy. The stream is read to its end and
    /// released, on failure too.
    ///
    /// # Safety
    /// The pointer is to a valid `ArrowArrayStream`.
    pub unsafe fn from_arrow_stream(stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller guarantees that it is valid.
        let (schema, batches) = read_stream(unsafe { FFI_ArrowArrayStream::from_raw(stream.cast()) })?;
        Self::from_batches(&schema, batches)
    }

    /// Adds a column of the arrays in an Arrow stream, which is consumed as by [`Self::from_arrow_stream`].
    ///
    /// # Safety
    /// The pointer is to a valid `ArrowArrayStream`.
    pub unsafe fn push_arrow_stream(&mut self, name: &str, stream: *mut c_void) -> Result<()> {
        // SAFETY: the caller guarantees that it is valid.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(stream.cast()) };
        let (schema, arrays) = read_stream(stream).map_err(|error| error.in_column(name))?;
        self.push_arrays(name, &schema, arrays)
    }

    fn push_arrays(
        &mut self,
        name: &str,
        schema: &FFI_ArrowSchema,
        arrays: Vec<FFI_ArrowArray>,
    ) -> Result<()> {
        let chunks = arrays.iter().map(|array| import(schema, array, 0, array.len())).collect();
        self.keep(arrays);
        self.push_chunks(name, chunks)
    }

    fn keep(&mut self, arrays: Vec<FFI_ArrowArray>) {
        Arc::make_mut(&mut self.0).imported.extend(arrays.into_iter().map(Arc::new));
    }

    fn from_batches(schema: &FFI_ArrowSchema, batches: Vec<FFI_ArrowArray>) -> Result<Self> {
        let mut table = Self::new(batches.iter().map(FFI_ArrowArray::len).sum());
        if schema.format() != STRUCT {
            return table.push_arrays(schema.name().unwrap_or_default(), schema, batches).map(|()| table);
        }
        for batch in &batches {
            if batch.num_children() != schema.children().count() {
                bail!(BadArgument, "the Arrow array and its schema have different numbers of columns");
            }
            if batch.null_count_opt().is_some_and(|nulls| nulls > 0) {
                bail!(BadArgument, "the Arrow struct array has rows that are null as a whole");
            }
        }
        for (position, field) in schema.children().enumerate() {
            let chunk =
                |batch: &FFI_ArrowArray| import(field, batch.child(position), batch.offset(), batch.len());
            table.push_chunks(field.name().unwrap_or_default(), batches.iter().map(chunk).collect())?;
        }
        table.keep(batches);
        Ok(table)
    }
}

fn read_stream(mut stream: FFI_ArrowArrayStream) -> Result<(FFI_ArrowSchema, Vec<FFI_ArrowArray>)> {
    let (Some(get_schema), Some(get_next), Some(_)) =
        (stream.get_schema(), stream.get_next(), stream.release())
    else {
        bail!(BadArgument, "the Arrow stream was already read or released");
    };
    let check = |stream: &mut FFI_ArrowArrayStream, code| {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: a call on the stream has just failed, so it gives null or text that lasts until the next call.
        let cause = unsafe {
            let text = stream.get_last_error().map(|get| get(stream)).filter(|text| !text.is_null());
            text.map(|text| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        Err(error!(Io, "the Arrow stream failed: {}", cause.unwrap_or_else(|| format!("error {code}"))))
    };
    let (mut schema, mut arrays) = (FFI_ArrowSchema::empty(), Vec::new());
    // SAFETY: the stream is not released, and `schema` is empty.
    let code = unsafe { get_schema(&mut stream, &mut schema) };
    check(&mut stream, code)?;
    loop {
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: the stream is not released and has not failed, and `array` is empty.
        let code = unsafe { get_next(&mut stream, &mut array) };
        check(&mut stream, code)?;
        if array.is_released() {
            return Ok((schema, arrays));
        }
        arrays.push(array);
    }
}

/// `len` elements of an array, from `offset`. The result points into `array`, which the table must keep.
fn import(schema: &FFI_ArrowSchema, array: &FFI_ArrowArray, offset: usize, len: usize) -> Array {
    let read = || {
        let data_type = DataType::try_from(schema)?;
        if data_type == DataType::Null {
            // Polars gives such an array a buffer, which the import would refuse.
            return Ok(Array::new(len, Layout::Null));
        }
        // SAFETY: the array agrees with its schema. Its copy has no release callback, so it frees nothing.
        let data = unsafe {
            let mut borrowed = std::ptr::read(array);
            borrowed.set_release(None);
            from_ffi_and_data_type(borrowed, data_type)?
        };
        Ok(match offset.checked_add(len) {
            _ if offset == 0 && len == data.len() => array_of(&data),
            Some(end) if end <= data.len() => array_of(&data.slice(offset, len)),
            _ => Array::new(len, Layout::Other("an Arrow column that is shorter than its batch".into())),
        })
    };
    read().unwrap_or_else(|cause: arrow_schema::ArrowError| {
        Array::new(len, Layout::Other(format!("Arrow data that cannot be read ({cause})")))
    })
}

fn array_of(data: &ArrayData) -> Array {
    let layout = layout_of(data)
        .unwrap_or_else(|| Layout::Other(format!("a value of the Arrow type {}", data.data_type())));
    Array { len: data.len(), offset: data.offset(), nulls: data.nulls().cloned(), layout }
}

fn layout_of(data: &ArrayData) -> Option<Layout> {
    use DataType::*;
    let buffer = |at: usize| data.buffers().get(at).cloned();
    let child = |at: usize| data.child_data().get(at).map(array_of).map(Box::new);
    let is_large = matches!(data.data_type(), LargeUtf8 | LargeBinary | LargeList(_) | LargeListView(_));
    let offsets = |at| Some(Offsets { is_large, buffer: buffer(at)? });
    let decimals = |width, scale| Some(Layout::Decimals { width, scale, units: buffer(0)? });
    Some(match data.data_type() {
        Null => Layout::Null,
        Boolean => Layout::Bits(buffer(0)?),
        Decimal32(_, scale) => decimals(4, *scale)?,
        Decimal64(_, scale) => decimals(8, *scale)?,
        Decimal128(_, scale) => decimals(16, *scale)?,
        Decimal256(_, scale) => decimals(32, *scale)?,
        Utf8 | LargeUtf8 | Binary | LargeBinary => Layout::Text { offsets: offsets(0)?, bytes: buffer(1)? },
        Utf8View | BinaryView => {
            Layout::TextViews { views: buffer(0)?, buffers: data.buffers()[1..].to_vec() }
        }
        FixedSizeBinary(width) => Layout::FixedText { width: (*width).try_into().ok()?, bytes: buffer(0)? },
        Dictionary(key, _) => {
            let keys = Array::new(data.offset() + data.len(), Layout::Numbers(dtype_of(key)?, buffer(0)?));
            Layout::Dictionary { keys: Box::new(keys), values: child(0)? }
        }
        RunEndEncoded(..) => Layout::Runs { ends: child(0)?, values: child(1)? },
        List(_) | LargeList(_) | ListView(_) | LargeListView(_) => {
            Layout::Lists { offsets: offsets(0)?, sizes: offsets(1), items: child(0)? }
        }
        FixedSizeList(_, size) => Layout::FixedLists { size: (*size).try_into().ok()?, items: child(0)? },
        other => Layout::Numbers(dtype_of(other)?, buffer(0)?),
    })
}

fn dtype_of(data_type: &DataType) -> Option<DType> {
    Some(match data_type {
        DataType::Int8 => DType::Int8,
        DataType::Int16 => DType::Int16,
        DataType::Int32 => DType::Int32,
        DataType::Int64 => DType::Int64,
        DataType::UInt8 => DType::Uint8,
        DataType::UInt16 => DType::Uint16,
        DataType::UInt32 => DType::Uint32,
        DataType::UInt64 => DType::Uint64,
        DataType::Float16 => DType::Float16,
        DataType::Float32 => DType::Float32,
        DataType::Float64 => DType::Float64,
        _ => return None,
    })
}
