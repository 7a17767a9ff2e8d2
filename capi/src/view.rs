//! Views: values described in place, so that a whole run takes one call.

use std::ffi::c_void;

use ferrule_core::{Blob, DType, Key, Request, Result};

use crate::handles::{self, get};
use crate::{
    FERRULE_READ_ONLY, FERRULE_VIEW_RANK, args, ferrule_blob, ferrule_dtype, ferrule_error, ferrule_kind,
};
use crate::{ferrule_run_options, ferrule_session, ferrule_status, guard};

/// The description of a value. Its size is fixed, because views lie in arrays.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_view {
    /// The value's handle, or zero when the value is just the memory at `data`.
    pub blob: ferrule_blob,
    /// A dense tensor's elements, valid while the blob lives; null for strings and for other kinds. Access
    /// through it is not checked against runs.
    pub data: *mut c_void,
    /// The bytes of a dense tensor's elements.
    pub size: usize,
    /// The elements of a tensor or sequence, the entries of a map, or the values of a sparse tensor.
    pub count: usize,
    /// The generation of the model whose run gave this output: 1 at open, plus 1 a reload. Otherwise 0.
    pub generation: u64,
    /// What the value is.
    pub kind: ferrule_kind,
    /// The dtype of a dense or sparse tensor; otherwise 0.
    pub dtype: ferrule_dtype,
    /// 0 or `FERRULE_READ_ONLY`.
    pub flags: u32,
    /// The number of axes. Above `FERRULE_VIEW_RANK`, ask `ferrule_blob_shape` for them.
    pub rank: u32,
    /// The first axes, then zeros.
    pub shape: [i64; 8],
    /// The number of parts that `ferrule_blob_parts` has.
    pub parts: usize,
    /// For `ferrule_session_run_views`: the position of the input or output among the session's.
    pub position: usize,
    /// For `ferrule_session_run_views`: null, or where to copy an output that fits.
    pub buffer: *mut c_void,
    /// The bytes of `buffer`.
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
        self.parts = blob.parts().len();
    }

    #[inline]
    unsafe fn input(&self) -> Result<Blob> {
        if self.blob.id != 0 {
            return Ok(get(self.blob)?.clone());
        }
        let shape = self.shape.get(..self.rank as usize);
        let shape =
            shape.ok_or_else(|| args::bad(format!("a view holds {FERRULE_VIEW_RANK} axes; pass a blob")))?;
        unsafe { Blob::borrow(DType::from_code(self.dtype)?, shape, self.data.cast(), self.size) }
    }

    #[inline]
    unsafe fn output(&mut self, blob: Blob) -> Result<()> {
        self.describe(&blob);
        let has_room = !self.buffer.is_null() && self.size <= self.capacity;
        if has_room && !self.data.is_null() && self.rank as usize <= FERRULE_VIEW_RANK {
            unsafe { self.buffer.copy_from(self.data, self.size) };
            (self.blob, self.data, self.flags) = (ferrule_blob::default(), self.buffer, 0);
        } else {
            self.blob = handles::insert(blob)?;
        }
        Ok(())
    }
}

/// Describes a blob. `out->blob` is the handle that was given, not a new one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_blob_view(
    blob: ferrule_blob,
    out: *mut ferrule_view,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let (target, value) = (args::out(out, "out")?, get(blob)?);
            target.write(ferrule_view { blob, ..std::mem::zeroed() }).describe(&value);
            Ok(())
        })
    }
}

/// A whole run in one call, without names or temporary handles; for bindings, whose calls are dear.
///
/// `views` holds the inputs and then the outputs, each with its `position` set. Positions never change, even
/// at a reload. An input is its `blob` or, if that is zero, the memory that `data`, `size`, `dtype`, `rank`
/// and `shape` describe, borrowed for the call. On success every output is described. It was copied to its
/// `buffer`, and its `blob` is zero, if it is a tensor of numbers that fits and has at most
/// `FERRULE_VIEW_RANK` axes; otherwise `blob` is a new handle to release. `position`, `buffer` and `capacity`
/// are left alone. `options` and `timeout` are as in `ferrule_request`.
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
    unsafe {
        guard(error, || {
            let session = get(session)?;
            let views = args::slice_mut(views, input_count.saturating_add(output_count), "views")?;
            if let Some(at) = views.iter().position(|view| view.reserved != [0; 2]) {
                return Err(args::bad(format!(
                    "views[{at}].reserved is not zero; zero a view before filling it"
                )));
            }
            let (inputs, outputs) = views.split_at_mut(input_count);
            let mut request = Request::new();
            for view in inputs {
                let name = || {
                    session.inputs().into_iter().nth(view.position).map(|spec| spec.name).unwrap_or_default()
                };
                let blob =
                    view.input().map_err(|error| error.context(format_args!("input \"{}\"", name())))?;
                request.input(Key::Position(view.position), blob);
            }
            request.outputs(outputs.iter().map(|view| Key::Position(view.position)));
            crate::run::limit(&mut request, options, timeout)?;
            for (at, blob) in session.execute_once(&mut request)?.into_iter().enumerate() {
                outputs[at]
                    .output(blob)
                    .inspect_err(|_| outputs[..at].iter().for_each(|view| _ = handles::remove(view.blob)))?;
            }
            Ok(())
        })
    }
}
