//! Bound calls, futures and streams.

use ferrule::{ferrule_call, ferrule_future, ferrule_inbox, ferrule_session, ferrule_stream};
use jni_sys::{jdouble, jint};

use crate::env::{Bytes, Longs, zeroed};
use crate::reply::{give, give_all};
use crate::request::{names, with_request};

natives! {
    fn sessionBind(env, session: ferrule_session, request: Bytes, outputs: Longs) -> ferrule_call {
        let outputs = env.longs(outputs)?;
        with_request(env, request, |request, _| {
            get!(ferrule_session_bind(session, request, outputs.as_ptr().cast(), outputs.len()))
        })
    }

    fn callGeneration(_, call: ferrule_call) -> u64 {
        get!(ferrule_call_generation(call))
    }

    fn sessionSubmit(env, session: ferrule_session, request: Bytes) -> ferrule_future {
        with_request(env, request, |request, _| get!(ferrule_session_submit(session, request)))
    }

    fn sessionDrain(_, session: ferrule_session, seconds: jdouble) -> () {
        call!(ferrule_session_drain(session, seconds))
    }

    /// The future's tag is its own id.
    fn futurePost(_, future: ferrule_future, inbox: ferrule_inbox) -> () {
        call!(ferrule_future_post(future, inbox, future.id))
    }

    fn futureOutputs(env, future: ferrule_future, count: jint) -> Bytes {
        let mut outputs = zeroed(count as usize)?;
        call!(ferrule_future_outputs(future, outputs.as_mut_ptr(), outputs.len()))?;
        give_all(env, &outputs)
    }

    fn futureCancel(_, future: ferrule_future) -> () {
        call!(ferrule_future_cancel(future))
    }

    fn inboxNew(_) -> ferrule_inbox {
        get!(ferrule_inbox_new())
    }

    /// Waits for at least one tag.
    fn inboxTake(env, inbox: ferrule_inbox) -> Longs {
        let mut tags = [0_i64; 64];
        let count = get!(ferrule_inbox_take(inbox, -1.0, tags.as_mut_ptr().cast(), tags.len()))?;
        env.new_longs(&tags[..count])
    }

    /// Each list of names has a NUL after every name.
    fn sessionStream(env, session: ferrule_session, outputs: Bytes, inputs: Bytes, values: Bytes) -> ferrule_stream {
        let (outputs, inputs) = (env.bytes(outputs)?, env.bytes(inputs)?);
        let (outputs, inputs) = (names(&outputs), names(&inputs));
        assert_eq!(outputs.len(), inputs.len());
        with_request(env, values, |values, _| {
            get!(ferrule_session_stream(session, outputs.as_ptr(), inputs.as_ptr(), inputs.len(), values))
        })
    }

    fn streamStep(env, stream: ferrule_stream, request: Bytes) -> Bytes {
        with_request(env, request, |request, count| {
            let mut outputs = zeroed(count)?;
            call!(ferrule_stream_step(stream, request, outputs.as_mut_ptr(), count))?;
            give_all(env, &outputs)
        })
    }

    fn streamBind(env, stream: ferrule_stream, request: Bytes, outputs: Longs) -> ferrule_call {
        let outputs = env.longs(outputs)?;
        with_request(env, request, |request, _| {
            get!(ferrule_stream_bind(stream, request, outputs.as_ptr().cast(), outputs.len()))
        })
    }

    fn streamState(env, stream: ferrule_stream, name: Bytes) -> Bytes {
        let name = env.text(name)?;
        give(env, get!(ferrule_stream_state(stream, name.as_ptr()))?)
    }

    fn streamReset(_, stream: ferrule_stream) -> () {
        call!(ferrule_stream_reset(stream))
    }
}
