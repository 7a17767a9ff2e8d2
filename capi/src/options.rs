//! Options and run options.

use std::ffi::c_char;

use ferrule_core::internal::{Mutex, postpone_forks};
use ferrule_core::{Blob, OPTIONS, Options, Result, RunOptions, Scope};

use crate::handles::{create, get, optional, release};
use crate::{
    args, ferrule_blob, ferrule_error, ferrule_options, ferrule_run_options, ferrule_scope, ferrule_status,
    guard,
};

/// Does `work` under the lock of the options, which a forked child must not inherit locked.
fn locked<T>(options: &Mutex<Options>, work: impl FnOnce(&mut Options) -> T) -> T {
    let _no_fork = postpone_forks();
    work(&mut options.lock())
}

/// A copy of the options, so that no lock is held during a long load. A zero handle gives `None`.
pub(crate) fn read_options(options: ferrule_options) -> Result<Option<Options>> {
    Ok(optional(options)?.map(|options| locked(&options, |options| options.clone())))
}

fn entries(options: &Options) -> Result<Blob> {
    let (keys, values): (Vec<_>, Vec<_>) = options.entries().unzip();
    Blob::map(Blob::from_texts(keys)?, Blob::from_texts(values)?)
}

/// Lists every option, as a string tensor [options, 5] whose columns are scope, key, type, default and
/// meaning. In a key that ends in `<...>`, that part is a placeholder: `dim.<symbol>` covers `dim.batch`, for
/// example.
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

/// Sets a key from text. An unknown key or a malformed value is an error at once. Separate the items of a
/// list with commas, and put a backslash before a comma or backslash that is part of an item.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_options_set(
    options: ferrule_options,
    key: *const c_char,
    value: *const c_char,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            locked(&*get(options)?, |options| {
                options.set(args::text(key, "key")?, args::text(value, "value")?).map(drop)
            })
        })
    }
}

/// Sets a key to a blob. For a key that takes a file, pass the file's bytes as a uint8 tensor. The options
/// keep a copy of the blob.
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
            locked(&*get(options)?, |options| options.set_blob(args::text(key, "key")?, &value).map(drop))
        })
    }
}

/// Copies out a key's value, or its default if it was not set.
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
            let (options, key) = (get(options)?, args::text(key, "key")?);
            args::give_text(&locked(&options, |options| options.get(key))?, buffer, capacity, length)
        })
    }
}

/// Gives the value of a key that was set with `ferrule_options_set_blob`, as a read-only blob. Returns
/// `FERRULE_NOT_FOUND` if the key holds text or was not set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_options_get_blob(
    options: ferrule_options,
    key: *const c_char,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || locked(&*get(options)?, |options| options.get_blob(args::text(key, "key")?)))
    }
}

/// Gives the keys that were set and their values, as a map blob from string to string. For a value that is a
/// blob, the map holds a description and not the contents.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_options_entries(
    options: ferrule_options,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || locked(&*get(options)?, |options| entries(options))) }
}

/// Releases options. Sessions and transforms that were made with them are not affected.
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

/// Sets a key, for the runs that start afterwards. The key `terminate` also affects runs in progress: while
/// it is `true`, every run that uses these options stops with `FERRULE_CANCELLED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_run_options_set(
    options: ferrule_run_options,
    key: *const c_char,
    value: *const c_char,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || get(options)?.set(args::text(key, "key")?, args::text(value, "value")?)) }
}

/// Copies out a key's value, or its default if it was not set.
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

/// Makes the key `terminate` of `options` also stop the runs that the calling thread starts afterwards,
/// whatever options those have. No other key applies to them. A zero handle ends this. It lets a language
/// binding cancel a bound call or a stream's step that it runs on a helper thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_run_options_attach(
    options: ferrule_run_options,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || optional(options).map(|options| RunOptions::attach(options.as_deref().cloned())))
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
