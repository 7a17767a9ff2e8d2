//! Views: plain structs that describe values, so that a whole run takes one call into the library.

use std::ffi::c_void;

use ferrule_core::{Blob, DType, Key, Outputs, Request, Result, Session, Started, Strings};

use crate::handles::{self, create, get};
use crate::{FERRULE_COPY_SCORES, FERRULE_COPY_STRINGS, FERRULE_STRING, ferrule_future};
use crate::{
    FERRULE_READ_ONLY, FERRULE_VIEW_RANK, args, ferrule_blob, ferrule_dtype, ferrule_error, ferrule_kind,
};
use crate::{ferrule_run_options, ferrule_session, ferrule_status, guard};

/// A plain description of a value: its dtype, shape and memory. The struct never grows, because views are
/// passed in arrays.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_view {
    /// The value's handle, or zero if the value is only the memory at `data`.
    pub blob: ferrule_blob,
    /// The elements of a dense tensor, valid while the blob lives. For a blob of strings or of another
    /// kind it is null. Ferrule cannot detect an access through this pointer that conflicts with a run.
    pub data: *mut c_void,
    /// The size of a dense tensor's elements, in bytes.
    pub size: usize,
    /// The number of elements of a tensor or sequence, of entries of a map, or of stored values of a sparse
    /// tensor.
    pub count: usize,
    /// For an output, the generation of the model that computed it; otherwise 0.
    pub generation: u64,
    /// The kind of value, such as `FERRULE_KIND_TENSOR`.
    pub kind: ferrule_kind,
    /// The dtype of a dense or sparse tensor; otherwise 0.
    pub dtype: ferrule_dtype,
    /// `FERRULE_READ_ONLY` or not. For a run's output, the caller may set `FERRULE_COPY_STRINGS` and
    /// `FERRULE_COPY_SCORES`.
    pub flags: u32,
    /// The number of axes. If it exceeds `FERRULE_VIEW_RANK`, call `ferrule_blob_shape` for the whole shape.
    pub rank: u32,
    /// The sizes of the first `FERRULE_VIEW_RANK` axes. Unused entries are 0.
    pub shape: [i64; 8],
    /// The number of parts that `ferrule_blob_parts` can give.
    pub parts: usize,
    /// For `ferrule_session_run_views`: the position of this input among the session's inputs, or of this
    /// output among its outputs.
    pub position: usize,
    /// For `ferrule_session_run_views`: memory to copy an output into if it fits, or null.
    pub buffer: *mut c_void,
    /// The size of `buffer`, in bytes.
    pub capacity: usize,
    /// Set to zero.
    pub reserved: [u64; 2],
}

impl ferrule_view {
    #[inline]
    fn describe(&mut self, blob: &Blob) {
        self.data = blob.data().cast();
        self.size = blob.size();
        self.count = blob.count();
        self.generation = blob.generation();
        self.kind = blob.kind() as ferrule_kind;
        self.dtype = blob.dtype().map_or(0, |dtype| dtype as ferrule_dtype);
        self.flags = if blob.is_read_only() { FERRULE_READ_ONLY } else { 0 };
        self.rank = blob.shape().len() as u32;
        self.shape = [0; FERRULE_VIEW_RANK];
        self.shape.iter_mut().zip(blob.shape()).for_each(|(to, &size)| *to = size);
        self.parts = blob.part_count();
    }

    /// # Safety
    /// If `blob` is zero, `data` must be valid for `size` bytes for as long as the result lives.
    #[inline]
    unsafe fn input(&self) -> Result<Blob> {
        if self.blob.id != 0 {
            return Ok(get(self.blob)?.clone());
        }
        let shape = self.shape.get(..self.rank as usize);
        let shape =
            shape.ok_or_else(|| args::bad(format!("a view holds {FERRULE_VIEW_RANK} axes; pass a blob")))?;
        if self.dtype == FERRULE_STRING {
            let bytes = unsafe { args::bytes(self.data, self.size, "data") }?;
            return Blob::from_strings(shape, Strings::from_terminated(bytes)?);
        }
        // SAFETY: this function's caller keeps the memory valid.
        unsafe { Blob::borrow(DType::from_code(self.dtype)?, shape, self.data.cast(), self.size) }
    }

