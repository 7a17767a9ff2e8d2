//! Bound calls, futures and streams.

use ferrule::{ferrule_call, ferrule_future, ferrule_inbox, ferrule_session, ferrule_stream};
use jni::objects::{JByteArray, JLongArray};
use jni::sys::jdouble;

use crate::arrays::{Arrays, zeroed};
use crate::reply::{new_reply, new_reply_of_all};
use crate::request::{Request, split_names};

natives! {
    fn sessionBind(env, session: ferrule_session, request: JByteArray, outputs: JLongArray) -> ferrule_call {
        let (request, outputs) = (Request::read(env, &request)?, env.read_longs(&outputs)?);
        get!(ferrule_session_bind(session, request.as_ptr(), outputs.as_ptr().cast(), outputs.len()))
    }

    fn callGeneration(_, call: ferrule_call) -> u64 {
        get!(ferrule_call_generation(call))
    }

    fn sessionSubmit(env, session: ferrule_session, request: JByteArray) -> ferrule_future {
        let request = Request::read(env, &request)?;
        get!(ferrule_session_submit(session, request.as_ptr()))
    }

    fn sessionDrain(_, session: ferrule_session, seconds: jdouble) -> () {
        call!(ferrule_session_drain(session, seconds))
    }

    /// Has the inbox report the future's id when the future finishes.
    fn futurePost(_, future: ferrule_future, inbox: ferrule_inbox) -> () {
        call!(ferrule_future_post(future, inbox, future.id))
    }

    fn futureCancel(_, future: ferrule_future) -> () {
        call!(ferrule_future_cancel(future))
    }

    fn inboxNew(_) -> ferrule_inbox {
        get!(ferrule_inbox_new())
    }

    /// Waits until at least one future has finished, and returns the ids of finished futures.
    fn inboxTake(env, inbox: ferrule_inbox) -> JLongArray<'local> {
        let mut tags = [0_i64; 64];
        let count = get!(ferrule_inbox_take(inbox, -1.0, tags.as_mut_ptr().cast(), tags.len()))?;
        env.new_longs(&tags[..count])
    }

    /// `outputs` and `inputs` are lists of NUL-terminated names, of equal length.
    fn sessionStream(env, session: ferrule_session, outputs: JByteArray, inputs: JByteArray, values: JByteArray) -> ferrule_stream {
        let (outputs, inputs) = (env.read_bytes(&outputs)?, env.read_bytes(&inputs)?);
        let (outputs, inputs) = (split_names(&outputs), split_names(&inputs));
        assert_eq!(outputs.len(), inputs.len());
        let values = Request::read(env, &values)?;
        get!(ferrule_session_stream(session, outputs.as_ptr(), inputs.as_ptr(), inputs.len(), values.as_ptr()))
    }

    fn streamStep(env, stream: ferrule_stream, request: JByteArray) -> JByteArray<'local> {
        let request = Request::read(env, &request)?;
        let mut outputs = zeroed(request.output_count())?;
        call!(ferrule_stream_step(stream, request.as_ptr(), outputs.as_mut_ptr(), outputs.len()))?;
        new_reply_of_all(env, &outputs)
    }

    fn streamBind(env, stream: ferrule_stream, request: JByteArray, outputs: JLongArray) -> ferrule_call {
        let (request, outputs) = (Request::read(env, &request)?, env.read_longs(&outputs)?);
        get!(ferrule_stream_bind(stream, request.as_ptr(), outputs.as_ptr().cast(), outputs.len()))
    }

    fn streamState(env, stream: ferrule_stream, name: JByteArray) -> JByteArray<'local> {
        let name = env.read_text(&name)?;
        new_reply(env, get!(ferrule_stream_state(stream, name.as_ptr()))?)
    }

    fn streamReset(_, stream: ferrule_stream) -> () {
        call!(ferrule_stream_reset(stream))
    }
}
