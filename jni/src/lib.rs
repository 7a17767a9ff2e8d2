//! The native methods of `dev.ferrule.Native`. Each moves its arguments out of the JVM, calls the C ABI, and
//! turns a status into an exception. Text crosses as UTF-8 bytes, never in JNI's modified UTF-8.
//!
//! `Native` is private to its package, and its callers check every offset and length that they pass.

#![allow(non_snake_case, reason = "native methods have their Java names")]

/// Calls a function of the C ABI, less its last parameter, and gives its failure as a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        let mut error = std::mem::MaybeUninit::<ferrule::ferrule_error>::uninit();
        // SAFETY: each pointer argument is valid for the length beside it, which is all that the ABI asks,
        // and a failed call has filled in `error`.
        unsafe {
            match ferrule::$function($($argument,)* error.as_mut_ptr()) {
                ferrule::FERRULE_OK => Ok(()),
                _ => Err($crate::failure::Failure::reported(error.assume_init_ref())),
            }
        }
    }};
}

/// Like `call!`, for a function whose last parameter before the error is the value that it gives.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut out = Default::default();
        call!($function($($argument,)* &raw mut out)).map(|()| out)
    }};
}

/// Like `call!`, for a function that ends in `buffer`, `capacity` and `length`.
macro_rules! text {
    ($function:ident($($argument:expr),*)) => {{
        let (mut buffer, mut length) = (vec![0_u8; 128], 0);
        loop {
            match call!($function($($argument,)* buffer.as_mut_ptr().cast(), buffer.len(), &raw mut length)) {
                Err(_) if length >= buffer.len() => buffer.resize(length + 1, 0),
                outcome => break outcome.map(|()| buffer[..length].to_vec()),
            }
        }
    }};
}

/// Defines static methods of `dev.ferrule.Native`. A handle's struct has the ABI of Java's `long`.
macro_rules! natives {
    ($($(#[$attribute:meta])* fn $name:ident($env:pat $(, $parameter:ident: $type:ty)* $(,)?) -> $result:ty $body:block)*) => {$(
        $(#[$attribute])*
        #[unsafe(export_name = concat!("Java_dev_ferrule_Native_", stringify!($name)))]
        extern "system" fn $name(env: $crate::env::Env, _: jni_sys::jclass $(, $parameter: $type)*) -> $result {
            $crate::failure::guard(env, |$env| -> $crate::failure::Result<$result> { $body })
        }
    )*};
}

mod blob;
mod buffers;
mod env;
mod failure;
mod logs;
mod options;
mod process;
mod reply;
mod request;
mod run;
mod serving;
mod session;
