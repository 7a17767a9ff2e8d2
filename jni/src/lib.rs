//! The native methods of `dev.ferrule.Native`. Each copies its arguments out of the JVM, calls the C ABI, and
//! turns a failure into an exception. Text is passed as UTF-8 bytes, never in JNI's modified UTF-8.
//!
//! No native thread is ever attached to the JVM: Java threads wait in `nextLog` and `inboxTake` instead.
//!
//! `Native` is private to its package, and its callers check every offset and length that they pass.

#![allow(non_snake_case, reason = "native methods have their Java names")]

/// Calls a function of the C ABI and returns a `Result`. The macro supplies the last argument, `error`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        let mut error = std::mem::MaybeUninit::<ferrule::ferrule_error>::uninit();
        // SAFETY: every use of this macro passes pointers that are valid for the lengths passed with them,
        // which is all that the ABI requires. A failed call has filled in `error`.
        unsafe {
            match ferrule::$function($($argument,)* error.as_mut_ptr()) {
                ferrule::FERRULE_OK => Ok(()),
                _ => Err($crate::failure::Failure::from_abi(error.assume_init_ref())),
            }
        }
    }};
}

/// Like `call!`, for a function that returns a value through an `out` parameter just before `error`.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut out = Default::default();
        call!($function($($argument,)* &raw mut out)).map(|()| out)
    }};
}

/// Like `call!`, for a function that returns text through `buffer`, `capacity` and `length`.
macro_rules! text {
    ($function:ident($($argument:expr),*)) => {{
        let (mut buffer, mut length) = (vec![0_u8; 1024], 0);
        loop {
            match call!($function($($argument,)* buffer.as_mut_ptr().cast(), buffer.len(), &raw mut length)) {
                Err(_) if length >= buffer.len() => buffer.resize(length + 1, 0),
                outcome => break outcome.map(|()| buffer[..length].to_vec()),
            }
        }
    }};
}

/// Defines static methods of `dev.ferrule.Native`. A handle's struct has the ABI of Java's `long`. Each body runs
/// inside `failure::guard`, or inside the function of that module that a first line `use NAME;` selects.
macro_rules! natives {
    (use $guard:ident; $($(#[$attribute:meta])* fn $name:ident($env:pat $(, $parameter:ident: $type:ty)* $(,)?) -> $result:ty $body:block)*) => {$(
        $(#[$attribute])*
        #[unsafe(export_name = concat!("Java_dev_ferrule_Native_", stringify!($name)))]
        extern "system" fn $name<'local>(
            mut env: jni::EnvUnowned<'local>,
            _: jni::objects::JClass<'local>
            $(, $parameter: $type)*
        ) -> $result {
            $crate::failure::$guard(&mut env, |$env| -> $crate::failure::Result<$result> { $body })
        }
    )*};
    ($($methods:tt)*) => {
        natives! { use guard; $($methods)* }
    };
}

mod arrays;
mod blob;
mod buffers;
mod failure;
mod hot;
mod logs;
mod options;
mod process;
mod python_worker;
mod raw;
mod reply;
mod request;
mod serving;
mod session;
mod table;
