//! Bound calls.

use crate::composite::blobs;
use crate::handles::{create, get, release};
use crate::{
    args, ferrule_blob, ferrule_call, ferrule_error, ferrule_request, ferrule_session, ferrule_status, guard,
    run,
};

/// Binds the request's inputs, and a buffer for each of its outputs, for `ferrule_call_run`. All are dense
/// tensors of numbers with the specs' own dtypes, and no output overlaps another buffer. The call keeps the
/// blobs alive, and keeps the request's options and timeout for every run. It is never batched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_bind(
    session: ferrule_session,
    request: *const ferrule_request,
    outputs: *const ferrule_blob,
    output_count: usize,
    out: *mut ferrule_call,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            get(session)?
                .bind(&run::request(request)?, &blobs(outputs, output_count, "outputs")?)
                .map(Box::new)
        })
    }
}

/// Runs on what the bound buffers hold now, and writes the outputs in place; after a failure they hold nothing
/// meaningful. A second thread that runs the same call meanwhile gets `FERRULE_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_call_run(call: ferrule_call, error: *mut ferrule_error) -> ferrule_status {
    unsafe { guard(error, || get(call)?.run()) }
}

/// Gives the generation of the model that made the call's latest results; 0 before the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_call_generation(
    call: ferrule_call,
    out: *mut u64,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::out(out, "out")?.write(get(call)?.generation());
            Ok(())
        })
    }
}

/// Releases a bound call, and its hold on the buffers. A stream holds those of its call until it is released.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_call_release(
    call: ferrule_call,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { release(call, error) }
}
