//! Async runs.

use std::ffi::c_void;

use ferrule_core::Inbox;

use crate::args::{self, Context};
use crate::handles::{create, get, give_blobs, release};
use crate::{
    ferrule_blob, ferrule_error, ferrule_future, ferrule_inbox, ferrule_request, ferrule_session,
    ferrule_status, guard, run,
};

/// Is called when a submitted run has ended. `future` is the `id` of its `ferrule_future`, which is not valid
/// any more if that handle has been released.
pub type ferrule_done_callback = Option<unsafe extern "C" fn(context: *mut c_void, future: u64)>;

/// Queues a run, and returns a future for it without waiting. The caller may release the inputs at once:
/// those from `ferrule_blob_borrow` are copied, and the run keeps the others alive. This function checks the
/// inputs, and returns `FERRULE_OVERLOADED` if the queue is full.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_submit(
    session: ferrule_session,
    request: *const ferrule_request,
    out: *mut ferrule_future,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || get(session)?.submit(&run::request(request)?)) }
}

/// Waits until every run that was submitted before this call has ended. Returns `FERRULE_DEADLINE` if that
/// takes more than `seconds`. A negative number waits for ever.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_drain(
    session: ferrule_session,
    seconds: f64,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || get(session)?.drain(args::wait_time(seconds)?)) }
}

/// Waits up to `seconds` for the run to end. Sets `done` to 1 if it has ended, in success or failure, and
/// otherwise to 0. With 0 seconds this only polls, and a negative number waits for ever.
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

/// Waits for the run to end, and then gives its outputs or its error, as `ferrule_session_run` does. It may
/// be called more than once, and gives new handles each time.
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
            let targets = args::out_slice(outputs, capacity, future.output_count(), "outputs")?;
            give_blobs(future.outputs()?, targets)
        })
    }
}

/// Cancels the run, which then ends with `FERRULE_CANCELLED` unless it had already ended.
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

/// Registers `callback` to be called once when the run has ended. It is also called if the run has already
/// ended. Callbacks are called one at a time, on a thread that runs no model, so a slow one delays only other
/// callbacks. They may call Ferrule.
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
            // SAFETY: the caller registered `callback` for one later call with `context` on Ferrule's thread, and
            // so must keep both valid until then.
            get(future)?.on_done(move || callback(context.get(), future.id))
        })
    }
}

/// Arranges for `tag`, a number of the caller's choice, to be added to `inbox` when the run has ended. It is
/// also added if the run has already ended. Use this instead of a callback to handle results on your own
/// thread.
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

/// Waits up to `seconds` for the inbox to hold a tag; 0 polls, and a negative number waits for ever. It then
/// moves up to `capacity` tags into `tags`, oldest first. `count` receives how many were moved, which is 0 if
/// none arrived or if the inbox was released during the wait.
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
                (args::out(count, "count")?, args::out_slice(tags, capacity, capacity.max(1), "tags")?);
            let taken = get(inbox)?.take(args::wait_time(seconds)?, tags.len())?;
            count.write(taken.len());
            tags.iter_mut().zip(taken).for_each(|(to, tag)| _ = to.write(tag));
            Ok(())
        })
    }
}

/// Releases an inbox, and wakes any thread that is waiting on it.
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
