//! Async runs.

use std::ffi::c_void;

use ferrule_core::Inbox;

use crate::args::{self, Context};
use crate::handles::{create, get, give_blobs, release};
use crate::{
    ferrule_blob, ferrule_error, ferrule_future, ferrule_inbox, ferrule_request, ferrule_session,
    ferrule_status, guard, run,
};

/// Hears that a future is done. `future` is the id of its handle, which is stale if it was released.
pub type ferrule_done_callback = Option<unsafe extern "C" fn(context: *mut c_void, future: u64)>;

/// Queues a run and returns at once. Borrowed inputs are copied and the others retained, so the caller may
/// release them now. Inputs are checked here, and a full queue gives `FERRULE_OVERLOADED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_submit(
    session: ferrule_session,
    request: *const ferrule_request,
    out: *mut ferrule_future,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || get(session)?.submit(&run::request(request)?)) }
}

/// Waits until every run that was submitted before this call is done. Gives `FERRULE_DEADLINE` after `seconds`;
/// a negative number waits for ever.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_drain(
    session: ferrule_session,
    seconds: f64,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || get(session)?.drain(args::wait_time(seconds)?)) }
}

/// Waits up to `seconds` for the run to end, well or badly, and sets `done` to 1 or 0. With 0 seconds this
/// polls; a negative number waits for ever.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_future_wait(
    future: ferrule_future,
    seconds: f64,
    done: *mut i32,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::out(done, "done")?.write(get(future)?.wait(args::wait_time(seconds)?)?.into());
            Ok(())
        })
    }
}

/// Waits for the run to end, and then answers as `ferrule_session_run` would have. It may be called again, and
/// gives new handles each time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_future_outputs(
    future: ferrule_future,
    outputs: *mut ferrule_blob,
    capacity: usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let future = get(future)?;
            let targets = args::room(outputs, capacity, future.output_count(), "outputs")?;
            give_blobs(future.outputs()?, targets)
        })
    }
}

/// Stops the run, which then ends with `FERRULE_CANCELLED` unless it was done already.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_future_cancel(
    future: ferrule_future,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            get(future)?.cancel();
            Ok(())
        })
    }
}

/// Has `callback` called once when the run is done, even if it is already. Callbacks run one at a time on a
/// thread that runs no model. They may call Ferrule, and a slow one delays only other callbacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_future_on_done(
    future: ferrule_future,
    callback: ferrule_done_callback,
    context: *mut c_void,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let callback = callback.ok_or_else(|| args::bad("argument \"callback\" is null"))?;
            let context = Context(context);
            get(future)?.on_done(move || callback(context.get(), future.id))
        })
    }
}

/// Has `tag` put into `inbox` when the run is done, even if it is already: a callback without a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_future_post(
    future: ferrule_future,
    inbox: ferrule_inbox,
    tag: u64,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || get(future)?.post(&*get(inbox)?, tag)) }
}

/// Releases a future. The run is not cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_future_release(
    future: ferrule_future,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { release(future, error) }
}

/// Makes an empty inbox, so that one thread can wait for many futures.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_inbox_new(
    out: *mut ferrule_inbox,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Ok(Inbox::new())) }
}

/// Waits up to `seconds` for a tag, as `ferrule_future_wait` does, then takes up to `capacity` of them, oldest
/// first, and sets `count`, which is 0 if none came or the inbox was released meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_inbox_take(
    inbox: ferrule_inbox,
    seconds: f64,
    tags: *mut u64,
    capacity: usize,
    count: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let (count, tags) =
                (args::out(count, "count")?, args::room(tags, capacity, capacity.max(1), "tags")?);
            let taken = get(inbox)?.take(args::wait_time(seconds)?, tags.len())?;
            count.write(taken.len());
            tags.iter_mut().zip(taken).for_each(|(to, tag)| _ = to.write(tag));
            Ok(())
        })
    }
}

/// Releases an inbox, and wakes whoever waits on it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_inbox_release(
    inbox: ferrule_inbox,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            if let Some(inbox) = crate::handles::remove(inbox)? {
                inbox.close();
            }
            Ok(())
        })
    }
}
