//! Options, and what is made from them: image transforms, packages and tunings.

use ferrule::{ferrule_blob, ferrule_options, ferrule_run_options, ferrule_session, ferrule_transform};
use jni::objects::{JByteArray, JLongArray};
use jni::sys::{jdouble, jint};

use crate::arrays::Arrays;
use crate::reply::new_reply;
use crate::request::Request;

natives! {
    fn optionTable(env) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_option_table())?)
    }

    fn optionsNew(_, scope: jint) -> ferrule_options {
        get!(ferrule_options_new(scope))
    }

    fn optionsSet(env, options: ferrule_options, key: JByteArray, value: JByteArray) -> () {
        let (key, value) = (env.read_text(&key)?, env.read_text(&value)?);
        call!(ferrule_options_set(options, key.as_ptr(), value.as_ptr()))
    }

    fn optionsSetBlob(env, options: ferrule_options, key: JByteArray, value: ferrule_blob) -> () {
        let key = env.read_text(&key)?;
        call!(ferrule_options_set_blob(options, key.as_ptr(), value))
    }

    fn optionsEntries(env, options: ferrule_options) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_options_entries(options))?)
    }

    fn optionsGetBlob(env, options: ferrule_options, key: JByteArray) -> JByteArray<'local> {
        let key = env.read_text(&key)?;
        new_reply(env, get!(ferrule_options_get_blob(options, key.as_ptr()))?)
    }

    fn runOptionsNew(_) -> ferrule_run_options {
        get!(ferrule_run_options_new())
    }

    fn runOptionsSet(env, options: ferrule_run_options, key: JByteArray, value: JByteArray) -> () {
        let (key, value) = (env.read_text(&key)?, env.read_text(&value)?);
        call!(ferrule_run_options_set(options, key.as_ptr(), value.as_ptr()))
    }

    fn runOptionsAttach(_, options: ferrule_run_options) -> () {
        call!(ferrule_run_options_attach(options))
    }

    fn runOptionsGet(env, options: ferrule_run_options, key: JByteArray) -> JByteArray<'local> {
        let key = env.read_text(&key)?;
        env.new_bytes(&text!(ferrule_run_options_get(options, key.as_ptr()))?)
    }

    fn transformNew(_, options: ferrule_options) -> ferrule_transform {
        get!(ferrule_transform_new(options))
    }

    fn sessionTransform(_, session: ferrule_session) -> ferrule_transform {
        get!(ferrule_session_transform(session))
    }

    /// `input` may be null.
    fn sessionInputTransform(
        env,
        session: ferrule_session,
        input: JByteArray,
        options: ferrule_options,
    ) -> ferrule_transform {
        let input = if input.is_null() { None } else { Some(env.read_text(&input)?) };
        let name = input.as_ref().map_or(std::ptr::null(), |name| name.as_ptr());
        get!(ferrule_session_input_transform(session, name, options))
    }

    fn transformOptions(_, transform: ferrule_transform) -> ferrule_options {
        get!(ferrule_transform_options(transform))
    }

    fn transformApply(env, transform: ferrule_transform, images: JLongArray) -> JByteArray<'local> {
        let images = env.read_longs(&images)?;
        new_reply(env, get!(ferrule_transform_apply(transform, images.as_ptr().cast(), images.len()))?)
    }

    fn pack(
        env,
        path: JByteArray,
        destination: JByteArray,
        package: ferrule_options,
        session: ferrule_options,
        transform: ferrule_transform,
    ) -> () {
        let (path, destination) = (env.read_text(&path)?, env.read_text(&destination)?);
        call!(ferrule_pack(path.as_ptr(), destination.as_ptr(), package, session, transform))
    }

    /// Returns the report, and stores the handle of the best options in `best_out[0]`.
    fn tune(
        env,
        path: JByteArray,
        options: ferrule_options,
        sample: JByteArray,
        seconds: jdouble,
        best_out: JLongArray,
    ) -> JByteArray<'local> {
        let (path, sample) = (env.read_text(&path)?, Request::read(env, &sample)?);
        let mut best = ferrule_options::default();
        let report = get!(ferrule_tune(path.as_ptr(), options, sample.as_ptr(), seconds, &raw mut best))?;
        best_out.set_region(env, 0, &[best.id as i64])?;
        new_reply(env, report).inspect_err(|_| _ = call!(ferrule_options_release(best)))
    }
}
