//! Opening, describing, reloading and closing sessions.

use std::ffi::{c_char, c_void};

use ferrule_core::{Blob, Options, Request, Result, RowIndependence, Session, Source};

use crate::handles::{self, create, get};
use crate::options::read_options;
use crate::{
    FERRULE_ROWS_DEPENDENT, FERRULE_ROWS_INDEPENDENT, FERRULE_ROWS_UNKNOWN, args, ferrule_blob,
    ferrule_error, ferrule_options, ferrule_request, ferrule_session, ferrule_status, guard, run,
};

/// Opens a model: an ONNX or ORT file, a Caffe prototxt, a package, or a TensorFlow SavedModel. `options` are
/// session options or zero, and are copied. The session does not depend on its files afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_open(
    path: *const c_char,
    options: ferrule_options,
    out: *mut ferrule_session,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            Session::open(
                Source::Path(args::path(path, "path")?),
                &read_options(options)?.unwrap_or_default(),
            )
        })
    }
}

/// Like `ferrule_session_open`, from the contents of a file. They are not needed after the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_open_bytes(
    data: *const c_void,
    size: usize,
    options: ferrule_options,
    out: *mut ferrule_session,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            Session::open(
                Source::Bytes(args::bytes(data, size, "data")?),
                &read_options(options)?.unwrap_or_default(),
            )
        })
    }
}

unsafe fn reload(
    session: ferrule_session,
    source: Source<'_>,
    options: ferrule_options,
    warm_up: *const ferrule_request,
) -> Result<()> {
    let warm_up: Option<Request<'_>> =
        (!warm_up.is_null()).then(|| unsafe { run::request(warm_up) }).transpose()?;
    get(session)?.reload(source, &read_options(options)?.unwrap_or_default(), warm_up.as_ref())
}

/// Loads and warms up another model, then swaps it in; runs go on meanwhile. A model that is broken, or whose
/// specs or class labels would break callers, is refused and the old one stays. `options`, which may be zero,
/// are laid over those of the session, less its `external_data` and any `weights` given as bytes.
/// `warm_up` may be null, for inputs made from the specs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_reload(
    session: ferrule_session,
    path: *const c_char,
    options: ferrule_options,
    warm_up: *const ferrule_request,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || reload(session, Source::Path(args::path(path, "path")?), options, warm_up)) }
}

/// Like `ferrule_session_reload`, from the contents of a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_reload_bytes(
    session: ferrule_session,
    data: *const c_void,
    size: usize,
    options: ferrule_options,
    warm_up: *const ferrule_request,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || reload(session, Source::Bytes(args::bytes(data, size, "data")?), options, warm_up))
    }
}

/// Gives the generation of the model that serves new runs: 1 at open, plus 1 a reload.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_generation(
    session: ferrule_session,
    out: *mut u64,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::out(out, "out")?.write(get(session)?.generation());
            Ok(())
        })
    }
}

/// Gives the model's metadata as a map blob from string to string. An ONNX model has `producer`, `graph_name`,
/// `domain`, `description`, `graph_description` and `version`, and its own entries as `custom.<key>`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_metadata(
    session: ferrule_session,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let metadata = get(session)?.metadata();
            Blob::map(Blob::from_texts(metadata.keys())?, Blob::from_texts(metadata.values())?)
        })
    }
}

/// Gives the providers that execute the model's operators, as a string tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_providers(
    session: ferrule_session,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Blob::from_texts(get(session)?.providers())) }
}

/// Gives the names of the inner blobs that the `expose` option takes, as a string tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_inner_names(
    session: ferrule_session,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Blob::from_texts(get(session)?.inner_names())) }
}

/// Gives the session options in force, as new options: the caller's over a package's defaults, with those of
/// each reload merged in and every path absolute. They leave out `external_data`, and `weights` given as bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_options(
    session: ferrule_session,
    out: *mut ferrule_options,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Ok(Box::new(get(session)?.options().into()))) }
}

/// Gives the absolute paths of the files that the model was read from, as a string tensor. For a model that is
/// not a folder, its own file comes first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_files(
    session: ferrule_session,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let files = get(session)?.files();
            let paths = files.iter().map(|path| path.as_os_str().as_encoded_bytes());
            Blob::from_strings(&[files.len() as i64], paths.collect())
        })
    }
}

