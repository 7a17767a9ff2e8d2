//! Images: a batch of encoded files or raw pixels becomes one input blob.

mod decode;
mod fit;
mod geometry;
mod jpeg;
mod normalize;
mod resample;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use ferrule_resize::Resizer;

pub(crate) use self::decode::Image;
use self::geometry::{Geometry, Size};
use self::normalize::Normalizer;
use crate::error::{Error, Result, bail};
use crate::files::ModelReader;
use crate::interrupt::Interrupt;
use crate::options::{ImageConfig, LogThreshold, process};
use crate::sync::Mutex;
use crate::{Blob, DType, Kind, Options, Scope, Strings, log, parallel, sys};

/// Whether a value has a form in which a session takes images: a string for each file, or a sequence of what
/// [`ImageTransform::apply`] takes.
pub(crate) fn is_batch(blob: &Blob) -> bool {
    blob.kind() == Kind::Sequence
        || matches!((blob.kind(), blob.dtype(), blob.shape()), (Kind::Tensor, Some(DType::String), [_]))
}

/// The value as a batch of images, if it is one or is a single file. A file becomes a string, so that axis 0
/// counts images when runs are joined.
pub(crate) fn as_batch(blob: &Blob) -> Result<Option<Blob>> {
    let file = match (blob.kind(), blob.dtype(), blob.shape()) {
        // Java's bytes are signed.
        (Kind::Tensor, Some(DType::Uint8 | DType::Int8), &[length]) => {
            Strings::from_lengths(&blob.bytes()?, [length as usize])?
        }
        (Kind::Tensor, Some(DType::String), []) => blob.strings()?.iter().collect(),
        _ => return Ok(is_batch(blob).then(|| blob.clone())),
    };
    Blob::from_strings(&[1], file).map(Some)
}

/// Decodes, resizes, crops and normalises images. Any number of threads may use one at once.
#[derive(Clone)]
pub struct ImageTransform {
    options: Options,
    geometry: Geometry,
    normalizer: Normalizer,
    mean_file: Option<Bytes>,
    threads: Option<usize>,
    warning: Option<String>,
}

impl ImageTransform {
    /// A transform with these image options. A mean file is read now, and not again.
    pub fn new(options: &Options) -> Result<Self> {
        Self::logging_at(options, process::current().log_threshold)
    }

    /// Like [`Self::new`], with a session's threshold for the warning about a doubtful mean.
    pub(crate) fn logging_at(options: &Options, threshold: LogThreshold) -> Result<Self> {
        options.expect_scope(Scope::Image)?;
        let options = options.clone().with_absolute_paths();
        let config = ImageConfig::parse(&options)?;
        let geometry = Geometry::new(&config)?;
        let mean_file = config
            .mean_file
            .as_ref()
            .map(|file| ModelReader::default().read_option(file))
            .transpose()
            .map_err(|error| error.with_option("mean_file"))?;
        let normalizer = Normalizer::new(&config, mean_file.as_deref())?;
        if let Some(size) = geometry.fixed_size() {
            normalizer.check_size(size)?;
        }
        let warning = config.doubt().inspect(|doubt| log::warn(threshold, doubt.clone()));
        Ok(Self { options, geometry, normalizer, mean_file, threads: config.threads, warning })
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The warning that was logged when it was made, for a caller that has logging off.
    #[doc(hidden)]
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// The options with the mean file's bytes in place of its path, to store in a package.
    pub(crate) fn self_contained_options(&self) -> Result<Options> {
        let mut options = self.options.clone();
        if let Some(bytes) = &self.mean_file {
            options.set_blob("mean_file", &Blob::from_slice(&[bytes.len() as i64], bytes)?)?;
        }
        Ok(options)
    }

    /// One `float32` blob for all the images, each of which is a `uint8` blob: an image file's bytes
    /// at rank 1, or pixels as `[height, width]` or `[height, width, channels]` (grey, RGB or RGBA).
    /// The error for a bad image has the lowest such index as its [`Error::index`].
    pub fn apply(&self, images: &[Blob]) -> Result<Blob> {
        self.convert_all(&images.iter().map(Image::Tensor).collect::<Vec<_>>(), 0, None)
    }

    /// Does [`Self::apply`], and checks `interrupt` before each image. `threads`, unless it is 0, replaces the
    /// number of usable CPUs as the default of that option.
    pub(crate) fn convert_all(
        &self,
        images: &[Image<'_>],
        threads: usize,
        interrupt: Option<&Interrupt>,
    ) -> Result<Blob> {
        let size = match (self.geometry.fixed_size(), images.first()) {
            (Some(size), _) => size,
            (None, Some(&first)) => with_image_index(0, || self.result_size(first))?,
            (None, None) => Size { width: 0, height: 0 },
        };
        let batch = Blob::zeros(DType::Float32, &self.normalizer.shape(images.len(), size))?;
        if !images.is_empty() {
            let threads = match self.threads.unwrap_or(threads) {
                0 if images.len() > 1 => sys::usable_cpus(),
                threads => threads,
            };
            self.fill(images, size, threads, interrupt, &mut batch.elements_mut()?)?;
        }
        Ok(batch)
    }

    fn result_size(&self, image: Image<'_>) -> Result<Size> {
        let size = self.geometry.cropped(self.geometry.resized(image.upright_size()?)?)?;
        self.normalizer.check_size(size).map(|()| size)
    }

    fn fill(
        &self,
        images: &[Image<'_>],
        size: Size,
        threads: usize,
        interrupt: Option<&Interrupt>,
        batch: &mut [f32],
    ) -> Result<()> {
        let jobs = Mutex::new(images.iter().zip(batch.chunks_mut(batch.len() / images.len())).enumerate());
        let (failed, failures) = (AtomicBool::new(false), Mutex::new(Vec::new()));
        // Jobs are taken in order and always finished, so the lowest bad index is among the failures.
        let work = || {
            let mut resizer = Resizer::new();
            while !failed.load(Ordering::Relaxed) {
                let Some((index, (&image, target))) = jobs.lock().next() else { break };
                let convert =
                    |()| with_image_index(index, || self.convert(image, size, &mut resizer, target));
                if let Err(error) = interrupt.map_or(Ok(()), Interrupt::check).and_then(convert) {
                    failed.store(true, Ordering::Relaxed);
                    failures.lock().push(error);
                }
            }
        };
        parallel::share("ferrule-image", threads.min(images.len()), work);
        failures.into_inner().into_iter().min_by_key(Error::index).map_or(Ok(()), Err)
    }

    fn convert(&self, image: Image<'_>, size: Size, resizer: &mut Resizer, target: &mut [f32]) -> Result<()> {
        let picture = image.decode(&self.geometry, self.normalizer.is_gray())?;
        let resized = self.geometry.resized(picture.upright_size())?;
        let cropped = self.geometry.cropped(resized)?;
        if cropped != size {
            bail!(
                BadArgument,
                "it comes to {cropped} pixels, but image 0 to {size}; set width and height, or a crop"
            );
        }
        let (picture, window) = self.geometry.crop(self.geometry.resize(picture, resized, resizer)?, size)?;
        self.normalizer.write(&picture.pixels.bytes()?, &window, target);
        Ok(())
    }
}

/// Runs `work`, and adds the image's index to any error. A decoder's panic becomes such an error too.
fn with_image_index<T>(index: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
    result.map_err(|error| error.at_index("image", index))
}
