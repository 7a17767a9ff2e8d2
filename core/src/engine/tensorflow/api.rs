//! TensorFlow's C API, loaded at run time, and owners for the objects that it makes.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use crate::options::LogThreshold;
use crate::sync::Mutex;

use super::locate::{self, ADVICE};
use crate::error::{Error, Result, error};
use crate::{Status, sys};

/// Any of TensorFlow's opaque objects.
pub(super) type Raw = *mut c_void;

/// `TF_Output`: one output of an operator.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Output {
    pub operator: Raw,
    pub index: c_int,
}

/// `TF_Buffer`, over bytes that Rust owns.
#[repr(C)]
pub(super) struct Buffer<'a> {
    start: *const u8,
    size: usize,
    deallocator: Option<&'a ()>,
}

impl<'a> From<&'a [u8]> for Buffer<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self { start: bytes.as_ptr(), size: bytes.len(), deallocator: None }
    }
}

/// `TF_TString`.
pub(super) type Text = [usize; 3];

macro_rules! api {
    ($($field:ident = $symbol:literal ($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub(super) struct Api {
            $(pub $field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            loaded_in: sys::ForkEpoch,
        }

        impl Api {
            /// # Safety
            /// The library is TensorFlow's, and is never unloaded.
            unsafe fn bind(library: &libloading::Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the types are those of `tensorflow/c/c_api.h`.
                    $($field: *unsafe { library.get($symbol) }.map_err(|_| $symbol)?,)*
                    loaded_in: sys::ForkEpoch::current(),
                })
            }
        }
    };
}

api! {
    version = "TF_Version"() -> *const c_char;
    load_library = "TF_LoadLibrary"(*const c_char, Raw) -> Raw;
    delete_library_handle = "TF_DeleteLibraryHandle"(Raw);
    new_status = "TF_NewStatus"() -> Raw;
    delete_status = "TF_DeleteStatus"(Raw);
    code = "TF_GetCode"(Raw) -> c_int;
    message = "TF_Message"(Raw) -> *const c_char;
    new_graph = "TF_NewGraph"() -> Raw;
    delete_graph = "TF_DeleteGraph"(Raw);
    new_import_options = "TF_NewImportGraphDefOptions"() -> Raw;
    delete_import_options = "TF_DeleteImportGraphDefOptions"(Raw);
    import_graph = "TF_GraphImportGraphDef"(Raw, &Buffer<'_>, Raw, Raw);
    operator_by_name = "TF_GraphOperationByName"(Raw, *const c_char) -> Raw;
    operator_type = "TF_OperationOpType"(Raw) -> *const c_char;
    output_count = "TF_OperationNumOutputs"(Raw) -> c_int;
    output_type = "TF_OperationOutputType"(Output) -> c_int;
    output_rank = "TF_GraphGetTensorNumDims"(Raw, Output, Raw) -> c_int;
    output_shape = "TF_GraphGetTensorShape"(Raw, Output, *mut i64, c_int, Raw);
    new_session_options = "TF_NewSessionOptions"() -> Raw;
    delete_session_options = "TF_DeleteSessionOptions"(Raw);
    set_config = "TF_SetConfig"(Raw, *const u8, usize, Raw);
    new_session = "TF_NewSession"(Raw, Raw, Raw) -> Raw;
    load_saved_model = "TF_LoadSessionFromSavedModel"(Raw, Raw, *const c_char, *const *const c_char, c_int, Raw, Raw, Raw) -> Raw;
    run = "TF_SessionRun"(Raw, Option<&Buffer<'_>>, *const Output, *const Raw, c_int, *const Output, *mut Raw, c_int, *const Raw, c_int, Raw, Raw);
    close_session = "TF_CloseSession"(Raw, Raw);
    delete_session = "TF_DeleteSession"(Raw, Raw);
    new_tensor = "TF_NewTensor"(c_int, *const i64, c_int, *mut u8, usize, unsafe extern "C" fn(*mut u8, usize, Raw), Raw) -> Raw;
    delete_tensor = "TF_DeleteTensor"(Raw);
    tensor_type = "TF_TensorType"(Raw) -> c_int;
    tensor_rank = "TF_NumDims"(Raw) -> c_int;
    tensor_dim = "TF_Dim"(Raw, c_int) -> i64;
    tensor_size = "TF_TensorByteSize"(Raw) -> usize;
    tensor_data = "TF_TensorData"(Raw) -> *const u8;
    text_init = "TF_StringInit"(*mut Text);
    text_copy = "TF_StringCopy"(*mut Text, *const u8, usize);
    text_data = "TF_StringGetDataPointer"(*const Text) -> *const u8;
    text_size = "TF_StringGetSize"(*const Text) -> usize;
    text_free = "TF_StringDealloc"(*mut Text);
}

/// An object and the function that deletes it.
pub(super) struct Owned {
    pub raw: Raw,
    delete: unsafe extern "C" fn(Raw),
}

impl Owned {
    /// # Safety
    /// `raw` is null or a live object that `delete` frees, and that nothing else will free.
    pub unsafe fn new(raw: Raw, delete: unsafe extern "C" fn(Raw)) -> Self {
        Self { raw, delete }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if !self.raw.is_null() {
            // SAFETY: the caller of `new` promised that `delete` frees this object, and that nothing else does.
            unsafe { (self.delete)(self.raw) };
        }
    }
}

impl Api {
    /// Loads TensorFlow once for the process. A failure is not cached, so a call after installing it
    /// succeeds.
    pub fn get(log_threshold: LogThreshold) -> Result<&'static Self> {
        static API: Mutex<Option<&'static Api>> = Mutex::new(None);
        let (_no_fork, mut slot) = (sys::postpone_forks()?, API.lock());
        let api = match *slot {
            Some(api) => api,
            None => *slot.insert(Box::leak(Box::new(Self::load(&locate::library()?, log_threshold)?))),
        };
        if api.is_inherited() {
            return Err(error!(
                Forked,
                "TensorFlow was loaded before this process forked, and lost its threads; set \"isolated\""
            )
            .with_option("isolated"));
        }
        Ok(api)
    }

    fn load(path: &Path, log_threshold: LogThreshold) -> Result<Self> {
        // TensorFlow logs to standard error, and reads its threshold once.
        if std::env::var_os("TF_CPP_MIN_LOG_LEVEL").is_none() {
            sys::set_environment(match log_threshold {
                LogThreshold::Debug | LogThreshold::Info => c"TF_CPP_MIN_LOG_LEVEL=0",
                LogThreshold::Warning => c"TF_CPP_MIN_LOG_LEVEL=1",
                LogThreshold::Error => c"TF_CPP_MIN_LOG_LEVEL=2",
                LogThreshold::Off => c"TF_CPP_MIN_LOG_LEVEL=3",
            });
        }
        // SAFETY: the user named or installed this library as TensorFlow.
        let library = unsafe { sys::open_library(path) }.map_err(|failure| {
            let cause = std::error::Error::source(&failure).map_or(failure.to_string(), ToString::to_string);
            error!(
                NotFound,
                "cannot load TensorFlow from \"{}\": {cause}{}; {ADVICE}",
                path.display(),
                sys::LIBRARY_ADVICE
            )
            .with_file(path)
        })?;
        // SAFETY: as above, and the library is leaked because its threads outlive every session.
        unsafe { Self::bind(Box::leak(Box::new(library))) }.map_err(|symbol| {
            let name = path.display();
            error!(Unsupported, "\"{name}\" is not TensorFlow 2.5 or later, as it lacks {symbol}; {ADVICE}")
                .with_file(path)
        })
    }

    /// Whether TensorFlow was loaded by a parent of this process, before a fork.
    pub fn is_inherited(&self) -> bool {
        !self.loaded_in.is_current()
    }

    pub fn version_text(&self) -> String {
        // SAFETY: it returns a static C string.
        unsafe { CStr::from_ptr((self.version)()) }.to_string_lossy().into()
    }

    /// Runs `call` with a new `TF_Status`, and turns a failure into an error. TensorFlow's codes for a
    /// deadline and for exhausted resources map to Ferrule's, and all others to `otherwise`.
    pub fn checked<T>(&self, otherwise: Status, call: impl FnOnce(Raw) -> T) -> Result<T> {
        // SAFETY: the status is new, and its message is copied while it lives.
        unsafe {
            let status = Owned::new((self.new_status)(), self.delete_status);
            let result = call(status.raw);
            let ours = match (self.code)(status.raw) {
                0 => return Ok(result),
                4 => Status::Deadline,
                8 => Status::OutOfMemory,
                _ => otherwise,
            };
            let message = CStr::from_ptr((self.message)(status.raw)).to_string_lossy();
            Err(Error::new(ours, format!("TensorFlow: {}", message.trim())))
        }
    }
}
