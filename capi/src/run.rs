//! Requests, and the blocking run.

use std::ffi::c_char;

use ferrule_core::{Key, Request, Result};

use crate::handles::{get, give_blobs, optional};
use crate::{args, ferrule_blob, ferrule_error, ferrule_run_options, ferrule_session, ferrule_status, guard};

/// What to run. Zero it, set `struct_size`, and fill in what you need. It is read only during the call.
#[repr(C)]
pub struct ferrule_request {
    /// `sizeof(ferrule_request)`.
    pub struct_size: usize,
    /// The name of each input, or null for the model's own order.
    pub input_names: *const *const c_char,
    /// The inputs. Their handles stay the caller's.
    pub inputs: *const ferrule_blob,
    /// How many inputs there are.
    pub input_count: usize,
    /// The outputs to give, in this order; or null, with `output_count` 0, for all in the model's order.
    pub output_names: *const *const c_char,
    /// How many output names there are.
    pub output_count: usize,
    /// Run options, or zero.
    pub options: ferrule_run_options,
    /// Seconds, time in a queue included, after which the run stops with `FERRULE_DEADLINE`; 0 for no limit.
    pub timeout: f64,
}

#[inline]
pub(crate) fn limit(request: &mut Request<'_>, options: ferrule_run_options, timeout: f64) -> Result<()> {
    if let Some(options) = optional(options)? {
        request.options(&options);
    }
    if let Some(timeout) = args::timeout(timeout)? {
        request.timeout(timeout);
    }
    Ok(())
}

#[inline]
unsafe fn name<'a>(names: &[*const c_char], at: usize, list: &str) -> Result<Key<'a>> {
    let name = unsafe { args::c_bytes(names[at], list) };
    name.map(Key::Name).map_err(|error| error.context(format_args!("{list}[{at}]")))
}

/// Fills `request` in place, because it is too large to move cheaply.
#[inline]
pub(crate) unsafe fn read_request(raw: *const ferrule_request, request: &mut Request<'_>) -> Result<()> {
    unsafe {
        args::check_struct(raw, "request")?;
        let raw = &*raw;
        let named = if raw.input_names.is_null() { 0 } else { raw.input_count };
        let names = args::slice(raw.input_names, named, "input_names")?;
        for (at, &blob) in args::slice(raw.inputs, raw.input_count, "inputs")?.iter().enumerate() {
            let key = if names.is_empty() { Key::Position(at) } else { name(names, at, "input_names")? };
            request
                .input(key, get(blob).map_err(|error| error.context(format_args!("input {key}")))?.clone());
        }
        let names = args::slice(raw.output_names, raw.output_count, "output_names")?;
        for at in 0..names.len() {
            request.outputs([name(names, at, "output_names")?]);
        }
        limit(request, raw.options, raw.timeout)
    }
}

/// The request behind a pointer, away from the hot path.
pub(crate) unsafe fn request<'a>(raw: *const ferrule_request) -> Result<Request<'a>> {
    let mut request = Request::new();
    unsafe { read_request(raw, &mut request) }?;
    Ok(request)
}

/// Runs the model, and writes a new handle for each output into `outputs`, which has room for `capacity`.
/// The outputs are the caller's: they outlive later runs, their inputs and the session. This returns only
/// when nothing reads the inputs any more. Any number of threads may run one session at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_run(
    session: ferrule_session,
    request: *const ferrule_request,
    outputs: *mut ferrule_blob,
    capacity: usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let session = get(session)?;
            let mut run = Request::new();
            read_request(request, &mut run)?;
            let count = run.output_count().unwrap_or_else(|| session.output_count());
            let targets = args::room(outputs, capacity, count, "outputs")?;
            give_blobs(session.execute_once(&mut run)?, targets)
        })
    }
}
