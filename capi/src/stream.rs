//! Streams.

use std::ffi::c_char;

use ferrule_core::{Request, Result};

use crate::composite::blobs;
use crate::handles::{create, get, give_blobs, release};
use crate::{
    args, ferrule_blob, ferrule_call, ferrule_error, ferrule_request, ferrule_session, ferrule_status,
    ferrule_stream, guard, run,
};

/// Makes a stream that feeds each of `state_outputs` to the same entry of `state_inputs` in the next step.
///
/// The inputs of `values`, which may be null, are copied. One that names a state input is its initial state;
/// any other is a constant of every step. Without one, a state starts as zeros: a dim with no fixed size is 1,
/// or 0 if it grows, as in a key-value cache: that is, if it is not axis 0, no other input has its symbol, and
/// the output calls it by another. A stream is for one
/// thread at a time; a second gets `FERRULE_BUSY`. It keeps its model, across reloads, until it is reset.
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

/// Runs one step, as `ferrule_session_run` does, with the state and the constants added to the inputs. Outputs
/// that are state are read-only. A failed step leaves the state as it was.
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
            let targets = args::room(outputs, capacity, count, "outputs")?;
            give_blobs(stream.step(&request)?, targets)
        })
    }
}

/// Binds buffers as `ferrule_session_bind` does, so that `ferrule_call_run` is one step. The state must keep
/// its shape. With `threads` 1 and no timeout or run options, such a step makes no allocation or system call
/// of Ferrule's, waits on no lock and never frees a model. A stream can be bound once.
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

/// Gives a copy of what the next step will feed to the state input `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_stream_state(
    stream: ferrule_stream,
    name: *const c_char,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || get(stream)?.state(args::text(name, "name")?)) }
}

/// Goes back to the initial state, and moves to the session's current model.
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
