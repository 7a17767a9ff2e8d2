//! Which pixels make the result: the resize, the EXIF rotation and the centre crop.

use std::fmt;

use ferrule_resize::Resizer;
use image::metadata::Orientation;

use super::decode::{Picture, zeroed_pixels};
use super::resample::Resampler;
use crate::error::{Result, bail, error};
use crate::options::{ImageConfig, Recipe};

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

    /// The smallest size that contains both.
    fn enclosing(self, other: Size) -> Size {
        Size { width: self.width.max(other.width), height: self.height.max(other.height) }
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
    pub transpose: bool,
    pub flip_x: bool,
    pub flip_y: bool,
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
    /// The part of this size whose top-left pixel is at these margins.
    fn window(&self, size: Size, (left, top): (usize, usize)) -> Window {
        let (pixel, row) = (self.channels as isize, (self.channels * self.size.width) as isize);
        let (right, down) = if self.rotation.transpose { (row, pixel) } else { (pixel, row) };
        let upright = self.upright_size();
        let axis = |flip: bool, first: usize, length: usize, step: isize| match flip {
            true => ((length - 1 - first) as isize * step, -step),
            false => (first as isize * step, step),
        };
        let (x, right) = axis(self.rotation.flip_x, left, upright.width, right);
        let (y, down) = axis(self.rotation.flip_y, top, upright.height, down);
        Window { size, channels: self.channels, origin: x + y, right, down }
    }

    /// An upright copy in the centre of a black picture of this larger size.
    fn padded(&self, size: Size) -> Result<Self> {
        let (whole, channels) = (self.window(self.upright_size(), (0, 0)), self.channels);
        let ((left, top), pixels) = (size.margins(whole.size), zeroed_pixels(size, channels)?);
        let (source, mut target) = (self.pixels.bytes()?, pixels.bytes_mut()?);
        for (y, row) in
            target.chunks_exact_mut(size.width * channels).skip(top).take(whole.size.height).enumerate()
        {
            for (x, pixel) in row.chunks_exact_mut(channels).skip(left).take(whole.size.width).enumerate() {
                let at = whole.origin + y as isize * whole.down + x as isize * whole.right;
                pixel.copy_from_slice(&source[at as usize..][..channels]);
            }
        }
        drop(target);
        Ok(Self { pixels, size, channels, rotation: Rotation::default() })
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
    resampler: Resampler,
    recipe: Option<Recipe>,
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
        let (resampler, recipe) = (Resampler::new(config.filter, config.like), config.like);
        let crop = Size { width: config.crop_width, height: config.crop_height };
        let geometry = Self { resize, resampler, recipe, crop, max_pixels: config.max_pixels };
        if let Resize::Exactly(size) = resize {
            geometry.check_limit("the resize asks for", size)?;
            geometry.cropped(size)?;
        }
        geometry.check_limit("the crop asks for", crop)?;
        Ok(geometry)
    }

    /// The size of every result, if it does not depend on the image.
    pub fn fixed_size(&self) -> Option<Size> {
        Some(self.fixed_sides()).filter(|size| size.pixels() > 0)
    }

    /// The sides of every result, with 0 for one that depends on the image.
    pub fn fixed_sides(&self) -> Size {
        match self.resize {
            Resize::Exactly(size) => self.cropped(size).unwrap_or(self.crop),
            _ => self.crop,
        }
    }

    pub fn shorter_side(&self) -> Option<usize> {
        if let Resize::ShorterSide(side) = self.resize { Some(side) } else { None }
    }

    /// Whether some image comes to this width and height. `None` is any.
    pub fn can_give(&self, width: Option<usize>, height: Option<usize>) -> bool {
        let fixed = self.fixed_sides();
        let allows = |fixed: usize, wanted: Option<usize>| match wanted {
            Some(wanted) if fixed == 0 => wanted >= self.shorter_side().unwrap_or(0),
            _ => wanted.is_none_or(|wanted| wanted == fixed),
        };
        let has_shorter_side = match (self.shorter_side(), width, height) {
            (Some(side), Some(width), Some(height)) if fixed.width + fixed.height == 0 => {
                side == width.min(height)
            }
            _ => true,
        };
        allows(fixed.width, width) && allows(fixed.height, height) && has_shorter_side
    }

    /// OpenCV keeps the proportions with one factor, in single precision, and rounds both sides from it.
    fn opencv_factor(&self, size: Size) -> Option<f64> {
        let side = self.shorter_side().filter(|_| self.recipe == Some(Recipe::OpenCv))?;
        Some((side as f32 / size.width.min(size.height) as f32).into())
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
        let resized = match (self.resize, self.opencv_factor(size)) {
            (Resize::Keep, _) => size,
            (Resize::Exactly(size), _) => size,
            (Resize::ShorterSide(_), Some(factor)) => {
                let scaled = |side: usize| (side as f64 * factor).round_ties_even() as usize;
                Size { width: scaled(size.width), height: scaled(size.height) }
            }
            (Resize::ShorterSide(side), None) => {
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
        if self.recipe.is_some_and(Recipe::pads_crops) {
            self.check_limit("padded for the crop, it would have", size.enclosing(crop))?;
        } else if !size.contains(crop) {
            bail!(BadArgument, "a crop of {crop} does not fit in {size} pixels; resize to at least that");
        }
        Ok(crop)
    }

    /// Resizes a picture to the upright size that [`Self::resized`] gave.
    pub fn resize(&self, picture: Picture, upright: Size, resizer: &mut Resizer) -> Result<Picture> {
        let factor = self.opencv_factor(picture.size);
        self.resampler.resize(picture, upright, factor, resizer)
    }

    /// Finds the centre of a picture at the size that [`Self::cropped`] gave, and pads it if it is smaller.
    pub fn crop(&self, mut picture: Picture, size: Size) -> Result<(Picture, Window)> {
        if !picture.upright_size().contains(size) {
            picture = picture.padded(picture.upright_size().enclosing(size))?;
        }
        let margin = |whole: usize, part: usize| match self.recipe {
            // It uses Python's `round`, which takes a half to the even neighbour.
            Some(Recipe::Torchvision) => ((whole - part) as f64 / 2.0).round_ties_even() as usize,
            _ => (whole - part) / 2,
        };
        let whole = picture.upright_size();
        let window =
            picture.window(size, (margin(whole.width, size.width), margin(whole.height, size.height)));
        Ok((picture, window))
    }
}
