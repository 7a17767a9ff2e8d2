//! Which pixels make the result: the resize, the EXIF rotation and the centre crop.

use std::fmt;

use ferrule_resize::{FilterType, Job, ResizeAlg, Resizer};
use image::metadata::Orientation;

use super::decode::{Picture, zeroed_pixels};
use crate::error::{Result, bail, error};
use crate::options::{Filter, ImageConfig};

/// The limit for a width or height. The resizer's tables grow with them, and it aborts if it cannot allocate
/// one.
const MAX_SIDE: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    pub fn pixels(self) -> usize {
        self.width.saturating_mul(self.height)
    }

    /// The left and top margins when `inner`, which must fit, is centred in this size. They round down, as
    /// Caffe's do.
    pub fn margins(self, inner: Size) -> (usize, usize) {
        ((self.width - inner.width) / 2, (self.height - inner.height) / 2)
    }

    pub fn contains(self, inner: Size) -> bool {
        inner.width <= self.width && inner.height <= self.height
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{}", self.width, self.height)
    }
}

/// An EXIF orientation: stored pixels become upright by a transposition and then flips.
#[derive(Clone, Copy, Default)]
pub(super) struct Rotation {
    transpose: bool,
    flip_x: bool,
    flip_y: bool,
}

impl From<Orientation> for Rotation {
    fn from(orientation: Orientation) -> Self {
        let code = orientation.to_exif();
        Self {
            transpose: code >= 5,
            flip_x: matches!(code, 2 | 3 | 6 | 7),
            flip_y: matches!(code, 3 | 4 | 7 | 8),
        }
    }
}

impl Rotation {
    /// Converts a stored size to the upright size, or the reverse.
    pub fn apply(self, size: Size) -> Size {
        if self.transpose { Size { width: size.height, height: size.width } } else { size }
    }
}

/// A strided view of a picture, so that rotating and cropping copy no pixels. `origin` is the byte offset of
/// the upright top-left pixel, and `right` and `down` are the strides in bytes.
pub(super) struct Window {
    pub size: Size,
    pub channels: usize,
    pub origin: isize,
    pub right: isize,
    pub down: isize,
}

impl Picture {
    pub fn centre(&self, size: Size) -> Window {
        let (pixel, row) = (self.channels as isize, (self.channels * self.size.width) as isize);
        let (right, down) = if self.rotation.transpose { (row, pixel) } else { (pixel, row) };
        let upright = self.upright_size();
        let (left, top) = upright.margins(size);
        let axis = |flip: bool, first: usize, length: usize, step: isize| match flip {
            true => ((length - 1 - first) as isize * step, -step),
            false => (first as isize * step, step),
        };
        let (x, right) = axis(self.rotation.flip_x, left, upright.width, right);
        let (y, down) = axis(self.rotation.flip_y, top, upright.height, down);
        Window { size, channels: self.channels, origin: x + y, right, down }
    }
}

#[derive(Clone, Copy)]
enum Resize {
    Keep,
    Exactly(Size),
    ShorterSide(usize),
}

#[derive(Clone)]
pub(super) struct Geometry {
    resize: Resize,
    algorithm: ResizeAlg,
    /// A side of 0 is not cropped.
    crop: Size,
    max_pixels: usize,
}

impl Geometry {
    pub fn new(config: &ImageConfig) -> Result<Self> {
        let resize = match [config.width, config.height, config.shorter_side] {
            [0, 0, 0] => Resize::Keep,
            [0, 0, side] => Resize::ShorterSide(side),
            [width, height, 0] if width > 0 && height > 0 => Resize::Exactly(Size { width, height }),
            _ => {
                let key = match config {
                    ImageConfig { shorter_side: 1.., .. } => "shorter_side",
                    ImageConfig { width: 0, .. } => "width",
                    _ => "height",
                };
                let message = "to resize, set both \"width\" and \"height\", or \"shorter_side\" alone";
                return Err(error!(BadArgument, "{message}").with_option(key));
            }
        };
        let algorithm = match config.filter {
            Filter::Nearest => ResizeAlg::Nearest,
            Filter::Linear => ResizeAlg::Interpolation(FilterType::Bilinear),
            Filter::Bicubic => ResizeAlg::Convolution(FilterType::CatmullRom),
            Filter::Bilinear => ResizeAlg::Convolution(FilterType::Bilinear),
        };
        let crop = Size { width: config.crop_width, height: config.crop_height };
        let geometry = Self { resize, algorithm, crop, max_pixels: config.max_pixels };
        if let Resize::Exactly(size) = resize {
            geometry.check_limit("the resize asks for", size)?;
            geometry.cropped(size)?;
        }
        geometry.check_limit("the crop asks for", crop)?;
        Ok(geometry)
    }

    /// The size of every result, if it does not depend on the image.
    pub fn fixed_size(&self) -> Option<Size> {
        match self.resize {
            Resize::Exactly(size) => self.cropped(size).ok(),
            _ => Some(self.crop).filter(|crop| crop.pixels() > 0),
        }
    }

    pub fn check_limit(&self, subject: &str, size: Size) -> Result<()> {
        if size.width.max(size.height) > MAX_SIDE {
            bail!(Limit, "{subject} {size} pixels, and the limit for a side is {MAX_SIDE}");
        }
        if size.pixels() > self.max_pixels {
            return Err(error!(
                Limit,
                "{subject} {size} pixels, and the limit \"max_pixels\" is {}", self.max_pixels
            )
            .with_option("max_pixels"));
        }
        Ok(())
    }

    pub fn resized(&self, size: Size) -> Result<Size> {
        self.check_limit("it has", size)?;
        let resized = match self.resize {
            Resize::Keep => size,
            Resize::Exactly(size) => size,
            Resize::ShorterSide(side) => {
                let shorter = size.width.min(size.height);
                Size { width: size.width * side / shorter, height: size.height * side / shorter }
            }
        };
        self.check_limit("resized, it would have", resized)?;
        // The resizer does one axis at a time.
        for halfway in [Size { width: resized.width, ..size }, Size { height: resized.height, ..size }] {
            self.check_limit("halfway through the resize, it would have", halfway)?;
        }
        Ok(resized)
    }

    pub fn cropped(&self, size: Size) -> Result<Size> {
        let side = |crop, whole| if crop == 0 { whole } else { crop };
        let crop =
            Size { width: side(self.crop.width, size.width), height: side(self.crop.height, size.height) };
        if !size.contains(crop) {
            bail!(BadArgument, "a crop of {crop} does not fit in {size} pixels; resize to at least that");
        }
        Ok(crop)
    }

    pub fn resize(&self, picture: Picture, upright: Size, resizer: &mut Resizer) -> Result<Picture> {
        let size = picture.rotation.apply(upright);
        if size == picture.size {
            return Ok(picture);
        }
        let picture = picture.without_alpha()?;
        let pixels = zeroed_pixels(size, picture.channels)?;
        let sides = |size: Size| [size.width as u32, size.height as u32];
        let (source, mut target) = (picture.pixels.bytes()?, pixels.bytes_mut()?);
        let (from, to) = ((&*source, sides(picture.size)), (&mut *target, sides(size)));
        let job = Job { from, to, is_gray: picture.channels == 1, algorithm: self.algorithm };
        ferrule_resize::resize(resizer, job).map_err(|cause| error!(Internal, "cannot resize: {cause}"))?;
        drop((source, target));
        Ok(Picture { pixels, size, ..picture })
    }
}
