//! Specs: the names and types of a model's inputs and outputs.

use std::ffi::c_char;

use ferrule_core::{Dim, Error, Result, Spec, Status};

use crate::handles::{create, get, release};
use crate::{
    FERRULE_INPUTS, FERRULE_OUTPUTS, args, ferrule_blob, ferrule_dtype, ferrule_error, ferrule_kind,
};
use crate::{ferrule_session, ferrule_spec, ferrule_status, guard};

/// The numeric properties of a spec, which `ferrule_spec_describe` fills in.
#[repr(C)]
pub struct ferrule_spec_info {
    /// Set it to `sizeof(ferrule_spec_info)` before the call.
    pub struct_size: usize,
    /// The kind of value, such as `FERRULE_KIND_TENSOR`.
    pub kind: ferrule_kind,
    /// The dtype of a tensor, or of a map's keys; otherwise 0.
    pub dtype: ferrule_dtype,
    /// The number of dims of a tensor; -1 if that is unknown, and for other kinds.
    pub rank: i32,
    /// 1 if a run may leave this input out; otherwise 0.
    pub optional: i32,
    /// The number of class labels that `ferrule_spec_labels` gives, or 0.
    pub label_count: usize,
}

fn is_inputs(side: i32) -> Result<bool> {
    match side {
        FERRULE_INPUTS | FERRULE_OUTPUTS => Ok(side == FERRULE_INPUTS),
        _ => Err(args::bad(format!("the side is {side}; give FERRULE_INPUTS or FERRULE_OUTPUTS"))),
    }
}

fn missing_part(spec: &Spec, what: &str) -> Error {
    Error::new(Status::NotFound, format!("\"{}\" is {}, which has no {what}", spec.name, spec.ty))
}

/// Counts the session's inputs or outputs. `side` is `FERRULE_INPUTS` or `FERRULE_OUTPUTS`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_spec_count(
    session: ferrule_session,
    side: i32,
    out: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let session = get(session)?;
            args::out(out, "out")?.write(if is_inputs(side)? {
                session.input_count()
            } else {
                session.output_count()
            });
            Ok(())
        })
    }
}

/// Gives the spec of the input or output at `position`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_spec(
    session: ferrule_session,
    side: i32,
    position: usize,
    out: *mut ferrule_spec,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let session = get(session)?;
            if is_inputs(side)? { session.input(position) } else { session.output(position) }.map(Box::new)
        })
    }
}

/// Gives the position of the input or output named `name`. An unknown name gives the same error as in a run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_position(
    session: ferrule_session,
    side: i32,
    name: *const c_char,
    out: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let (session, name, out) = (get(session)?, args::text(name, "name")?, args::out(out, "out")?);
            out.write(if is_inputs(side)? {
                session.input_position(name)
            } else {
                session.output_position(name)
            }?);
            Ok(())
        })
    }
}

/// Reads a spec's numeric properties into `out`. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_spec_describe(
    spec: ferrule_spec,
    out: *mut ferrule_spec_info,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let spec = get(spec)?;
            args::check_struct(out, "out")?;
            out.write(ferrule_spec_info {
                struct_size: size_of::<ferrule_spec_info>(),
                kind: spec.ty.kind() as ferrule_kind,
                dtype: spec.ty.dtype().map_or(0, |dtype| dtype as ferrule_dtype),
                rank: spec.ty.dims().map_or(-1, |dims| dims.len() as i32),
                optional: spec.optional.into(),
                label_count: spec.labels.as_ref().map_or(0, |labels| labels.count()),
            });
            Ok(())
        })
    }
}

/// Sets `out` to 1 if this input takes images as well as its tensor, and otherwise to 0. It does when the session
/// has an image transform that fits it. A run may then pass a string tensor of rank 1 with the contents of an
/// image file in each element, a uint8 tensor of rank 1 with one file, or a sequence of the images that
/// `ferrule_transform_apply` takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_spec_takes_images(
    spec: ferrule_spec,
    out: *mut i32,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let spec = get(spec)?;
            args::out(out, "out")?.write(spec.takes_images.into());
            Ok(())
        })
    }
}

/// Copies out the name of the input or output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_spec_name(
    spec: ferrule_spec,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || args::give_text(&get(spec)?.name, buffer, capacity, length)) }
}

/// Copies out the type as text, in the form that error messages use, such as `int64[batch, tokens]` or
/// `sequence<map<string, float32>>`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_spec_type(
    spec: ferrule_spec,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { guard(error, || args::give_text(&get(spec)?.ty.to_string(), buffer, capacity, length)) }
}

/// Describes one axis. `size` receives its size, or -1 if that is not fixed. `buffer` receives its symbol,
/// such as `batch`, or empty text if it has none. If you do not need the symbol, pass null for both `buffer`
/// and `length`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_spec_dim(
    spec: ferrule_spec,
    axis: usize,
    size: *mut i64,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let (spec, size) = (get(spec)?, args::out(size, "size")?);
            let dim = spec
                .ty
                .dims()
                .and_then(|dims| dims.get(axis))
                .ok_or_else(|| missing_part(&spec, &format!("axis {axis}")))?;
            if !(buffer.is_null() && length.is_null()) {
                args::give_text(
                    if let Dim::Symbol(symbol) = dim { symbol } else { "" },
                    buffer,
                    capacity,
                    length,
                )?;
            }
            size.write(if let Dim::Size(size) = dim { *size } else { -1 });
            Ok(())
        })
    }
}

/// Gives the spec of a sequence's elements, a map's values or an optional's value. It has the same name as
/// `spec`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_spec_element(
    spec: ferrule_spec,
    out: *mut ferrule_spec,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let spec = get(spec)?;
            spec.element().map(Box::new).ok_or_else(|| missing_part(&spec, "elements"))
        })
    }
}

/// Gives a classifier's class labels, in the order of its scores, as an int64 or string tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_spec_labels(
    spec: ferrule_spec,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let spec = get(spec)?;
            spec.labels.as_ref().ok_or_else(|| missing_part(&spec, "class labels"))?.to_blob()
        })
    }
}

/// Makes a dummy value that fits the spec, as for a warm-up. It is filled with ones, and each dim without a
/// fixed size gets the size `free_size`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_spec_sample(
    spec: ferrule_spec,
    free_size: i64,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || get(spec)?.ty.sample(&|_| free_size)) }
}

/// Releases a spec.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_spec_release(
    spec: ferrule_spec,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { release(spec, error) }
}
