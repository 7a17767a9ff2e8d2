//! Decodes the requests that `Request.java` writes, which name their inputs and outputs.
//!
//! The 64-bit words are: run options, timeout, table, the number of inputs, the number of outputs, and each input's
//! handle. The names of the inputs and then of the outputs follow, each ending in a NUL.

use std::ffi::c_char;
use std::ptr;

use bytemuck::{cast_slice, cast_slice_mut};
use ferrule::{ferrule_request, ferrule_run_options, ferrule_table};
use jni::Env;
use jni::objects::JByteArray;

use crate::arrays::zeroed;
use crate::failure::Result;

/// Returns a pointer to each NUL-terminated name in `bytes`.
pub fn split_names(bytes: &[u8]) -> Vec<*const c_char> {
    bytes.split_inclusive(|&byte| byte == 0).map(|name| name.as_ptr().cast()).collect()
}

/// A `ferrule_request`, or none if Java passed null, with the memory that it points into.
#[derive(Default)]
pub struct Request {
    request: Option<ferrule_request>,
    _words: Vec<u64>,
    _names: Vec<*const c_char>,
}

impl Request {
    pub fn read(env: &Env, encoded: &JByteArray) -> Result<Self> {
        if encoded.is_null() {
            return Ok(Self::default());
        }
        let mut words = zeroed::<u64>(encoded.len(env)? / 8)?;
        encoded.get_region(env, 0, cast_slice_mut(&mut words))?;
        let (input_count, output_count) = (words[3] as usize, words[4] as usize);
        let (inputs, text) = words[5..].split_at(input_count);
        let names = split_names(cast_slice(text));
        let (input_names, output_names) = names[..input_count + output_count].split_at(input_count);
        let request = ferrule_request {
            struct_size: size_of::<ferrule_request>(),
            input_names: input_names.as_ptr(),
            inputs: inputs.as_ptr().cast(),
            input_count,
            output_names: if output_count == 0 { ptr::null() } else { output_names.as_ptr() },
            output_count,
            options: ferrule_run_options { id: words[0] },
            timeout: f64::from_bits(words[1]),
            table: ferrule_table { id: words[2] },
        };
        Ok(Self { request: Some(request), _words: words, _names: names })
    }

    pub fn as_ptr(&self) -> *const ferrule_request {
        self.request.as_ref().map_or(ptr::null(), ptr::from_ref)
    }

    pub fn output_count(&self) -> usize {
        self.request.as_ref().map_or(0, |request| request.output_count)
    }
}
