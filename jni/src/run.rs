//! The hot paths: a whole run in one crossing, and a bound call.

use std::mem::MaybeUninit;

use ferrule::{ferrule_call, ferrule_run_options, ferrule_session, ferrule_view};
use jni_sys::{jdouble, jint};
use smallvec::SmallVec;

use crate::env::{Bytes, Words};
use crate::reply::{NO_VIEW, give_views};

/// An output of up to this many bytes goes to Java by value, and needs no handle. `Blob.java` does likewise.
const SMALL: usize = 2048;

natives! {
    /// `frame` is as `Frame.java` writes it. An input is its position and handle, then with a zero handle its
    /// dtype, size, rank, shape and bytes. An output is its position.
    fn sessionRun(
        env,
        session: ferrule_session,
        frame: Bytes,
        length: jint,
        input_count: jint,
        options: ferrule_run_options,
        timeout: jdouble,
    ) -> Bytes {
        let mut words = Words::new();
        env.read_words(frame, length, &mut words);
        let (input_count, mut rest) = (input_count as usize, words.as_slice());
        let mut take = |count: usize| rest.split_off(..count).expect("Java wrote a whole frame");
        let mut views = SmallVec::<[ferrule_view; 6]>::new();
        for at in 0..input_count {
            views.push(NO_VIEW);
            let (view, head) = (&mut views[at], take(2));
            (view.position, view.blob.id) = (head[0] as usize, head[1] as u64);
            if view.blob.id == 0 {
                let head = take(3);
                (view.dtype, view.size, view.rank) = (head[0] as i32, head[1] as usize, head[2] as u32);
                view.shape[..head[2] as usize].copy_from_slice(take(head[2] as usize));
                view.data = take(view.size.div_ceil(8)).as_ptr().cast_mut().cast();
            }
        }
        // Many outputs share the room, so that it stays in the cache.
        let each = (32 * SMALL / rest.len().max(1)).clamp(64, SMALL) / 8;
        let mut room = SmallVec::<[MaybeUninit<i64>; 4 * SMALL / 8]>::new();
        room.reserve_exact(each * rest.len());
        let start = room.as_mut_ptr();
        for (at, &position) in rest.iter().enumerate() {
            let buffer = start.wrapping_add(at * each).cast();
            views.push(ferrule_view { position: position as usize, buffer, capacity: each * 8, ..NO_VIEW });
        }
        call!(ferrule_session_run_views(session, views.as_mut_ptr(), input_count, rest.len(), options, timeout))?;
        give_views(env, &views[input_count..])
    }

    fn callRun(_, call: ferrule_call) -> () {
        call!(ferrule_call_run(call))
    }
}
