//! Opening and describing sessions.

use ferrule::{ferrule_options, ferrule_session, ferrule_spec, ferrule_spec_info};
use jni::objects::{JByteArray, JLongArray};
use jni::sys::{jint, jlong};

use crate::arrays::Arrays;
use crate::reply::new_reply;
use crate::request::Request;

natives! {
    fn sessionOpen(env, path: JByteArray, options: ferrule_options) -> ferrule_session {
        let path = env.read_text(&path)?;
        get!(ferrule_session_open(path.as_ptr(), options))
    }

    fn sessionOpenBytes(env, model: JByteArray, options: ferrule_options) -> ferrule_session {
        let model = env.read_bytes(&model)?;
        get!(ferrule_session_open_bytes(model.as_ptr().cast(), model.len(), options))
    }

    fn sessionReload(env, session: ferrule_session, path: JByteArray, options: ferrule_options, warm_up: JByteArray) -> () {
        let (path, warm_up) = (env.read_text(&path)?, Request::read(env, &warm_up)?);
        call!(ferrule_session_reload(session, path.as_ptr(), options, warm_up.as_ptr()))
    }

    fn sessionReloadBytes(env, session: ferrule_session, model: JByteArray, options: ferrule_options, warm_up: JByteArray) -> () {
        let (model, warm_up) = (env.read_bytes(&model)?, Request::read(env, &warm_up)?);
        call!(ferrule_session_reload_bytes(session, model.as_ptr().cast(), model.len(), options, warm_up.as_ptr()))
    }

    fn sessionGeneration(_, session: ferrule_session) -> u64 {
        get!(ferrule_session_generation(session))
    }

    fn sessionIsPredictable(_, session: ferrule_session) -> jint {
        get!(ferrule_session_is_predictable(session))
    }

    fn sessionMetadata(env, session: ferrule_session) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_session_metadata(session))?)
    }

    fn sessionEngine(env, session: ferrule_session) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_session_engine(session))?)
    }

    fn sessionProviders(env, session: ferrule_session) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_session_providers(session))?)
    }

    fn sessionInnerNames(env, session: ferrule_session) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_session_inner_names(session))?)
    }

    fn sessionOptions(_, session: ferrule_session) -> ferrule_options {
        get!(ferrule_session_options(session))
    }

    fn sessionFiles(env, session: ferrule_session) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_session_files(session))?)
    }

    /// Returns the answer as one byte, and then the reason. `sample` may be null.
    fn sessionRowIndependence(env, session: ferrule_session, sample: JByteArray) -> JByteArray<'local> {
        let (sample, mut answer) = (Request::read(env, &sample)?, 0);
        let mut reply = text!(ferrule_session_row_independence(session, sample.as_ptr(), &raw mut answer))?;
        reply.insert(0, answer as u8);
        env.new_bytes(&reply)
    }

    fn sessionStats(env, session: ferrule_session) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_session_stats(session))?)
    }

    fn sessionEndProfiling(_, session: ferrule_session) -> () {
        call!(ferrule_session_end_profiling(session))
    }

    fn sessionCheck(_, session: ferrule_session) -> usize {
        get!(ferrule_session_check(session))
    }

    fn sessionPosition(env, session: ferrule_session, side: jint, name: JByteArray) -> usize {
        let name = env.read_text(&name)?;
        get!(ferrule_session_position(session, side, name.as_ptr()))
    }

    fn sessionSpecCount(_, session: ferrule_session, side: jint) -> usize {
        get!(ferrule_session_spec_count(session, side))
    }

    fn sessionSpec(_, session: ferrule_session, side: jint, position: jlong) -> ferrule_spec {
        get!(ferrule_session_spec(session, side, position as usize))
    }

    /// Returns the kind, dtype, rank, whether it is optional, the number of labels, and then each dim's size.
    fn specDescribe(env, spec: ferrule_spec) -> JLongArray<'local> {
        let struct_size = size_of::<ferrule_spec_info>();
        let mut info = ferrule_spec_info { struct_size, kind: 0, dtype: 0, rank: 0, optional: 0, label_count: 0 };
        call!(ferrule_spec_describe(spec, &raw mut info))?;
        let mut words = [info.kind, info.dtype, info.rank, info.optional].map(i64::from).to_vec();
        let mut takes_images = 0;
        call!(ferrule_spec_takes_images(spec, &raw mut takes_images))?;
        words.extend([info.label_count as i64, takes_images.into()]);
        for axis in 0..info.rank.max(0) as usize {
            let mut size = 0;
            call!(ferrule_spec_dim(spec, axis, &raw mut size, std::ptr::null_mut(), 0, std::ptr::null_mut()))?;
            words.push(size);
        }
        env.new_longs(&words)
    }

    fn specName(env, spec: ferrule_spec) -> JByteArray<'local> {
        env.new_bytes(&text!(ferrule_spec_name(spec))?)
    }

    fn specType(env, spec: ferrule_spec) -> JByteArray<'local> {
        env.new_bytes(&text!(ferrule_spec_type(spec))?)
    }

    fn specSymbol(env, spec: ferrule_spec, axis: jint) -> JByteArray<'local> {
        let mut size = 0;
        env.new_bytes(&text!(ferrule_spec_dim(spec, axis as usize, &raw mut size))?)
    }

    fn specElement(_, spec: ferrule_spec) -> ferrule_spec {
        get!(ferrule_spec_element(spec))
    }

    fn specLabels(env, spec: ferrule_spec) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_spec_labels(spec))?)
    }

    fn specSample(env, spec: ferrule_spec, free_size: jlong) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_spec_sample(spec, free_size))?)
    }
}
