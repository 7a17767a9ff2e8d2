//! Bound calls: runs whose input and output buffers are checked once and then reused.

use crate::composite::blobs;
use crate::handles::{create, get, release};
use crate::{
    args, ferrule_blob, ferrule_call, ferrule_error, ferrule_request, ferrule_session, ferrule_status, guard,
    run,
};

/// Makes a bound call, which `ferrule_call_run` can run many times on the same buffers. The input buffers are
/// the request's inputs, and `outputs` holds a buffer for each output that the request asks for. Every buffer
/// must be a dense tensor of numbers with exactly the dtype of its spec, and no output may overlap another
/// buffer. The call keeps the blobs alive, and applies the request's options and timeout to every run. Its
/// runs are never batched with others.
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

/// Runs the model on the current contents of the input buffers, and writes the results into the output
/// buffers. After a failure, the contents of the output buffers are unspecified. If another thread is running
/// the same call, this returns `FERRULE_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_call_run(call: ferrule_call, error: *mut ferrule_error) -> ferrule_status {
    unsafe { guard(error, || get(call)?.run()) }
}

/// Gives the generation of the model that computed the call's latest results, or 0 before the first run.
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

/// Releases a bound call, and its references to the buffers. If the call came from `ferrule_stream_bind`, the
/// stream keeps those buffers alive until it is released too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_call_release(
    call: ferrule_call,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { release(call, error) }
}
