//! Calls between Rust and Python inside a worker. `worker/native.py` is the other side.
//!
//! Rust calls one Python function, with a request in JSON. Before that function returns, it calls [`reply`] with
//! JSON, or [`give_numbers`] and [`give_strings`] with the outputs of a run. All of this is on the main thread.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_char};
use std::sync::Condvar;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::engine::Results;
use crate::engine::isolated::{Calls, worker_folder};
use crate::error::{Error, Result, error};
use crate::sync::{Mutex, wait_until};
use crate::{Blob, DType, Status, Strings};

/// The files of the Python package that a worker imports.
const MODULES: [(&str, &str); 10] = [
    ("__init__", include_str!("worker/__init__.py")),
    ("failures", include_str!("worker/failures.py")),
    ("main", include_str!("worker/main.py")),
    ("native", include_str!("worker/native.py")),
    ("package", include_str!("worker/package.py")),
    ("pytorch", include_str!("worker/pytorch.py")),
    ("requirements", include_str!("worker/requirements.py")),
    ("torch_export", include_str!("worker/torch_export.py")),
    ("torchscript", include_str!("worker/torchscript.py")),
    ("values", include_str!("worker/values.py")),
];

/// Takes a request, or null to repeat the last run on the memory that it named.
type Handler = unsafe extern "C" fn(*const c_char);

/// What Python has answered to the current request.
#[derive(Default)]
struct Answer {
    json: Value,
    outputs: Results,
    error: Option<Error>,
}

#[derive(Deserialize)]
struct Failure {
    status: Status,
    message: String,
    option: Option<String>,
}

thread_local! {
    static CALLS: Cell<Option<Calls>> = const { Cell::new(None) };
    static HANDLER: Cell<Option<Handler>> = const { Cell::new(None) };
    static ANSWER: RefCell<Answer> = RefCell::default();
}

/// Whether the run in progress is to stop.
static IS_CANCELLED: AtomicBool = AtomicBool::new(false);
static CANCELLATION: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());

/// Makes the calling interpreter a worker, and returns JSON with its folder, its Python modules, and the
/// addresses of the functions that those call.
///
/// # Safety
/// Only `launch.py` calls it. `host_version` is a C string.
#[doc(hidden)]
pub unsafe fn python_worker_main(host_version: *const c_char, host_id: u32) -> *const c_char {
    // SAFETY: the script has only imported modules of the standard library, which keep no file open.
    CALLS.set(Some(unsafe { Calls::start(CStr::from_ptr(host_version).to_bytes(), host_id) }));
    let functions = json!({
        "serve": serve as *const () as usize,
        "reply": reply as *const () as usize,
        "fail": fail as *const () as usize,
        "give_numbers": give_numbers as *const () as usize,
        "give_strings": give_strings as *const () as usize,
        "await_cancellation": await_cancellation as *const () as usize,
        "is_cancelled": is_cancelled as *const () as usize,
    });
    let folder = worker_folder().to_string_lossy().into_owned();
    to_c_string(&json!({ "folder": folder, "modules": MODULES, "functions": functions })).into_raw()
}

fn to_c_string(value: &Value) -> CString {
    CString::new(value.to_string()).expect("JSON escapes NUL")
}

fn call(request: Option<&Value>) -> Result<Answer> {
    let handler = HANDLER.get().ok_or_else(|| error!(Internal, "this worker is not a Python interpreter"))?;
    let request = request.map(to_c_string);
    // SAFETY: Python keeps the handler alive while it serves, and the request outlives the call.
    unsafe { handler(request.as_deref().map_or(std::ptr::null(), CStr::as_ptr)) };
    let mut answer = ANSWER.take();
    answer.error.take().map_or(Ok(answer), Err)
}

/// Makes a request whose answer is JSON.
pub(super) fn ask<T: for<'a> Deserialize<'a>>(request: &Value) -> Result<T> {
    T::deserialize(call(Some(request))?.json).map_err(malformed)
}

