//! Ferrule as a C program sees it: the shipped library, through the functions of its header.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use crate::{Tensor, folder};

pub const DEADLINE: i32 = 12;

#[repr(C)]
#[derive(Clone, Copy)]
struct Request {
    struct_size: usize,
    input_names: *const *const c_char,
    inputs: *const u64,
    input_count: usize,
    output_names: *const *const c_char,
    output_count: usize,
    options: u64,
    timeout: f64,
}

/// Declares functions, less their last parameter: the error, for which the benchmarks pass null.
macro_rules! api {
    ($($name:ident($($parameter:ty),*);)*) => {
        struct Api {
            $($name: unsafe extern "C" fn($($parameter,)* *mut c_void) -> i32,)*
        }

        // SAFETY: the signatures are those of the header.
        static API: LazyLock<Api> = LazyLock::new(|| unsafe {
            let library = libloading::Library::new(folder("FERRULE_NATIVE", "native").join("libferrule.so")).unwrap();
            let library = std::mem::ManuallyDrop::new(library);
            Api { $($name: *library.get(concat!("ferrule_", stringify!($name)).as_bytes()).unwrap(),)* }
        });
    };
}

api! {
    options_new(i32, *mut u64);
    options_set(u64, *const c_char, *const c_char);
    options_release(u64);
    session_open(*const c_char, u64, *mut u64);
    session_run(u64, *const Request, *mut u64, usize);
    session_bind(u64, *const Request, *const u64, usize, *mut u64);
    session_release(u64);
    call_run(u64);
    call_release(u64);
    blob_borrow(i32, *const i64, usize, *const c_void, usize, u32, *mut u64);
    blob_retain(u64, *mut u64);
    blob_read(u64, usize, usize, i32, *mut c_void, usize);
    blob_release(u64);
}

macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the pointers lead to live locals and fields.
        assert_eq!(unsafe { (API.$function)($($argument,)* null_mut()) }, 0, stringify!($function))
    };
}

macro_rules! create {
    ($function:ident($($argument:expr),*)) => {{
        let mut handle = 0;
        call!($function($($argument,)* &mut handle));
        handle
    }};
}

/// A session with its inputs, for a model with one output.
pub struct Session {
    session: u64,
    request: Request,
    _names: Vec<*const c_char>,
    inputs: Vec<Blob>,
}

// SAFETY: sessions and blobs may be used from any thread, and the request is only read.
unsafe impl Sync for Session {}

#[repr(transparent)]
pub struct Blob(u64);

pub struct Call(u64);

impl Session {
    /// The inputs must outlive it.
    pub fn open(model: &CStr, options: &[(&str, &str)], inputs: &[Tensor]) -> Self {
        let handle = create!(options_new(1));
        for (key, value) in options {
            let (key, value) = (CString::new(*key).unwrap(), CString::new(*value).unwrap());
            call!(options_set(handle, key.as_ptr(), value.as_ptr()));
        }
        let session = create!(session_open(model.as_ptr(), handle));
        call!(options_release(handle));
        let names: Vec<_> = inputs.iter().map(|input| input.name.as_ptr()).collect();
        let borrow = |input: &Tensor| {
            let (dtype, shape) = (if input.is_int64 { 7 } else { 1 }, &input.shape);
            Blob(create!(blob_borrow(dtype, shape.as_ptr(), shape.len(), input.data(), input.size(), 0)))
        };
        let inputs: Vec<Blob> = inputs.iter().map(borrow).collect();
        let request = Request {
            struct_size: size_of::<Request>(),
            input_names: names.as_ptr(),
            inputs: inputs.as_ptr().cast(),
            input_count: inputs.len(),
            output_names: null(),
            output_count: 0,
            options: 0,
            timeout: 0.0,
        };
        Self { session, request, _names: names, inputs }
    }

    /// Asks for this output alone, for a model that has several.
    pub fn giving(mut self, output: &'static CStr) -> Self {
        (self.request.output_names, self.request.output_count) = (Box::leak(Box::new(output.as_ptr())), 1);
        self
    }

    #[inline]
    pub fn run(&self) -> Blob {
        self.run_on(self)
    }

    /// Runs on the inputs of another session.
    #[inline]
    pub fn run_on(&self, other: &Self) -> Blob {
        let mut output = 0;
        call!(session_run(self.session, &other.request, &mut output, 1));
        Blob(output)
    }

    /// The status of a run that is not expected to finish.
    pub fn run_for(&self, timeout: f64) -> i32 {
        // SAFETY: the pointers lead to live locals and fields.
        unsafe {
            (API.session_run)(self.session, &Request { timeout, ..self.request }, &mut 0, 1, null_mut())
        }
    }

    pub fn bind(&self, output: &Blob) -> Call {
        Call(create!(session_bind(self.session, &self.request, &output.0, 1)))
    }

    /// A new handle to the first input.
    pub fn extra_handle(&self) -> Blob {
        Blob(create!(blob_retain(self.inputs[0].0)))
    }
}

impl Call {
    #[inline]
    pub fn run(&self) {
        call!(call_run(self.0));
    }
}

impl Blob {
    pub fn floats(&self, count: usize) -> Vec<f32> {
        let mut floats = vec![0.0_f32; count];
        call!(blob_read(self.0, 0, count, 1, floats.as_mut_ptr().cast(), 4 * count));
        floats
    }
}

macro_rules! releases {
    ($($type:ident.$field:tt => $function:ident),*) => {$(
        impl Drop for $type {
            #[inline]
            fn drop(&mut self) {
                call!($function(self.$field));
            }
        }
    )*};
}

releases!(Session.session => session_release, Blob.0 => blob_release, Call.0 => call_release);
