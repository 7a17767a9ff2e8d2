//! Requests, and the blocking run.

use std::ffi::c_char;

use ferrule_core::{Key, Request, Result, Started};

use crate::handles::{get, give_blobs, insert, optional};
use crate::{
    args, ferrule_blob, ferrule_error, ferrule_future, ferrule_run_options, ferrule_session, ferrule_status,
    ferrule_table, guard,
};

/// The inputs and settings of a run. Zero the struct, set `struct_size`, and fill in the fields that you
/// need. Ferrule does not keep a pointer to it after the call.
#[repr(C)]
pub struct ferrule_request {
    /// Set it to `sizeof(ferrule_request)`.
    pub struct_size: usize,
    /// The name of each input, or null if `inputs` are in the model's order.
    pub input_names: *const *const c_char,
    /// The inputs. The caller still owns their handles.
    pub inputs: *const ferrule_blob,
    /// How many inputs there are.
    pub input_count: usize,
    /// The names of the outputs to compute, in the order wanted. Null, with an `output_count` of 0, asks for
    /// all of them in the model's order.
    pub output_names: *const *const c_char,
    /// How many output names there are.
    pub output_count: usize,
    /// Run options, or zero.
    pub options: ferrule_run_options,
    /// The seconds after which the run stops with `FERRULE_DEADLINE`, counting any time spent in a queue. 0
    /// means no limit.
    pub timeout: f64,
    /// Zero, or a table whose columns give the inputs that `inputs` does not. A bound call or a stream takes none.
    pub table: ferrule_table,
}

#[inline]
pub(crate) fn set_options_and_timeout(
    request: &mut Request<'_>,
    options: ferrule_run_options,
    timeout: f64,
) -> Result<()> {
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
        const FIRST_SIZE: usize = std::mem::offset_of!(ferrule_request, table);
        let size = args::struct_size(raw, FIRST_SIZE, "request")?;
        // SAFETY: it is non-null, aligned and has `size` bytes. All zeros are valid for the fields that it lacks.
        let raw = if size >= size_of::<ferrule_request>() {
            raw.read()
        } else {
            let mut whole: ferrule_request = std::mem::zeroed();
            (&raw mut whole).cast::<u8>().copy_from_nonoverlapping(raw.cast(), FIRST_SIZE);
            whole
        };
        if let Some(table) = optional(raw.table)? {
            request.table(&table);
        }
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
        set_options_and_timeout(request, raw.options, raw.timeout)
    }
}

/// Like [`read_request`], but returns the request. For calls where the cost of that move does not matter.
pub(crate) unsafe fn request<'a>(raw: *const ferrule_request) -> Result<Request<'a>> {
    let mut request = Request::new();
    unsafe { read_request(raw, &mut request) }?;
    Ok(request)
}

/// Runs the model, and writes a new handle for each output into `outputs`, which has room for `capacity`
/// handles. The caller owns the outputs: they stay valid after later runs, and after the inputs or the
/// session are released. When this function returns, even with an error, Ferrule has stopped reading the
/// inputs. Any number of threads may run one session at once.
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
            let targets = args::out_slice(outputs, capacity, count, "outputs")?;
            give_blobs(session.execute_once(&mut run)?, targets)
        })
    }
}

/// Starts a run without holding the calling thread up, for callers that wait by their own means, such as
/// virtual threads and coroutines.
///
/// If earlier runs show that this one takes under half a millisecond, and it is not to be batched, it is done
/// as by `ferrule_session_run`, and `future` receives zero. Otherwise it is queued as by
/// `ferrule_session_submit`, `future` receives a handle, and `outputs` is not written. `max_queue` and
/// `concurrency` limit it only where they would limit a blocking run, and `ferrule_session_drain` need not wait
/// for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_start(
    session: ferrule_session,
    request: *const ferrule_request,
    outputs: *mut ferrule_blob,
    capacity: usize,
    future: *mut ferrule_future,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let (session, future) = (get(session)?, args::out(future, "future")?);
            let mut run = Request::new();
            read_request(request, &mut run)?;
            let count = run.output_count().unwrap_or_else(|| session.output_count());
            let targets = args::out_slice(outputs, capacity, count, "outputs")?;
            future.write(match session.start(&mut run)? {
                Started::Done(results) => give_blobs(results, targets).map(|()| Default::default())?,
                Started::Queued(queued) => insert(queued)?,
            });
            Ok(())
        })
    }
}
