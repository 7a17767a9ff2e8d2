//! Options and run options.

use std::ffi::c_char;

use ferrule_core::{Blob, OPTIONS, Options, Result, RunOptions, Scope};

use crate::handles::{create, get, optional, release};
use crate::{
    args, ferrule_blob, ferrule_error, ferrule_options, ferrule_run_options, ferrule_scope, ferrule_status,
    guard,
};

/// A snapshot, so that a long load holds no lock; `None` for a zero handle.
pub(crate) fn read_options(options: ferrule_options) -> Result<Option<Options>> {
    Ok(optional(options)?.map(|options| options.lock().clone()))
}

fn entries(options: &Options) -> Result<Blob> {
    let (keys, values): (Vec<_>, Vec<_>) = options.entries().unzip();
    Blob::map(Blob::from_texts(keys)?, Blob::from_texts(values)?)
}

/// Gives every option as a string tensor [options, 5]: scope, key, type, default and meaning. A key that ends
/// in `<...>` stands for a family, such as `dim.batch`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_option_table(
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let row = |info: &ferrule_core::OptionInfo| {
                [info.scope.name(), info.key, &info.ty.to_string(), info.default, info.help].map(String::from)
            };
            Blob::from_texts(OPTIONS.iter().flat_map(row))?.reshape(&[-1, 5])
        })
    }
}

/// Makes options with every key at its default, for a session, an image transform or a package.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_options_new(
    scope: ferrule_scope,
    out: *mut ferrule_options,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let found = [Scope::Session, Scope::Image, Scope::Package]
                .into_iter()
                .find(|&known| known as i32 == scope);
            let scope = found.ok_or_else(|| {
                args::bad(format!("the scope is {scope}; give FERRULE_SCOPE_SESSION, _IMAGE or _PACKAGE"))
            })?;
            Ok(Box::new(Options::new(scope).into()))
        })
    }
}

/// Sets a key. An unknown key or a malformed value is refused here. The items of a list are separated by
/// commas, with a backslash before a comma or backslash that is part of an item.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_options_set(
    options: ferrule_options,
    key: *const c_char,
    value: *const c_char,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            get(options)?.lock().set(args::text(key, "key")?, args::text(value, "value")?).map(drop)
        })
    }
}

/// Sets a key that takes a blob, or a file's bytes as a uint8 tensor. The options keep a copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_options_set_blob(
    options: ferrule_options,
    key: *const c_char,
    value: ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let value = get(value)?;
            get(options)?.lock().set_blob(args::text(key, "key")?, &value).map(drop)
        })
    }
}

/// Copies out a key's value, or its default.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_options_get(
    options: ferrule_options,
    key: *const c_char,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::give_text(&get(options)?.lock().get(args::text(key, "key")?)?, buffer, capacity, length)
        })
    }
}

/// Gives the read-only value of a key that was set as a blob, or `FERRULE_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_options_get_blob(
    options: ferrule_options,
    key: *const c_char,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || get(options)?.lock().get_blob(args::text(key, "key")?)) }
}

/// Gives the keys that were set as a map blob from string to string. A blob value is only described.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_options_entries(
    options: ferrule_options,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || entries(&get(options)?.lock())) }
}

/// Releases options. What was made with them is unaffected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_options_release(
    options: ferrule_options,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { release(options, error) }
}

/// Makes run options. Any number of runs, of any sessions, may use them at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_run_options_new(
    out: *mut ferrule_run_options,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Ok(RunOptions::new())) }
}

/// Sets a key for runs that start later. `terminate` also acts on those under way: while it is `true`, runs
/// with these options stop with `FERRULE_CANCELLED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_run_options_set(
    options: ferrule_run_options,
    key: *const c_char,
    value: *const c_char,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || get(options)?.set(args::text(key, "key")?, args::text(value, "value")?)) }
}

/// Copies out a key's value, or its default.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_run_options_get(
    options: ferrule_run_options,
    key: *const c_char,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::give_text(&get(options)?.get(args::text(key, "key")?)?, buffer, capacity, length)
        })
    }
}

/// Releases run options. Runs and bound calls that use them are unaffected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_run_options_release(
    options: ferrule_run_options,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { release(options, error) }
}
