//! What belongs to the whole process, and the release of each kind of handle.

use ferrule::{
    ferrule_blob, ferrule_call, ferrule_counters, ferrule_future, ferrule_options, ferrule_run_options,
    ferrule_session, ferrule_spec, ferrule_stream, ferrule_transform,
};
use jni_sys::jint;

use crate::buffers::drop_retired;
use crate::env::{Bytes, Longs};
use crate::reply::give;
use crate::{failure, logs};

natives! {
    /// The first call after loading. Gives the version of the ABI.
    fn start(env) -> jint {
        failure::find_exceptions(env)?;
        logs::collect()?;
        Ok(ferrule::ferrule_abi_version() as jint)
    }

    fn version(env) -> Bytes {
        env.new_bytes(&text!(ferrule_version())?)
    }

    fn runtimeVersion(env) -> Bytes {
        env.new_bytes(&text!(ferrule_runtime_version())?)
    }

    fn configure(env, key: Bytes, value: Bytes) -> () {
        let (key, value) = (env.text(key)?, env.text(value)?);
        call!(ferrule_configure(key.as_ptr(), value.as_ptr()))
    }

    fn providers(env) -> Bytes {
        give(env, get!(ferrule_providers())?)
    }

    fn counters(env) -> Longs {
        let mut read = ferrule_counters {
            struct_size: size_of::<ferrule_counters>(),
            live_handles: 0,
            live_bytes: 0,
            arena_used_bytes: 0,
            arena_idle_bytes: 0,
        };
        call!(ferrule_read_counters(&raw mut read))?;
        let counts = [read.live_handles, read.live_bytes, read.arena_used_bytes, read.arena_idle_bytes];
        env.new_longs(&counts.map(|count| count as i64))
    }

    fn trim(_) -> usize {
        get!(ferrule_trim())
    }
}

macro_rules! releases {
    ($($name:ident: $handle:ty => $function:ident,)*) => {
        natives! {$(
            fn $name(env, handle: $handle) -> () {
                call!($function(handle)).inspect(|()| drop_retired(env))
            }
        )*}
    };
}

releases! {
    blobRelease: ferrule_blob => ferrule_blob_release,
    callRelease: ferrule_call => ferrule_call_release,
    futureRelease: ferrule_future => ferrule_future_release,
    optionsRelease: ferrule_options => ferrule_options_release,
    runOptionsRelease: ferrule_run_options => ferrule_run_options_release,
    sessionRelease: ferrule_session => ferrule_session_release,
    specRelease: ferrule_spec => ferrule_spec_release,
    streamRelease: ferrule_stream => ferrule_stream_release,
    transformRelease: ferrule_transform => ferrule_transform_release,
}

/// The tests' own class `dev.ferrule.Faults` declares this. Stages 1 to 3 are those of `ferrule_test_panic`.
/// Any higher one panics at once, on this side of the ABI.
#[cfg(feature = "fault-injection")]
#[unsafe(no_mangle)]
extern "system" fn Java_dev_ferrule_Faults_panicAt(env: crate::env::Env, _: jni_sys::jclass, stage: jint) {
    failure::guard(env, |_| {
        if stage > 3 {
            std::panic::resume_unwind(Box::new("forced in the JNI layer"));
        }
        ferrule::ferrule_test_panic(stage);
        Ok(())
    });
}