    /// # Safety
    /// `buffer` must be null, or valid for writing `capacity` bytes.
    #[inline]
    unsafe fn output(&mut self, blob: Blob) -> Result<()> {
        let allowed = self.flags & (FERRULE_COPY_STRINGS | FERRULE_COPY_SCORES);
        let scores = blob.class_scores().filter(|_| allowed & FERRULE_COPY_SCORES != 0);
        self.describe(scores.unwrap_or(&blob));
        if let Some(size) = unsafe { self.copy_to_buffer(&blob, allowed & FERRULE_COPY_STRINGS != 0) } {
            (self.blob, self.data, self.size, self.flags) =
                (ferrule_blob::default(), self.buffer, size, allowed);
            (self.kind, self.generation) = (blob.kind() as ferrule_kind, blob.generation());
            return Ok(());
        }
        if scores.is_some() {
            self.describe(&blob);
        }
        self.flags |= allowed;
        self.blob = handles::insert(blob)?;
        Ok(())
    }

    /// Copies the tensor that this view describes, and returns the size of the copy, if it can be copied.
    ///
    /// # Safety
    /// As for [`Self::output`], and `blob` must keep `data` alive.
    #[inline]
    unsafe fn copy_to_buffer(&self, blob: &Blob, allows_strings: bool) -> Option<usize> {
        if self.buffer.is_null() || self.size > self.capacity || self.rank as usize > FERRULE_VIEW_RANK {
            return None;
        }
        if !self.data.is_null() {
            // SAFETY: `data` has `size` bytes, and `size` is within `capacity`.
            unsafe { self.buffer.copy_from(self.data, self.size) };
            return Some(self.size);
        }
        if !allows_strings || self.dtype != FERRULE_STRING {
            return None;
        }
        let buffer = unsafe { args::out_slice(self.buffer.cast(), self.capacity, self.capacity, "buffer") };
        blob.strings().ok()?.write_terminated(buffer.ok()?)
    }
}

#[inline]
unsafe fn read_views<'a>(views: *mut ferrule_view, count: usize) -> Result<&'a mut [ferrule_view]> {
    let views = unsafe { args::slice_mut(views, count, "views") }?;
    match views.iter().position(|view| view.reserved != [0; 2]) {
        Some(at) => {
            Err(args::bad(format!("views[{at}].reserved is not zero; zero a view before filling it")))
        }
        None => Ok(views),
    }
}

/// Adds the inputs and the choice of outputs to `request`.
///
/// # Safety
/// The `data` of each input must be valid for as long as the request holds it.
#[inline]
unsafe fn fill_request(
    request: &mut Request<'_>,
    session: &Session,
    inputs: &[ferrule_view],
    outputs: &[ferrule_view],
) -> Result<()> {
    for view in inputs {
        let name =
            || session.inputs().into_iter().nth(view.position).map(|spec| spec.name).unwrap_or_default();
        let blob =
            unsafe { view.input() }.map_err(|error| error.context(format_args!("input \"{}\"", name())))?;
        request.input(Key::Position(view.position), blob);
    }
    request.outputs(outputs.iter().map(|view| Key::Position(view.position)));
    Ok(())
}

/// Fills in a view for each output. On failure it leaves no handle behind.
#[inline]
unsafe fn give_outputs(outputs: Outputs, views: &mut [ferrule_view]) -> Result<()> {
    for (at, blob) in outputs.into_iter().enumerate() {
        unsafe { views[at].output(blob) }
            .inspect_err(|_| views[..at].iter().for_each(|view| _ = handles::remove(view.blob)))?;
    }
    Ok(())
}

/// Fills in `out` with a blob's dtype, shape and data pointer. `out->blob` is the handle that was passed in,
/// not a new one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_view(
    blob: ferrule_blob,
    out: *mut ferrule_view,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let (target, value) = (args::out(out, "out")?, get(blob)?);
            // SAFETY: a view holds only integers and raw pointers, for which all zeros are valid.
            target.write(ferrule_view { blob, ..std::mem::zeroed() }).describe(&value);
            Ok(())
        })
    }
}

