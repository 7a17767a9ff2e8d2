//! Calling the runtime's C API: statuses into errors, and objects that release themselves.
//!
//! All of this presumes that [`super::runtime::get`] has succeeded.

use std::ffi::{CStr, CString, c_char};

use std::path::Path;
use std::ptr;

use ort::sys;

use crate::Status;
use crate::error::{Error, Result, error};

/// Calls a function that returns a status.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::engine::onnx::api::check((ort::api().$function)($($argument),*))
    };
}

/// Calls a function that writes plain data through its last parameter, and returns that data.
macro_rules! fetch {
    ($function:ident($($argument:expr),*)) => {{
        let mut out = std::mem::MaybeUninit::zeroed();
        $crate::engine::onnx::api::call!($function($($argument,)* out.as_mut_ptr())).map(|()| out.assume_init())
    }};
}

/// Calls a function that writes a new object through its last parameter, and takes ownership of it.
macro_rules! create {
    ($($call:tt)*) => {
        $crate::engine::onnx::api::fetch!($($call)*).map($crate::engine::onnx::api::Owned)
    };
}

pub(super) use {call, create, fetch};

/// # Safety
/// `status` is what a function of the runtime returned.
#[inline]
pub(super) unsafe fn check(status: sys::OrtStatusPtr) -> Result<()> {
    // SAFETY: the caller's promise.
    if status.0.is_null() { Ok(()) } else { Err(unsafe { take_error(status) }) }
}

#[cold]
unsafe fn take_error(status: sys::OrtStatusPtr) -> Error {
    let status = Owned(status.0);
    // SAFETY: the status is live, and its message is copied before it is released.
    let message = unsafe { text((ort::api().GetErrorMessage)(status.0)) };
    let message = message.trim_end();
    let has = |part| message.contains(part);
    // The first two are what `std::bad_alloc` says on Unix and on Windows.
    if has("bad_alloc") || has("bad allocation") || has("Failed to allocate memory") {
        let cause = super::allocator::take_refusal()
            .map_or_else(|| "out of memory".into(), |cause| cause.to_string());
        return error!(OutOfMemory, "{cause}: {message}");
    }
    let status = match () {
        () if has("Missing Input") || has("OrtValue shape verification failed") => Status::SpecMismatch,
        () if has("Could not find an implementation") => Status::Unsupported,
        () => Status::Engine,
    };
    Error::new(status, message)
}

/// # Safety
/// `pointer` is null or a C string.
pub(super) unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into()
}

/// Copies and frees a string that the default allocator made.
///
/// # Safety
/// `pointer` is null or such a string.
pub(super) unsafe fn take_text(pointer: *mut c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let copy = text(pointer);
        _ = call!(AllocatorFree(default_allocator(), pointer.cast()));
        copy
    }
}

/// # Safety
/// `start` points at `count` elements, unless `count` is 0.
#[inline]
pub(super) unsafe fn slice<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

pub(super) fn default_allocator() -> *mut sys::OrtAllocator {
    // SAFETY: it only writes its result.
    unsafe { fetch!(GetAllocatorWithDefaultOptions()) }.unwrap_or(ptr::null_mut())
}

pub(super) fn c_text(text: impl AsRef<[u8]>) -> Result<CString> {
    let text = text.as_ref();
    CString::new(text)
        .map_err(|_| error!(BadArgument, "{:?} holds a NUL character", String::from_utf8_lossy(text)))
}

/// A path as the runtime takes it, which is UTF-16 on Windows.
pub(super) fn c_path(path: &Path) -> Result<Vec<crate::sys::PathUnit>> {
    c_text(path.as_os_str().as_encoded_bytes())?;
    Ok([crate::sys::path_units(path), vec![0]].concat())
}

pub(super) trait Release {
    /// # Safety
    /// `object` is null or owned by the caller.
    unsafe fn release(object: *mut Self);
}

/// An owned object of the runtime, or null. An array of these has the layout of an array of pointers.
#[repr(transparent)]
pub(super) struct Owned<T: Release>(pub *mut T);

// SAFETY: the runtime's objects are tied to no thread.
unsafe impl<T: Release> Send for Owned<T> {}
// SAFETY: those that are shared here are sessions, adapters and memory descriptions, which allow it.
unsafe impl<T: Release> Sync for Owned<T> {}

impl<T: Release> Drop for Owned<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe { T::release(self.0) }
    }
}

macro_rules! releases {
    ($($type:ident => $function:ident,)*) => {$(
        impl Release for sys::$type {
            #[inline]
            unsafe fn release(object: *mut Self) {
                // SAFETY: the caller's promise; every release function takes null.
                unsafe { (ort::api().$function)(object) }
            }
        }
    )*};
}

releases! {
    OrtStatus => ReleaseStatus,
    OrtEnv => ReleaseEnv,
    OrtThreadingOptions => ReleaseThreadingOptions,
    OrtMemoryInfo => ReleaseMemoryInfo,
    OrtSession => ReleaseSession,
    OrtSessionOptions => ReleaseSessionOptions,
    OrtRunOptions => ReleaseRunOptions,
    OrtLoraAdapter => ReleaseLoraAdapter,
    OrtCustomOpDomain => ReleaseCustomOpDomain,
    OrtValue => ReleaseValue,
    OrtTypeInfo => ReleaseTypeInfo,
    OrtTensorTypeAndShapeInfo => ReleaseTensorTypeAndShapeInfo,
    OrtModelMetadata => ReleaseModelMetadata,
    OrtCUDAProviderOptionsV2 => ReleaseCUDAProviderOptions,
    OrtTensorRTProviderOptionsV2 => ReleaseTensorRTProviderOptions,
    OrtDnnlProviderOptions => ReleaseDnnlProviderOptions,
    OrtCANNProviderOptions => ReleaseCANNProviderOptions,
}
