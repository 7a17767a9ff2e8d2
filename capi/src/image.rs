//! Image transforms, and packages, which can carry one.

use std::ffi::c_char;

use ferrule_core::{Error, ImageTransform, Key, Options, Scope, Status};

use crate::composite::blobs;
use crate::handles::{create, get, optional, release};
use crate::options::read_options;
use crate::{
    args, ferrule_blob, ferrule_error, ferrule_options, ferrule_session, ferrule_status, ferrule_transform,
    guard,
};

/// Makes a transform from image options, or from their defaults if `options` is zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_transform_new(
    options: ferrule_options,
    out: *mut ferrule_transform,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            ImageTransform::new(&read_options(options)?.unwrap_or(Options::new(Scope::Image))).map(Box::new)
        })
    }
}

/// Gives the transform that came with the model, from a package or a Caffe data layer, or `FERRULE_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_transform(
    session: ferrule_session,
    out: *mut ferrule_transform,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            get(session)?
                .transform()?
                .map(Box::new)
                .ok_or_else(|| Error::new(Status::NotFound, "the model has no image transform"))
        })
    }
}

/// Gives the transform that feeds the input named `input`, or with null the first input of rank 4. `options` are
/// image options or zero. They are laid over the model's own transform or, if it has none or their `inherit` is
/// false, over the layout, colours and size that the input's spec implies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_input_transform(
    session: ferrule_session,
    input: *const c_char,
    options: ferrule_options,
    out: *mut ferrule_transform,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let input = (!input.is_null()).then(|| args::c_bytes(input, "input")).transpose()?;
            let options = read_options(options)?.unwrap_or(Options::new(Scope::Image));
            get(session)?.input_transform(input.map(Key::Name), &options).map(Box::new)
        })
    }
}

/// Gives a copy of the options that the transform was made from.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_transform_options(
    transform: ferrule_transform,
    out: *mut ferrule_options,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Ok(Box::new(get(transform)?.options().clone().into()))) }
}

/// Turns a batch of images into one float32 tensor. Each image is a uint8 tensor: of rank 1, an encoded JPEG or
/// PNG file; of shape [height, width] or [height, width, channels], grey, RGB or RGBA pixels. A bad image
/// fails the call and sets the error's `index`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_transform_apply(
    transform: ferrule_transform,
    images: *const ferrule_blob,
    count: usize,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || get(transform)?.apply(&blobs(images, count, "images")?)) }
}

/// Releases a transform.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_transform_release(
    transform: ferrule_transform,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { release(transform, error) }
}

/// Writes the ONNX or Caffe model at `path` as a package: a zip if `destination` ends in `.zip`, else a folder.
/// `session_options` open the model and become the package's defaults. Each handle may be zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pack(
    path: *const c_char,
    destination: *const c_char,
    package_options: ferrule_options,
    session_options: ferrule_options,
    transform: ferrule_transform,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let package = read_options(package_options)?.unwrap_or(Options::new(Scope::Package));
            let (session, transform) =
                (read_options(session_options)?.unwrap_or_default(), optional(transform)?);
            let (path, destination) = (args::path(path, "path")?, args::path(destination, "destination")?);
            ferrule_core::pack(
                path,
                destination,
                &package,
                &session,
                transform.as_deref().map(|transform| &**transform),
            )
        })
    }
}