/// Does a whole run in one call, with no names or temporary handles. It is meant for language bindings, where
/// each call into native code is costly.
///
/// `views` holds the inputs and then the outputs. Set `position` in each; positions never change, even after
/// a reload. For an input, either set `blob`, or leave it zero and set `data`, `size`, `dtype`, `rank` and
/// `shape`. That memory is used only during the call. Strings are there one after another, each followed
/// by the same terminator: a byte that none of them holds, such as NUL. `options` and `timeout` are as in `ferrule_request`.
///
/// On success, each output's view is filled in, except that `position`, `buffer` and `capacity` are
/// unchanged. If the output is a tensor of numbers that fits in `buffer` and has at most `FERRULE_VIEW_RANK`
/// axes, it is copied there and `blob` is zero. Otherwise `blob` is a new handle, which the caller must
/// release.
///
/// Two of an output's `flags`, which the run leaves set, let more be copied into `buffer`. With
/// `FERRULE_COPY_STRINGS`, strings may be, each followed by the same ASCII terminator, which `size` counts.
/// With `FERRULE_COPY_SCORES`, the values of a classifier's sequence of maps may be. `kind` is then
/// `FERRULE_KIND_SEQUENCE`, and the rest of the view describes the values that `ferrule_blob_table` would give.
/// The keys are the same in every run of the session.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_run_views(
    session: ferrule_session,
    views: *mut ferrule_view,
    input_count: usize,
    output_count: usize,
    options: ferrule_run_options,
    timeout: f64,
    error: *mut ferrule_error,
) -> ferrule_status {
    // SAFETY: the rule for pointers covers each view's `data` and `buffer` too. The blobs that borrow `data` do
    // not outlive this call, because a run returns only when nothing reads its inputs any more.
    unsafe {
        guard(error, || {
            let session = get(session)?;
            let views = read_views(views, input_count.saturating_add(output_count))?;
            let (inputs, outputs) = views.split_at_mut(input_count);
            let mut request = Request::new();
            fill_request(&mut request, &session, inputs, outputs)?;
            crate::run::set_options_and_timeout(&mut request, options, timeout)?;
            give_outputs(session.execute_once(&mut request)?, outputs)
        })
    }
}

/// Queues a run as `ferrule_session_submit` does, for views as `ferrule_session_run_views` takes them. The
/// `data` of the inputs is copied, and only the `position` of each output is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_submit_views(
    session: ferrule_session,
    views: *mut ferrule_view,
    input_count: usize,
    output_count: usize,
    options: ferrule_run_options,
    timeout: f64,
    out: *mut ferrule_future,
    error: *mut ferrule_error,
) -> ferrule_status {
    // SAFETY: the blobs that borrow `data` do not outlive this call, because a submitted run copies them.
    unsafe {
        create(out, error, || {
            let session = get(session)?;
            let views = read_views(views, input_count.saturating_add(output_count))?;
            let (inputs, outputs) = views.split_at(input_count);
            let mut request = Request::new();
            fill_request(&mut request, &session, inputs, outputs)?;
            crate::run::set_options_and_timeout(&mut request, options, timeout)?;
            session.submit(&request)
        })
    }
}

/// Starts a run as `ferrule_session_start` does, for views as `ferrule_session_run_views` takes them. If `future`
/// receives zero, the outputs' views are filled in. Otherwise, get them from `ferrule_future_views`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_start_views(
    session: ferrule_session,
    views: *mut ferrule_view,
    input_count: usize,
    output_count: usize,
    options: ferrule_run_options,
    timeout: f64,
    future: *mut ferrule_future,
    error: *mut ferrule_error,
) -> ferrule_status {
    // SAFETY: the blobs that borrow `data` do not outlive this call, because a queued run copies them.
    unsafe {
        guard(error, || {
            let (session, future) = (get(session)?, args::out(future, "future")?);
            let views = read_views(views, input_count.saturating_add(output_count))?;
            let (inputs, outputs) = views.split_at_mut(input_count);
            let mut request = Request::new();
            fill_request(&mut request, &session, inputs, outputs)?;
            crate::run::set_options_and_timeout(&mut request, options, timeout)?;
            future.write(match session.start(&mut request)? {
                Started::Done(results) => give_outputs(results, outputs).map(|()| Default::default())?,
                Started::Queued(queued) => handles::insert(queued)?,
            });
            Ok(())
        })
    }
}

/// Waits for a submitted run to end, and then gives its error, or fills in a view for each of its outputs as
/// `ferrule_session_run_views` does. `views` has room for `capacity` views.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_future_views(
    future: ferrule_future,
    views: *mut ferrule_view,
    capacity: usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let future = get(future)?;
            args::out_slice(views, capacity, future.output_count(), "views")?;
            let views = read_views(views, future.output_count())?;
            give_outputs(future.outputs()?, views)
        })
    }
}
