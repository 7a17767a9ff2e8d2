//! Requests by name, as `Request.java` writes them.
//!
//! The 64-bit words are: run options, timeout, the numbers of inputs and of outputs, and each input's handle.
//! The names of the inputs and then of the outputs follow, each ending in a NUL.

use std::ffi::c_char;
use std::ptr;

use ferrule::{ferrule_request, ferrule_run_options};

use crate::env::{Bytes, Env};

/// The start of each NUL-terminated name in `bytes`.
pub fn names(bytes: &[u8]) -> Vec<*const c_char> {
    bytes.split_inclusive(|&byte| byte == 0).map(|name| name.as_ptr().cast()).collect()
}

/// Lends the request in `encoded`, or a null pointer for null, with the number of outputs that it names.
pub fn with_request<T>(env: Env, encoded: Bytes, body: impl FnOnce(*const ferrule_request, usize) -> T) -> T {
    if encoded.is_null() {
        return body(ptr::null(), 0);
    }
    let words = env.words(encoded);
    let (input_count, output_count) = (words[2] as usize, words[3] as usize);
    let (inputs, text) = words[4..].split_at(input_count);
    let text: Vec<u8> = text.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let names = names(&text);
    let (input_names, output_names) = names[..input_count + output_count].split_at(input_count);
    let request = ferrule_request {
        struct_size: size_of::<ferrule_request>(),
        input_names: input_names.as_ptr(),
        inputs: inputs.as_ptr().cast(),
        input_count,
        output_names: if output_count == 0 { ptr::null() } else { output_names.as_ptr() },
        output_count,
        options: ferrule_run_options { id: words[0] as u64 },
        timeout: f64::from_bits(words[1] as u64),
    };
    body(&raw const request, output_count)
}
