//! Options, and what is made from them: image transforms, packages and tunings.

use ferrule::{ferrule_blob, ferrule_options, ferrule_run_options, ferrule_session, ferrule_transform};
use jni_sys::{jdouble, jint};

use crate::env::{Bytes, Longs};
use crate::reply::{give, give_all};
use crate::request::with_request;

/// Gives the entries of options that nothing else needs.
fn into_entries(options: ferrule_options) -> crate::failure::Result<ferrule_blob> {
    let entries = get!(ferrule_options_entries(options));
    call!(ferrule_options_release(options)).and(entries)
}

natives! {
    fn optionTable(env) -> Bytes {
        give(env, get!(ferrule_option_table())?)
    }

    fn optionsNew(_, scope: jint) -> ferrule_options {
        get!(ferrule_options_new(scope))
    }

    fn optionsSet(env, options: ferrule_options, key: Bytes, value: Bytes) -> () {
        let (key, value) = (env.text(key)?, env.text(value)?);
        call!(ferrule_options_set(options, key.as_ptr(), value.as_ptr()))
    }

    fn optionsSetBlob(env, options: ferrule_options, key: Bytes, value: ferrule_blob) -> () {
        let key = env.text(key)?;
        call!(ferrule_options_set_blob(options, key.as_ptr(), value))
    }

    fn runOptionsNew(_) -> ferrule_run_options {
        get!(ferrule_run_options_new())
    }

    fn runOptionsSet(env, options: ferrule_run_options, key: Bytes, value: Bytes) -> () {
        let (key, value) = (env.text(key)?, env.text(value)?);
        call!(ferrule_run_options_set(options, key.as_ptr(), value.as_ptr()))
    }

    fn runOptionsGet(env, options: ferrule_run_options, key: Bytes) -> Bytes {
        let key = env.text(key)?;
        env.new_bytes(&text!(ferrule_run_options_get(options, key.as_ptr()))?)
    }

    fn transformNew(_, options: ferrule_options) -> ferrule_transform {
        get!(ferrule_transform_new(options))
    }

    fn sessionTransform(_, session: ferrule_session) -> ferrule_transform {
        get!(ferrule_session_transform(session))
    }

    fn transformOptions(env, transform: ferrule_transform) -> Bytes {
        give(env, into_entries(get!(ferrule_transform_options(transform))?)?)
    }

    fn transformApply(env, transform: ferrule_transform, images: Longs) -> Bytes {
        let images = env.longs(images)?;
        give(env, get!(ferrule_transform_apply(transform, images.as_ptr().cast(), images.len()))?)
    }

    fn pack(
        env,
        path: Bytes,
        destination: Bytes,
        package: ferrule_options,
        session: ferrule_options,
        transform: ferrule_transform,
    ) -> () {
        let (path, destination) = (env.text(path)?, env.text(destination)?);
        call!(ferrule_pack(path.as_ptr(), destination.as_ptr(), package, session, transform))
    }

    /// Gives the entries of the best options, and the report.
    fn tune(env, path: Bytes, options: ferrule_options, sample: Bytes, seconds: jdouble) -> Bytes {
        let (path, mut best) = (env.text(path)?, ferrule_options::default());
        let report = with_request(env, sample, |sample, _| {
            get!(ferrule_tune(path.as_ptr(), options, sample, seconds, &raw mut best))
        })?;
        let entries = into_entries(best).inspect_err(|_| _ = call!(ferrule_blob_release(report)))?;
        give_all(env, &[entries, report])
    }
}
