//! Images: a batch of encoded files or raw pixels becomes one input blob.

mod decode;
mod geometry;
mod normalize;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::files::ModelReader;
use crate::options::ImageConfig;
use crate::sync::Mutex;
use bytes::Bytes;
use ferrule_resize::Resizer;

use self::decode::Picture;
use self::geometry::{Geometry, Size};
use self::normalize::Normalizer;
use crate::error::{Error, Result, bail};
use crate::{Blob, DType, Options, Scope, parallel, sys};

/// Decodes, resizes, crops and normalises images. Any number of threads may use one at once.
#[derive(Clone)]
pub struct ImageTransform {
    options: Options,
    geometry: Geometry,
    normalizer: Normalizer,
    mean_file: Option<Bytes>,
    threads: Option<usize>,
}

impl ImageTransform {
    /// A transform with these image options. A mean file is read now, and not again.
    pub fn new(options: &Options) -> Result<Self> {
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
        Ok(Self { options, geometry, normalizer, mean_file, threads: config.threads })
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The options with the mean file's bytes in place of its path, to store in a package.
    pub(crate) fn self_contained_options(&self) -> Result<Options> {
        let mut options = self.options.clone();
        if let Some(bytes) = &self.mean_file {
            options.set_blob("mean_file", &Blob::from_slice(&[bytes.len() as i64], bytes)?)?;
        }
        Ok(options)
    }

    /// One `float32` blob for all the images, each of which is a `uint8` blob: a JPEG or PNG file's bytes
    /// at rank 1, or pixels as `[height, width]` or `[height, width, channels]` (grey, RGB or RGBA).
    /// The error for a bad image has the lowest such index as its [`Error::index`].
    pub fn apply(&self, images: &[Blob]) -> Result<Blob> {
        let size = match (self.geometry.fixed_size(), images.first()) {
            (Some(size), _) => size,
            (None, Some(first)) => with_image_index(0, || self.result_size(first))?,
            (None, None) => Size { width: 0, height: 0 },
        };
        let batch = Blob::zeros(DType::Float32, &self.normalizer.shape(images.len(), size))?;
        if !images.is_empty() {
            self.fill(images, size, &mut batch.elements_mut()?)?;
        }
        Ok(batch)
    }

    fn result_size(&self, image: &Blob) -> Result<Size> {
        let size = self.geometry.cropped(self.geometry.resized(decode::upright_size(image)?)?)?;
        self.normalizer.check_size(size).map(|()| size)
    }

    fn fill(&self, images: &[Blob], size: Size, batch: &mut [f32]) -> Result<()> {
        let jobs = Mutex::new(images.iter().zip(batch.chunks_mut(batch.len() / images.len())).enumerate());
        let (failed, failures) = (AtomicBool::new(false), Mutex::new(Vec::new()));
        // Jobs are taken in order and always finished, so the lowest bad index is among the failures.
        let work = || {
            let mut resizer = Resizer::new();
            while !failed.load(Ordering::Relaxed) {
                let Some((index, (image, target))) = jobs.lock().next() else { break };
                if let Err(error) =
                    with_image_index(index, || self.convert(image, size, &mut resizer, target))
                {
                    failed.store(true, Ordering::Relaxed);
                    failures.lock().push(error);
                }
            }
        };
        let threads = if images.len() > 1 { self.threads.unwrap_or_else(sys::usable_cpus) } else { 1 };
        parallel::share("ferrule-image", threads.min(images.len()), work);
        failures.into_inner().into_iter().min_by_key(Error::index).map_or(Ok(()), Err)
    }

    fn convert(&self, image: &Blob, size: Size, resizer: &mut Resizer, target: &mut [f32]) -> Result<()> {
        let picture = Picture::decode(image, &self.geometry, self.normalizer.is_gray())?;
        let resized = self.geometry.resized(picture.upright_size())?;
        let cropped = self.geometry.cropped(resized)?;
        if cropped != size {
            bail!(
                BadArgument,
                "it comes to {cropped} pixels, but image 0 to {size}; set width and height, or a crop"
            );
        }
        let picture = self.geometry.resize(picture, resized, resizer)?;
        self.normalizer.write(&picture.pixels.bytes()?, &picture.centre(size), target);
        Ok(())
    }
}

/// Runs `work`, and adds the image's index to any error. A decoder's panic becomes such an error too.
fn with_image_index<T>(index: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
    result.map_err(|error| error.at_index("image", index))
}