/// Says whether each row's result depends on that row alone, so that rows may be batched. `answer` gets a
/// `FERRULE_ROWS_` value, and the text is the reason why they are dependent or why that is unknown. If the graph
/// leaves it unknown and `sample` is not null, a few of the sample's rows are run alone and together, and
/// compared. The answer stays unknown if the sample lacks two different rows, or if the model fails on it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_row_independence(
    session: ferrule_session,
    sample: *const ferrule_request,
    answer: *mut i32,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let answer = args::out(answer, "answer")?;
            let sample = (!sample.is_null()).then(|| run::request(sample)).transpose()?;
            let (code, reason) = match get(session)?.row_independence(sample.as_ref())? {
                RowIndependence::Independent => (FERRULE_ROWS_INDEPENDENT, String::new()),
                RowIndependence::Dependent(reason) => (FERRULE_ROWS_DEPENDENT, reason),
                RowIndependence::Unknown(reason) => (FERRULE_ROWS_UNKNOWN, reason),
            };
            args::give_text(&reason, buffer, capacity, length)?;
            answer.write(code);
            Ok(())
        })
    }
}

/// Gives cumulative statistics as a map blob from string to float64: `runs`, `errors`, `errors.<status>`,
/// `generation`, `threads`, `queue_depth`, `batches`, `batch_size.mean`, `.p50`, `.p90`, `.p99` and `.max` in
/// rows, and the same five of `latency` in seconds. More keys may be added.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_stats(
    session: ferrule_session,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let (keys, values): (Vec<_>, Vec<_>) = get(session)?.stats().into_iter().unzip();
            Blob::map(Blob::from_texts(keys)?, Blob::from_vec(&[values.len() as i64], values)?)
        })
    }
}

/// Ends the recording that the `profile` option began, and writes the trace to that option's path.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_end_profiling(
    session: ferrule_session,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || get(session)?.end_profiling()) }
}

/// Replays the test cases of the session's package. A difference gives `FERRULE_BAD_MODEL` and names the case
/// and the output. `cases`, which may be null, gets how many passed: 0 for a model that has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_check(
    session: ferrule_session,
    cases: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::tell(cases, get(session)?.check()?);
            Ok(())
        })
    }
}

/// Closes a session, from any thread. Running calls finish, and the model is freed after the last. Queued
/// runs, and later uses of its bound calls and streams, give `FERRULE_CLOSED`. Outputs stay valid. A stream
/// keeps its model until it is released.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_release(
    session: ferrule_session,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            if let Some(session) = handles::remove(session)? {
                session.close();
            }
            Ok(())
        })
    }
}

/// Times the model at `path` with each available provider and several thread counts, on the inputs of `sample`,
/// for about `seconds` in all (0 for 3). Candidates whose outputs disagree with the CPU provider's are dropped.
/// `best` gets new session options: `options`, which may be zero, plus the fastest choice. `report`, which may
/// be null, gets a string tensor [candidates, 4]: provider, threads, median seconds, and why it was dropped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_tune(
    path: *const c_char,
    options: ferrule_options,
    sample: *const ferrule_request,
    seconds: f64,
    best: *mut ferrule_options,
    report: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let best = args::out(best, "best")?;
            let (source, options): (_, Options) =
                (Source::Path(args::path(path, "path")?), read_options(options)?.unwrap_or_default());
            let tuning =
                ferrule_core::tune(source, &options, &run::request(sample)?, args::timeout(seconds)?)?;
            let cells = tuning.candidates.iter().flat_map(|candidate| {
                let seconds =
                    candidate.outcome.as_ref().map(|time| time.as_secs_f64().to_string()).unwrap_or_default();
                [
                    candidate.provider.clone(),
                    candidate.threads.to_string(),
                    seconds,
                    candidate.outcome.clone().err().unwrap_or_default(),
                ]
            });
            let table = Blob::from_texts(cells)?.reshape(&[-1, 4])?;
            let options: ferrule_options = handles::insert(Box::new(tuning.best.into()))?;
            if !report.is_null() {
                args::tell(report, handles::insert(table).inspect_err(|_| _ = handles::remove(options))?);
            }
            best.write(options);
            Ok(())
        })
    }
}
