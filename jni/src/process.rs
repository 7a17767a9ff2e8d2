//! Process-wide functions, and the release function of each kind of handle.

use ferrule::{
    ferrule_blob, ferrule_call, ferrule_counters, ferrule_future, ferrule_options, ferrule_run_options,
    ferrule_session, ferrule_spec, ferrule_stream, ferrule_table, ferrule_transform,
};
use jni::objects::{JByteArray, JLongArray};
use jni::sys::jint;

use crate::arrays::Arrays;
use crate::buffers::delete_unused_references;
use crate::reply::new_reply;
use crate::{failure, logs};

natives! {
    /// Java calls this first, after it loads the library. Returns the version of the ABI.
    fn start(env) -> jint {
        failure::find_native_class(env)?;
        logs::install_callback()?;
        Ok(ferrule::ferrule_abi_version() as jint)
    }

    fn version(env) -> JByteArray<'local> {
        env.new_bytes(&text!(ferrule_version())?)
    }

    fn runtimeVersion(env) -> JByteArray<'local> {
        env.new_bytes(&text!(ferrule_runtime_version())?)
    }

    fn configure(env, key: JByteArray, value: JByteArray) -> () {
        let (key, value) = (env.read_text(&key)?, env.read_text(&value)?);
        call!(ferrule_configure(key.as_ptr(), value.as_ptr()))
    }

    fn providers(env) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_providers())?)
    }

    fn counters(env) -> JLongArray<'local> {
        let mut counters = ferrule_counters {
            struct_size: size_of::<ferrule_counters>(),
            live_handles: 0,
            live_bytes: 0,
            arena_used_bytes: 0,
            arena_idle_bytes: 0,
        };
        call!(ferrule_read_counters(&raw mut counters))?;
        let counts = [counters.live_handles, counters.live_bytes, counters.arena_used_bytes, counters.arena_idle_bytes];
        env.new_longs(&counts.map(|count| count as i64))
    }

    fn trim(_) -> usize {
        get!(ferrule_trim())
    }
}

macro_rules! releases {
    ($($name:ident: $handle:ty => $function:ident,)*) => {
        natives! {
            use guard_without_env;
            $(
            fn $name(_, handle: $handle) -> () {
                call!($function(handle)).inspect(|()| delete_unused_references())
            }
        )*
        }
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
    tableRelease: ferrule_table => ferrule_table_release,
    transformRelease: ferrule_transform => ferrule_transform_release,
}

/// Declared by the test class `dev.ferrule.Faults`. Stages 1 to 3 are those of `ferrule_test_panic`. A higher
/// stage panics at once, in this crate.
#[cfg(feature = "fault-injection")]
#[unsafe(no_mangle)]
extern "system" fn Java_dev_ferrule_Faults_panicAt(
    mut env: jni::EnvUnowned,
    _: jni::objects::JClass,
    stage: jint,
) {
    failure::guard(&mut env, |_| {
        if stage > 3 {
            std::panic::resume_unwind(Box::new("forced in the JNI layer"));
        }
        ferrule::ferrule_test_panic(stage);
        Ok(())
    });
}
