//! ONNX Runtime's C API at its best: inputs wrapped once, and nothing done that a run does not need.

use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use ort::sys::{self, ONNXTensorElementDataType as DType};

use crate::{Tensor, folder};

macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        let status = (ort::api().$function)($($argument),*);
        assert!(status.0.is_null(), "{:?}", CStr::from_ptr((ort::api().GetErrorMessage)(status.0)));
    }};
}

macro_rules! fetch {
    ($function:ident($($argument:expr),*)) => {{
        let mut out = std::mem::zeroed();
        call!($function($($argument,)* &mut out));
        out
    }};
}

/// A session with its inputs, that gives the model's first output.
pub struct Session {
    session: *mut sys::OrtSession,
    names: Vec<*const c_char>,
    inputs: Vec<*const sys::OrtValue>,
    output: *const c_char,
}

// SAFETY: the runtime allows concurrent runs of a CPU session, which only read the inputs.
unsafe impl Sync for Session {}

/// An output, released when dropped.
pub struct Value(*mut sys::OrtValue);

fn environment() -> *mut sys::OrtEnv {
    static ENV: OnceLock<usize> = OnceLock::new();
    let load = || {
        assert!(
            std::env::var_os("ORT_DISABLE_TELEMETRY").is_some(),
            "set ORT_DISABLE_TELEMETRY=1, as `make bench` does"
        );
        _ = ort::init_from(folder("FERRULE_NATIVE", "native").join("libonnxruntime_ferrule.so")).unwrap();
        // SAFETY: the library is loaded.
        let env: *mut sys::OrtEnv =
            unsafe { fetch!(CreateEnv(sys::OrtLoggingLevel::ORT_LOGGING_LEVEL_ERROR, c"raw".as_ptr())) };
        env as usize
    };
    *ENV.get_or_init(load) as *mut _
}

impl Session {
    /// The inputs must outlive it.
    pub fn open(model: &CStr, threads: i32, inputs: &[Tensor]) -> Self {
        let env = environment();
        // SAFETY: every object is made by the call before the one that uses it.
        unsafe {
            let options = fetch!(CreateSessionOptions());
            call!(SetIntraOpNumThreads(options, threads));
            let session = fetch!(CreateSession(env, model.as_ptr(), options));
            let memory = fetch!(CreateCpuMemoryInfo(
                sys::OrtAllocatorType::OrtArenaAllocator,
                sys::OrtMemType::OrtMemTypeDefault
            ));
            let wrap = |input: &Tensor| {
                let dtype = if input.is_int64 {
                    DType::ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64
                } else {
                    DType::ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
                };
                let (shape, rank) = (input.shape.as_ptr(), input.shape.len());
                fetch!(CreateTensorWithDataAsOrtValue(memory, input.data(), input.size(), shape, rank, dtype))
                    as *const _
            };
            let output: *mut c_char =
                fetch!(SessionGetOutputName(session, 0, fetch!(GetAllocatorWithDefaultOptions())));
            let names = inputs.iter().map(|input| input.name.as_ptr()).collect();
            Self { session, names, inputs: inputs.iter().map(wrap).collect(), output }
        }
    }

    /// Gives this output instead.
    pub fn giving(mut self, output: &CStr) -> Self {
        self.output = output.to_owned().into_raw();
        self
    }

    #[inline]
    pub fn run(&self) -> Value {
        self.run_on(self)
    }

    /// Runs on the inputs of another session.
    #[inline]
    pub fn run_on(&self, other: &Self) -> Value {
        let mut output = Value(null_mut());
        self.execute(other, &mut output);
        output
    }

    /// With the output of an earlier run, this is a run with a preallocated output.
    #[inline]
    pub fn run_into(&self, output: &mut Value) {
        self.execute(self, output);
    }

    #[inline]
    fn execute(&self, other: &Self, output: &mut Value) {
        assert_eq!(self.inputs.len(), other.inputs.len());
        let (names, inputs) = (self.names.as_ptr(), other.inputs.as_ptr());
        // SAFETY: the arrays have the lengths that are passed.
        unsafe {
            call!(Run(self.session, null(), names, inputs, self.inputs.len(), &self.output, 1, &mut output.0))
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { (ort::api().ReleaseSession)(self.session) }
    }
}

impl Value {
    pub fn floats(&self) -> &[f32] {
        // SAFETY: the benchmarks' outputs are float tensors.
        unsafe {
            let (data, size): (*mut std::ffi::c_void, usize) =
                (fetch!(GetTensorMutableData(self.0)), fetch!(GetTensorSizeInBytes(self.0)));
            std::slice::from_raw_parts(data.cast(), size / 4)
        }
    }
}

impl Drop for Value {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { (ort::api().ReleaseValue)(self.0) }
    }
}
