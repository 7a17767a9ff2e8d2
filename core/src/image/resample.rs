//! Resizing a picture with the filter that the options name, as the library of the recipe does it.

use ferrule_resize::{FilterType, Job, ResizeAlg, Resizer, Taps};

use super::decode::{Picture, zeroed_pixels};
use super::geometry::Size;
use crate::error::{Result, error};
use crate::options::{Filter, Recipe};

/// One axis of a resize, in the upright picture.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    from: usize,
    to: usize,
    /// How far apart, in source pixels, the pixels of the result are.
    step: f64,
}

/// The source pixels, each with its weight, that make each pixel along an axis.
type Sampler = fn(Axis) -> Taps;

#[derive(Clone, Copy)]
pub(super) enum Resampler {
    /// The resizer takes the axes in the order that it finds fastest.
    Convolve(ResizeAlg),
    /// The width first, as in PyTorch. Each pass clips what a bicubic filter overshoots, so the order shows.
    ConvolveWidthFirst(ResizeAlg),
    Sample(Sampler),
}

impl Resampler {
    pub fn new(filter: Filter, recipe: Option<Recipe>) -> Self {
        let algorithm = match (filter, recipe) {
            (Filter::Nearest, Some(Recipe::OpenCv)) => return Self::Sample(opencv_nearest),
            (Filter::Linear | Filter::Bilinear, Some(Recipe::OpenCv)) => return Self::Sample(opencv_linear),
            (Filter::Bicubic, Some(Recipe::OpenCv)) => return Self::Sample(opencv_cubic),
            (Filter::Nearest, _) => return Self::Sample(pillow_nearest),
            (Filter::Linear, _) => ResizeAlg::Interpolation(FilterType::Bilinear),
            (Filter::Bilinear, _) => ResizeAlg::Convolution(FilterType::Bilinear),
            (Filter::Bicubic, _) => ResizeAlg::Convolution(FilterType::CatmullRom),
        };
        if recipe.is_some() { Self::ConvolveWidthFirst(algorithm) } else { Self::Convolve(algorithm) }
    }

    /// Resizes to the size `upright`. A sampler scales both axes by `factor`, if the sizes were rounded from one.
    pub fn resize(
        self,
        picture: Picture,
        upright: Size,
        factor: Option<f64>,
        resizer: &mut Resizer,
    ) -> Result<Picture> {
        match self {
            _ if upright == picture.upright_size() => Ok(picture),
            Self::Convolve(algorithm) => convolve(picture, upright, algorithm, resizer),
            Self::ConvolveWidthFirst(algorithm) => {
                let halfway = Size { width: upright.width, ..picture.upright_size() };
                convolve(convolve(picture, halfway, algorithm, resizer)?, upright, algorithm, resizer)
            }
            Self::Sample(sampler) => sample(picture, upright, factor, sampler),
        }
    }
}

fn convolve(picture: Picture, upright: Size, algorithm: ResizeAlg, resizer: &mut Resizer) -> Result<Picture> {
    let size = picture.rotation.apply(upright);
    if size == picture.size {
        return Ok(picture);
    }
    let picture = picture.without_alpha()?;
    let pixels = zeroed_pixels(size, picture.channels)?;
    let sides = |size: Size| [size.width as u32, size.height as u32];
    let (source, mut target) = (picture.pixels.bytes()?, pixels.bytes_mut()?);
    let (from, to) = ((&*source, sides(picture.size)), (&mut *target, sides(size)));
    let job = Job { from, to, is_gray: picture.channels == 1, algorithm };
    ferrule_resize::resize(resizer, job).map_err(|cause| error!(Internal, "cannot resize: {cause}"))?;
    drop((source, target));
    Ok(Picture { pixels, size, ..picture })
}

fn sample(picture: Picture, upright: Size, factor: Option<f64>, sampler: Sampler) -> Result<Picture> {
    // The samplers are not symmetric, so their taps are worked out for the upright picture and then turned.
    let taps = |from: usize, to: usize, is_flipped: bool| {
        let mut taps = sampler(Axis { from, to, step: 1.0 / factor.unwrap_or(to as f64 / from as f64) });
        if is_flipped {
            taps.weights.reverse();
            taps.weights.iter_mut().for_each(|(pixel, _)| *pixel = from - 1 - *pixel);
        }
        taps
    };
    let (from, rotation) = (picture.upright_size(), picture.rotation);
    let (x, y) = (
        taps(from.width, upright.width, rotation.flip_x),
        taps(from.height, upright.height, rotation.flip_y),
    );
    let (columns, rows) = if rotation.transpose { (y, x) } else { (x, y) };
    let (size, channels) = (rotation.apply(upright), picture.channels);
    let pixels = zeroed_pixels(size, channels)?;
    let (source, mut target) = (picture.pixels.bytes()?, pixels.bytes_mut()?);
    ferrule_resize::sample(&source, picture.size.width, channels, &columns, &rows, &mut target);
    drop((source, target));
    Ok(Picture { pixels, size, ..picture })
}

impl Axis {
    /// The taps that `weigh` gives for each pixel of the result: the first source pixel, and the weights from
    /// there on. The pixels at the edges repeat outwards.
    fn taps<const N: usize>(self, mut weigh: impl FnMut(f64) -> (f64, [f32; N])) -> Taps {
        let of_pixel = |pixel: usize| {
            let (first, weights) = weigh(pixel as f64);
            (0..N).map(move |at| (((first + at as f64) as usize).min(self.from - 1), weights[at]))
        };
        Taps { per_pixel: N, weights: (0..self.to).flat_map(of_pixel).collect() }
    }

    /// The source pixel at or before the centre of a pixel of the result, and how far the centre is past it.
    fn centre_of(self, pixel: f64) -> (f64, f32) {
        let centre = (pixel + 0.5) * self.step - 0.5;
        (centre.floor(), (centre - centre.floor()) as f32)
    }
}

/// Pillow adds up the steps, and the rounding of that sum decides a centre that lies between two pixels.
fn pillow_nearest(axis: Axis) -> Taps {
    let step = axis.from as f64 / axis.to as f64;
    let mut next = step / 2.0;
    axis.taps(|_| {
        let centre = next;
        next += step;
        (centre.floor(), [1.0])
    })
}

fn opencv_nearest(axis: Axis) -> Taps {
    axis.taps(|pixel| ((pixel * axis.step).floor(), [1.0]))
}

fn opencv_linear(axis: Axis) -> Taps {
    axis.taps(|pixel| {
        let (before, past) = axis.centre_of(pixel);
        (before, [1.0 - past, past])
    })
}

/// Keys' cubic kernel, with OpenCV's sharpness.
fn opencv_cubic(axis: Axis) -> Taps {
    const A: f32 = -0.75;
    let near = |distance: f32| ((A + 2.0) * distance - (A + 3.0)) * distance * distance + 1.0;
    let far = |distance: f32| A * (distance - 1.0) * (distance - 2.0) * (distance - 2.0);
    axis.taps(|pixel| {
        let (before, past) = axis.centre_of(pixel);
        (before - 1.0, [far(1.0 + past), near(past), near(1.0 - past), far(2.0 - past)])
    })
}
