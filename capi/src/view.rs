//! Views: plain structs that describe values, so that a whole run takes one call into the library.

use std::ffi::c_void;

use ferrule_core::{Blob, DType, Key, Request, Result};

use crate::handles::{self, get};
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
    /// The elements of a dense tensor, valid while the blob lives. It is null for strings and for other
    /// kinds. Ferrule cannot detect an access through this pointer that conflicts with a run.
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
    /// 0 or `FERRULE_READ_ONLY`.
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
        self.parts = blob.parts().len();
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
        // SAFETY: this function's caller keeps the memory valid.
        unsafe { Blob::borrow(DType::from_code(self.dtype)?, shape, self.data.cast(), self.size) }
    }

    /// # Safety
    /// `buffer` must be null, or valid for writing `capacity` bytes.
    #[inline]
    unsafe fn output(&mut self, blob: Blob) -> Result<()> {
        self.describe(&blob);
        let has_room = !self.buffer.is_null() && self.size <= self.capacity;
        if has_room && !self.data.is_null() && self.rank as usize <= FERRULE_VIEW_RANK {
            // SAFETY: `data` is the `size` bytes of `blob`, which is alive, and `size` is within `capacity`.
            unsafe { self.buffer.copy_from(self.data, self.size) };
            (self.blob, self.data, self.flags) = (ferrule_blob::default(), self.buffer, 0);
        } else {
            self.blob = handles::insert(blob)?;
        }
        Ok(())
    }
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
/// `shape`. That memory is used only during the call. `options` and `timeout` are as in `ferrule_request`.
///
/// On success, each output's view is filled in, except that `position`, `buffer` and `capacity` are
/// unchanged. If the output is a tensor of numbers that fits in `buffer` and has at most `FERRULE_VIEW_RANK`
/// axes, it is copied there and `blob` is zero. Otherwise `blob` is a new handle, which the caller must
/// release.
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
            crate::run::set_options_and_timeout(&mut request, options, timeout)?;
            for (at, blob) in session.execute_once(&mut request)?.into_iter().enumerate() {
                outputs[at]
                    .output(blob)
                    .inspect_err(|_| outputs[..at].iter().for_each(|view| _ = handles::remove(view.blob)))?;
            }
            Ok(())
        })
    }
}
