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

/// Makes an image transform from image options. If `options` is zero, it uses the defaults.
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

/// Gives the image transform that came with the model, from a package, a model folder or a Caffe data
/// layer, with the session's `image.<key>` options over it. Returns `FERRULE_NOT_FOUND` if there is none.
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

/// Makes an image transform for the input named `input` or, if that is null, for the first input of rank 4.
/// It starts from the model's own transform. If the model has none, or if the option `inherit` is false, it
/// starts from the layout, colours and size that the input's spec implies. `options`, which are image options
/// or zero, override those settings.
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

/// Turns a batch of images into one float32 tensor. Each image is a uint8 tensor. One of rank 1 holds the
/// bytes of a JPEG, PNG, WebP, BMP, GIF or TIFF file. One of shape [height, width] or [height, width, channels]
/// holds grey, RGB or RGBA pixels. A bad image fails the whole call, and the error's `index` is its position.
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

/// Writes the ONNX, Caffe, XGBoost or LightGBM model at `path` as a package: a zip if `destination` ends in
/// `.zip`, and otherwise a folder. `session_options` are used to open the model, and are stored as the
/// package's defaults. Each of the three handles may be zero.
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
