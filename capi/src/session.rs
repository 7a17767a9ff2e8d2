//! Opening, describing, reloading and closing sessions.

use std::ffi::{c_char, c_void};

use ferrule_core::{Blob, Options, Request, Result, RowIndependence, Session, Source};

use crate::handles::{self, create, get};
use crate::options::read_options;
use crate::{
    FERRULE_ROWS_DEPENDENT, FERRULE_ROWS_INDEPENDENT, FERRULE_ROWS_UNKNOWN, args, ferrule_blob,
    ferrule_error, ferrule_options, ferrule_request, ferrule_session, ferrule_status, guard, run,
};

/// Opens a model: an ONNX or ORT file, an XGBoost or LightGBM file, a Caffe prototxt, a package, or a
/// TensorFlow SavedModel. `options` are session options or zero, and are copied. Once this returns, the
/// model's files may be changed or deleted.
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

/// Like `ferrule_session_open`, but takes the contents of a model file. The caller may free `data` after the
/// call.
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

/// Replaces the session's model. The new model is loaded and warmed up while runs continue on the old one. If
/// it is broken, or if its specs or class labels would break existing callers, this fails and the old model
/// stays. The new model gets the session's options, except for `external_data` and any `weights` given as
/// bytes, and `options`, which may be zero, override them. `warm_up` is the request to warm up with; if it is
/// null, dummy inputs are made from the specs.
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

/// Like `ferrule_session_reload`, but takes the contents of a model file.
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

/// Gives the generation of the model that new runs use: 1 after opening, and 1 more after each reload.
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

/// Sets `out` to 1 if blocking runs on inputs of equal shapes take about equally long, and otherwise to 0: if
/// the graph may loop, if values decide the size of a tensor, or if a run may wait for a batch or a worker
/// process. A binding can use it to skip precautions that only a long run needs. A reload may change it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_is_predictable(
    session: ferrule_session,
    out: *mut i32,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::out(out, "out")?.write(get(session)?.is_predictable().into());
            Ok(())
        })
    }
}

/// Gives the model's metadata as a map blob from string to string. An ONNX model has the keys `producer`,
/// `graph_name`, `domain`, `description`, `graph_description` and `version`. The entries that its author
/// added appear as `custom.<key>`.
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

/// Gives two strings, as a string tensor. The first names the engine that runs the model: `builtin`,
/// `onnxruntime`, `tensorflow` or `python`, or `none` for a package that cannot run here. Later versions may add names.
/// The second tells a person why the built-in engine does not run the model, and is empty if it does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_engine(
    session: ferrule_session,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    let texts =
        || get(session).and_then(|session| Blob::from_texts([session.engine(), session.engine_reason()]));
    unsafe { create(out, error, texts) }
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

/// Gives the names of the model's intermediate values, as a string tensor. The `expose` option takes these
/// names, and makes the values available as outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_inner_names(
    session: ferrule_session,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Blob::from_texts(get(session)?.inner_names())) }
}

/// Gives a copy of the session's effective options. These are a package's defaults, overridden by the
/// caller's options and then by those of each reload, with every path made absolute. They do not include
/// `external_data`, or `weights` given as bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_options(
    session: ferrule_session,
    out: *mut ferrule_options,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Ok(Box::new(get(session)?.options().into()))) }
}

/// Gives the absolute paths of the files that the model was read from, as a string tensor. Unless the model
/// is a folder, the model file comes first.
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

/// Tells whether each row of the outputs depends only on the same row of the inputs, which makes batching
/// safe. `answer` receives a `FERRULE_ROWS_` value. Unless the rows are independent, `buffer` receives the
/// reason. If the model's graph does not settle the question and `sample` is not null, Ferrule runs a few of
/// the sample's rows separately and together, and compares the results. The answer stays unknown if the
/// sample does not have two different rows, or if the model fails on it.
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

/// Gives the session's statistics as a map blob from string to float64. Later versions may add keys.
///
/// `generation`, `threads` and `queue_depth` describe the present. `runs`, `errors`, `errors.<status>`,
/// `reloads`, `reload_errors` and `batches` are counts since the session opened. `batch_size` (in rows) and
/// `latency` (in seconds) also cover that time, and `latency.recent` the last 30 to 60 seconds; each is
/// followed by `.mean`, `.p50`, `.p90`, `.p99` or `.max`. `latency.le.<seconds>`, `latency.count` and
/// `latency.sum` are the parts of a Prometheus histogram. There are also `latency.recent.count` and
/// `batch_size.sum`.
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

/// Stops the profiling that the `profile` option started, and writes the trace to the path in that option.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_end_profiling(
    session: ferrule_session,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || get(session)?.end_profiling()) }
}

/// Runs the test cases that the session's package carries. If a result differs from the expected one, this
/// returns `FERRULE_BAD_MODEL`, and the message names the case and the output. `cases`, which may be null,
/// receives the number of cases that passed, which is 0 for a model that has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_check(
    session: ferrule_session,
    cases: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::write_optional(cases, get(session)?.check()?);
            Ok(())
        })
    }
}

/// Closes a session. It may be called from any thread. Runs in progress finish, and the model is freed after
/// the last of them; a stream keeps its model in memory until the stream is released. Queued runs, and later
/// uses of the session's bound calls and streams, fail with `FERRULE_CLOSED`. Outputs stay valid.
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

/// Finds the fastest provider and thread count for the model at `path`. It times each available provider with
/// several thread counts on the inputs of `sample`, for about `seconds` in total (0 means 3 seconds). A
/// candidate is dropped if its outputs differ from the CPU provider's. `best` receives new session options: a
/// copy of `options`, which may be zero, with the fastest choice added. `report`, which may be null, receives
/// a string tensor [candidates, 4] whose columns are provider, threads, median seconds, and the reason if it
/// was dropped.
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
                args::write_optional(
                    report,
                    handles::insert(table).inspect_err(|_| _ = handles::remove(options))?,
                );
            }
            best.write(options);
            Ok(())
        })
    }
}