/// Makes the request for a run, or with `None` repeats the last one.
pub(super) fn run(request: Option<&Value>) -> Result<Results> {
    Ok(call(request)?.outputs)
}

/// Tells the run in progress to stop, or takes that back when it has ended.
pub(super) fn set_cancelled(is_cancelled: bool) {
    let _lock = CANCELLATION.0.lock();
    IS_CANCELLED.store(is_cancelled, Ordering::Relaxed);
    if is_cancelled {
        CANCELLATION.1.notify_one();
    }
}

fn malformed(cause: serde_json::Error) -> Error {
    error!(Internal, "the worker's Python code gave a malformed answer: {cause}")
}

/// Applies `change` to the answer. The first error stays.
fn answer(change: impl FnOnce(&mut Answer) -> Result<()>) {
    ANSWER.with_borrow_mut(|answer| {
        if let Err(error) = change(answer) {
            answer.error.get_or_insert(error);
        }
    });
}

/// # Safety
/// `start` points to `count` values, aligned or not, unless `count` is 0.
unsafe fn bytes_of<'a, T>(start: *const T, count: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for the memory.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), count * size_of::<T>()) } }
}

fn integers(bytes: &[u8]) -> impl Iterator<Item = i64> {
    bytes.as_chunks().0.iter().copied().map(i64::from_ne_bytes)
}

extern "C" fn serve(handler: Handler) {
    HANDLER.set(Some(handler));
    if let Some(calls) = CALLS.take() {
        calls.serve()
    }
}

unsafe extern "C" fn reply(json: *const c_char) {
    // SAFETY: Python passes a C string.
    let json = unsafe { CStr::from_ptr(json) }.to_bytes();
    answer(|answer| serde_json::from_slice(json).map(|json| answer.json = json).map_err(malformed));
}

unsafe extern "C" fn fail(json: *const c_char) {
    // SAFETY: Python passes a C string.
    let json = unsafe { CStr::from_ptr(json) }.to_bytes();
    answer(|_| {
        let Failure { status, message, option } = serde_json::from_slice(json).map_err(malformed)?;
        Err(option.iter().fold(Error::new(status, message), |error, key| error.with_option(key)))
    });
}

unsafe extern "C" fn give_numbers(
    dtype: *const c_char,
    shape: *const i64,
    rank: usize,
    data: *const u8,
    size: usize,
) {
    // SAFETY: Python passes a C string, and two buffers with their lengths.
    let (dtype, shape, data) =
        unsafe { (CStr::from_ptr(dtype), bytes_of(shape, rank), bytes_of(data, size)) };
    answer(|answer| {
        let name = dtype.to_string_lossy();
        let dtype = DType::from_name(&name)
            .map_err(|_| error!(Engine, "the model gave an output of dtype {name}, which Ferrule lacks"))?;
        let shape: smallvec::SmallVec<[i64; 8]> = integers(shape).collect();
        Blob::from_bytes(dtype, &shape, data).map(|blob| answer.outputs.push(blob))
    });
}

unsafe extern "C" fn give_strings(
    shape: *const i64,
    rank: usize,
    lengths: *const i64,
    count: usize,
    data: *const u8,
    size: usize,
) {
    // SAFETY: Python passes three buffers with their lengths.
    let (shape, lengths, data) =
        unsafe { (bytes_of(shape, rank), bytes_of(lengths, count), bytes_of(data, size)) };
    answer(|answer| {
        let strings = Strings::from_lengths(data, integers(lengths).map(|length| length as usize))?;
        Blob::from_strings(&integers(shape).collect::<Vec<_>>(), strings)
            .map(|blob| answer.outputs.push(blob))
    });
}

extern "C" fn await_cancellation() {
    drop(wait_until(&CANCELLATION.1, CANCELLATION.0.lock(), None, |()| is_cancelled()));
}

extern "C" fn is_cancelled() -> bool {
    IS_CANCELLED.load(Ordering::Relaxed)
}
