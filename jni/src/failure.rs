//! Statuses and panics, on their way to Java as exceptions.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use ferrule::{FERRULE_INTERNAL, ferrule_error, ferrule_status};

use crate::env::{Env, Factory};

const OUT_OF_MEMORY: ferrule_status = 8;

pub enum Failure {
    /// The JVM has thrown already.
    Thrown,
    Status {
        code: ferrule_status,
        index: i32,
        message: Box<[u8]>,
    },
}

pub type Result<T> = std::result::Result<T, Failure>;

/// Its reference to the class also keeps the JVM from unloading this library under the core's threads.
static EXCEPTIONS: OnceLock<Factory> = OnceLock::new();

impl Failure {
    #[cold]
    pub fn reported(error: &ferrule_error) -> Self {
        // SAFETY: the ABI ends the message with a NUL.
        let message = unsafe { CStr::from_ptr(error.message.as_ptr()) };
        Self::Status { code: error.code, index: error.index, message: message.to_bytes().into() }
    }

    #[cold]
    pub fn no_memory(size: usize) -> Self {
        Self::new(OUT_OF_MEMORY, format!("cannot allocate {size} bytes"))
    }

    fn new(code: ferrule_status, message: String) -> Self {
        Self::Status { code, index: -1, message: message.into_bytes().into() }
    }

    #[cold]
    fn throw(self, env: Env) {
        if let (Self::Status { code, index, message }, Some(factory)) = (self, EXCEPTIONS.get())
            && let Ok(message) = env.new_bytes(&message)
        {
            env.throw(factory, code, index, message);
        }
    }
}

pub fn find_exceptions(env: Env) -> Result<()> {
    if EXCEPTIONS.get().is_none() {
        _ = EXCEPTIONS.set(env.factory(c"dev/ferrule/Native", c"exception")?);
    }
    Ok(())
}

/// Runs the body of a native method. Java ignores the value that goes with an exception.
#[inline]
pub fn guard<T: Default>(env: Env, body: impl FnOnce(Env) -> Result<T>) -> T {
    let outcome = catch_unwind(AssertUnwindSafe(|| body(env))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        let message = format!("a bug in Ferrule caused a panic: {}", text.unwrap_or("no message"));
        Err(Failure::new(FERRULE_INTERNAL, message))
    });
    outcome.unwrap_or_else(|failure| {
        failure.throw(env);
        T::default()
    })
}
