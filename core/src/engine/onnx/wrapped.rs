//! Input and output buffers that the runtime has wrapped once, to run on again and again.

use std::ffi::{CString, c_char};

use ort::sys;

use super::api::call;
use super::values::{self, Value};
use crate::error::Result;
use crate::{Blob, DType};

struct Side {
    names: Vec<*const c_char>,
    values: Vec<Value>,
    /// What the two above point into.
    _owners: Vec<(CString, Blob)>,
}

impl Side {
    fn new(names: &[CString], buffers: &[(usize, Blob)]) -> Result<Self> {
        let owners: Vec<_> =
            buffers.iter().map(|(port, blob)| (names[*port].clone(), blob.clone())).collect();
        let wrap = |(_, blob): &(_, Blob)| values::wrap(blob, blob.dtype().unwrap_or(DType::Uint8));
        let values = owners.iter().map(wrap).collect::<Result<_>>()?;
        Ok(Self { names: owners.iter().map(|(name, _)| name.as_ptr()).collect(), values, _owners: owners })
    }
}

pub(super) struct Wrapped {
    inputs: Side,
    outputs: Side,
}

// SAFETY: the raw pointers lead into strings that this owns.
unsafe impl Send for Wrapped {}

impl Wrapped {
    /// Wraps plain tensors, each with its port.
    pub fn new(names: &super::Names, inputs: &[(usize, Blob)], outputs: &[(usize, Blob)]) -> Result<Self> {
        Ok(Self { inputs: Side::new(&names.inputs, inputs)?, outputs: Side::new(&names.outputs, outputs)? })
    }

    /// Fails, without writing out of bounds, if an output turns out to have another shape than its buffer.
    ///
    /// # Safety
    /// `session` and `options` are live or `options` is null, and nothing else uses the output buffers.
    #[inline]
    pub unsafe fn run(
        &mut self,
        session: *mut sys::OrtSession,
        options: *const sys::OrtRunOptions,
    ) -> Result<()> {
        let (inputs, outputs) = (&self.inputs, &mut self.outputs);
        // SAFETY: the caller's promise; the runtime leaves the pointers to preallocated outputs as they are.
        unsafe {
            call!(Run(
                session,
                options,
                inputs.names.as_ptr(),
                inputs.values.as_ptr().cast(),
                inputs.values.len(),
                outputs.names.as_ptr(),
                outputs.values.len(),
                outputs.values.as_mut_ptr().cast()
            ))
        }
    }
}
