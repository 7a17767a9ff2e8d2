//! Turns failures and panics into Java exceptions.

use std::any::Any;
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;

use ferrule::{FERRULE_INTERNAL, ferrule_error, ferrule_status};
use jni::errors::{Error, ErrorPolicy, JniError};
use jni::objects::{Global, JClass, JThrowable};
use jni::{Env, EnvUnowned, jni_sig, jni_str};

use crate::arrays::Arrays;

const OUT_OF_MEMORY: ferrule_status = 8;

pub enum Failure {
    /// A Java exception is pending already.
    Pending,
    /// The JVM could not allocate, which Java reports as its own `OutOfMemoryError`.
    JavaHeapFull,
    /// A failure that becomes a `FerruleException`. `text` is the message and then any fields, with NULs between.
    Status { code: ferrule_status, index: i32, text: Box<[u8]> },
}

pub type Result<T> = std::result::Result<T, Failure>;

/// The class `dev.ferrule.Native`, which makes the exceptions. This reference also keeps the JVM from unloading
/// the library while the core's threads still run its code.
static NATIVE_CLASS: OnceLock<Global<JClass<'static>>> = OnceLock::new();

pub fn find_native_class(env: &mut Env) -> Result<()> {
    let class = env.find_class(jni_str!("dev/ferrule/Native"))?;
    _ = NATIVE_CLASS.set(env.new_global_ref(class)?);
    Ok(())
}

impl Failure {
    #[cold]
    pub fn from_abi(error: &ferrule_error) -> Self {
        // SAFETY: the ABI ends the message with a NUL.
        let message = unsafe { CStr::from_ptr(error.message.as_ptr()) };
        let mut text = message.to_bytes().to_vec();
        for field in [c"input", c"output", c"file", c"option", c"detail", c"column"] {
            text.push(0);
            text.extend(text!(ferrule_error_field(error, field.as_ptr())).unwrap_or_default());
        }
        Self::Status { code: error.code, index: error.index, text: text.into() }
    }

    #[cold]
    pub fn no_memory(size: usize) -> Self {
        Self::new(OUT_OF_MEMORY, format!("cannot allocate {size} bytes"))
    }

    fn new(code: ferrule_status, message: String) -> Self {
        Self::Status { code, index: -1, text: message.into_bytes().into() }
    }

    /// Leaves an exception pending, whatever else goes wrong.
    #[cold]
    fn throw(self, env: &mut Env) {
        let unthrown = match self {
            Self::Status { code, index, text } => throw_status(env, code, index, &text).err(),
            other => Some(other),
        };
        match unthrown {
            None | Some(Self::Pending) => {}
            Some(Self::JavaHeapFull) => {
                // This does nothing if the JVM has thrown its own.
                _ = env.throw_new(jni_str!("java/lang/OutOfMemoryError"), jni_str!("Java heap space"));
            }
            Some(Self::Status { .. }) => {
                _ = env.throw_new(
                    jni_str!("java/lang/InternalError"),
                    jni_str!("Ferrule cannot report a failure"),
                );
            }
        }
    }
}

fn throw_status(env: &mut Env, code: ferrule_status, index: i32, text: &[u8]) -> Result<()> {
    let class = NATIVE_CLASS.get().ok_or(Error::NullPtr("the class dev.ferrule.Native"))?;
    let text = env.new_bytes(text)?;
    let signature = jni_sig!("(II[B)Ljava/lang/Throwable;");
    let arguments = [code.into(), index.into(), (&text).into()];
    let exception = env.call_static_method(class, jni_str!("exception"), signature, &arguments)?.l()?;
    let exception = env.cast_local::<JThrowable>(exception)?;
    Ok(env.throw(exception)?)
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        match error {
            Error::JavaException => Self::Pending,
            Error::JniCall(JniError::NoMemory) => Self::JavaHeapFull,
            other => Self::new(FERRULE_INTERNAL, format!("a call into the JVM failed: {other}")),
        }
    }
}

/// The error policy of every native method. Java ignores the value that is returned with an exception.
struct Throw;

impl<T: Default> ErrorPolicy<T, Failure> for Throw {
    type Captures<'local: 'method, 'method> = ();

    fn on_error<'local: 'method, 'method>(
        env: &mut Env<'local>,
        (): &mut (),
        failure: Failure,
    ) -> jni::errors::Result<T> {
        failure.throw(env);
        Ok(T::default())
    }

    fn on_panic<'local: 'method, 'method>(
        env: &mut Env<'local>,
        (): &mut (),
        panic: Box<dyn Any + Send>,
    ) -> jni::errors::Result<T> {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        let message = format!("a bug in Ferrule caused a panic: {}", text.unwrap_or("no message"));
        Failure::new(FERRULE_INTERNAL, message).throw(env);
        Ok(T::default())
    }
}

/// The panic boundary: runs the body of a native method, and throws its failure or panic in Java.
#[inline]
pub fn guard<'local, T: Default>(
    env: &mut EnvUnowned<'local>,
    body: impl FnOnce(&mut Env<'local>) -> Result<T>,
) -> T {
    env.with_env(body).resolve::<Throw>()
}

/// Like [`guard`], for the hot paths. Making an `Env` updates thread-local state, so this makes one only to throw.
#[inline]
pub fn guard_without_env<'local, T: Default>(
    env: &mut EnvUnowned<'local>,
    body: impl FnOnce(&EnvUnowned<'local>) -> Result<T>,
) -> T {
    match catch_unwind(AssertUnwindSafe(|| body(env))) {
        Ok(Ok(value)) => value,
        failed => guard(env, |_| failed.unwrap_or_else(|panic| resume_unwind(panic))),
    }
}
