//! Streams: runs that carry state from one step to the next.

use std::ffi::c_char;

use ferrule_core::{Request, Result};

use crate::composite::blobs;
use crate::handles::{create, get, give_blobs, release};
use crate::{
    args, ferrule_blob, ferrule_call, ferrule_error, ferrule_request, ferrule_session, ferrule_status,
    ferrule_stream, guard, run,
};

/// Makes a stream, which carries state from one step to the next: the output named `state_outputs[i]` becomes
/// the input named `state_inputs[i]` in the next step.
///
/// `values` may be null, and its inputs are copied. A value for a state input is that state's initial value.
/// A value for any other input is passed to every step.
///
/// A state without an initial value starts as zeros. Each dim without a fixed size starts at 1, or at 0 if it
/// grows with each step, as the length of a key-value cache does. A dim is taken to grow if it is not axis 0,
/// no input outside the state has its symbol, and the matching output has a different symbol on that axis.
///
/// Only one thread may use a stream at a time; another gets `FERRULE_BUSY`. If the session is reloaded, the
/// stream stays on the old model until `ferrule_stream_reset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_stream(
    session: ferrule_session,
    state_outputs: *const *const c_char,
    state_inputs: *const *const c_char,
    state_count: usize,
    values: *const ferrule_request,
    out: *mut ferrule_stream,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let pairs = args::slice(state_outputs, state_count, "state_outputs")?.iter().zip(args::slice(
                state_inputs,
                state_count,
                "state_inputs",
            )?);
            let feedback = pairs.map(|(&output, &input)| {
                Ok((args::text(output, "state_outputs")?, args::text(input, "state_inputs")?))
            });
            let values = if values.is_null() { Request::new() } else { run::request(values)? };
            get(session)?.stream(&feedback.collect::<Result<Vec<_>>>()?, &values)
        })
    }
}

/// Runs one step. This is like `ferrule_session_run`, with the state and the stream's constant values added
/// to the request's inputs. Outputs that are also state are read-only. A failed step leaves the state
/// unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_stream_step(
    stream: ferrule_stream,
    request: *const ferrule_request,
    outputs: *mut ferrule_blob,
    capacity: usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let (stream, request) = (get(stream)?, run::request(request)?);
            let count = request.output_count().unwrap_or_else(|| stream.output_count());
            let targets = args::out_slice(outputs, capacity, count, "outputs")?;
            give_blobs(stream.step(&request)?, targets)
        })
    }
}

/// Binds buffers as `ferrule_session_bind` does, so that each `ferrule_call_run` is one step of the stream.
/// The state must keep its shape from step to step. If the `threads` option is 1 and there is no timeout and
/// no run options, Ferrule's own code in such a step does not allocate, make a system call, wait on a lock or
/// free a model. A stream can be bound only once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_stream_bind(
    stream: ferrule_stream,
    request: *const ferrule_request,
    outputs: *const ferrule_blob,
    output_count: usize,
    out: *mut ferrule_call,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            get(stream)?
                .bind(&run::request(request)?, &blobs(outputs, output_count, "outputs")?)
                .map(Box::new)
        })
    }
}

/// Gives a copy of the value that the next step will pass to a state input. `name` is that input's name, or
/// the name of the output that feeds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_stream_state(
    stream: ferrule_stream,
    name: *const c_char,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || get(stream)?.state(args::text(name, "name")?)) }
}

/// Restores the initial state. If the session was reloaded, the stream also switches to the new model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_stream_reset(
    stream: ferrule_stream,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || get(stream)?.reset()) }
}

/// Releases a stream. A call that is bound to it goes on working.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_stream_release(
    stream: ferrule_stream,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { release(stream, error) }
}
