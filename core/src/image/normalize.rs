//! From pixels to floats: channel order, mean, scale, mirror and layout.

use std::sync::Arc;

use super::geometry::{Size, Window};
use crate::error::{Result, bail, error};
use crate::format::caffe;
use crate::options::{self, ImageConfig, Recipe};

/// Where a channel of the result comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Channel {
    /// This byte of an RGB pixel.
    Color(usize),
    Luma,
}

/// A Caffe mean image. Its planes are in BGR order.
struct MeanImage {
    planes: usize,
    size: Size,
    values: Vec<f32>,
}

#[derive(Clone)]
pub(super) struct Normalizer {
    channels: &'static [Channel],
    means: Vec<f32>,
    mean_image: Option<Arc<MeanImage>>,
    /// For each channel, the scale divided by the deviation.
    factors: Vec<f32>,
    mirror: bool,
    channels_last: bool,
}

impl Normalizer {
    pub fn new(config: &ImageConfig, mean_file: Option<&[u8]>) -> Result<Self> {
        use Channel::{Color, Luma};
        let channels: &[Channel] = match config.color {
            options::Color::Gray => &[Luma],
            options::Color::Bgr => &[Color(2), Color(1), Color(0)],
            options::Color::Rgb => &[Color(0), Color(1), Color(2)],
        };
        if mean_file.is_some() && !config.mean.is_empty() {
            return Err(error!(BadArgument, "set \"mean\" or \"mean_file\", not both").with_option("mean"));
        }
        let deviations = per_channel(&config.deviation, "deviation", channels.len(), 1.0)?;
        if deviations.contains(&0.0) {
            return Err(
                error!(BadArgument, "values are divided by it, so it cannot be 0").in_option("deviation")
            );
        }
        // The arithmetic is always `(pixel - mean) * factor`, so a mean that follows the scale is divided by it.
        let mean_unit = match config.like {
            Some(recipe) if recipe.scales_first() => Self::check_scale(config, recipe, mean_file.is_some())?,
            _ => 1.0,
        };
        let mean_image = mean_file.map(|bytes| MeanImage::parse(bytes, channels.len())).transpose();
        Ok(Self {
            channels,
            means: per_channel(&config.mean, "mean", channels.len(), 0.0)?
                .iter()
                .map(|&mean| (mean / mean_unit) as f32)
                .collect(),
            mean_image: mean_image.map_err(|error| error.in_option("mean_file"))?.map(Arc::new),
            factors: deviations.iter().map(|deviation| (config.scale / deviation) as f32).collect(),
            mirror: config.mirror,
            channels_last: config.channels_last,
        })
    }

    fn check_scale(config: &ImageConfig, recipe: Recipe, has_mean_file: bool) -> Result<f64> {
        if has_mean_file {
            let error = error!(BadArgument, "a Caffe mean image is not in the units of {}", recipe.name());
            return Err(error.in_option("mean_file"));
        }
        if config.scale == 0.0 {
            return Err(error!(BadArgument, "it would erase the image, so it cannot be 0").in_option("scale"));
        }
        Ok(config.scale)
    }

    pub fn channel_count(&self) -> usize {
        self.channels.len()
    }

    /// The axes of a batch that hold the channels, the height and the width.
    pub fn axes(&self) -> [usize; 3] {
        if self.channels_last { [3, 1, 2] } else { [1, 2, 3] }
    }

    pub fn is_gray(&self) -> bool {
        self.channels == [Channel::Luma]
    }

    pub fn shape(&self, count: usize, Size { width, height }: Size) -> [i64; 4] {
        let channels = self.channels.len();
        let shape = if self.channels_last {
            [count, height, width, channels]
        } else {
            [count, channels, height, width]
        };
        shape.map(|size| size as i64)
    }

    pub fn check_size(&self, size: Size) -> Result<()> {
        match &self.mean_image {
            Some(mean) if !mean.size.contains(size) => Err(error!(
                BadArgument,
                "the mean file has {} pixels, too few for a result of {size}", mean.size
            )
            .with_option("mean_file")),
            _ => Ok(()),
        }
    }

    /// Fills one image's part of the batch. The window's size has passed [`Self::check_size`].
    pub fn write(&self, pixels: &[u8], window: &Window, target: &mut [f32]) {
        let (Size { width, height }, count) = (window.size, self.channels.len());
        let is_upright_rgb = window.right == 3 && window.channels == 3;
        if is_upright_rgb && count == 3 && !self.mirror && !self.channels_last && self.mean_image.is_none() {
            return self.write_planes(pixels, window, target);
        }
        let mut row = vec![0.0; width];
        for y in 0..height {
            for (position, &channel) in self.channels.iter().enumerate() {
                gather(pixels, window, y, channel, &mut row);
                let (mean, factor) = (self.means[position], self.factors[position]);
                if let Some(image) = &self.mean_image {
                    let means = image.row(channel, window.size, y);
                    row.iter_mut().zip(means).for_each(|(value, mean)| *value -= mean);
                }
                row.iter_mut().for_each(|value| *value = (*value - mean) * factor);
                // As in Caffe, the mean image is mirrored with the pixels.
                if self.mirror {
                    row.reverse();
                }
                if self.channels_last {
                    let cells = target[y * width * count..][..width * count].chunks_exact_mut(count);
                    cells.zip(&row).for_each(|(cell, value)| cell[position] = *value);
                } else {
                    target[(position * height + y) * width..][..width].copy_from_slice(&row);
                }
            }
        }
    }

    /// The fast path of [`Self::write`], for upright RGB pixels and a planar result. It looks each byte up in
    /// a table.
    fn write_planes(&self, pixels: &[u8], window: &Window, target: &mut [f32]) {
        for (position, plane) in target.chunks_exact_mut(window.size.pixels()).enumerate() {
            let Channel::Color(byte @ 0..3) = self.channels[position] else {
                unreachable!("it is RGB or BGR")
            };
            let (mean, factor) = (self.means[position], self.factors[position]);
            let results: [f32; 256] = std::array::from_fn(|value| (value as f32 - mean) * factor);
            for (y, row) in plane.chunks_exact_mut(window.size.width).enumerate() {
                let source = pixels[(window.origin + y as isize * window.down) as usize..].as_chunks::<3>().0;
                row.iter_mut().zip(source).for_each(|(value, pixel)| *value = results[pixel[byte] as usize]);
            }
        }
    }
}

fn gather(pixels: &[u8], window: &Window, y: usize, channel: Channel, row: &mut [f32]) {
    let start = window.origin + y as isize * window.down;
    let cells =
        row.iter_mut().enumerate().map(|(x, value)| (value, (start + x as isize * window.right) as usize));
    match channel {
        _ if window.channels < 3 => cells.for_each(|(value, at)| *value = pixels[at].into()),
        Channel::Color(byte) => cells.for_each(|(value, at)| *value = pixels[at + byte].into()),
        // ITU-R BT.601 in 16-bit fixed point.
        Channel::Luma => cells.for_each(|(value, at)| {
            let [red, green, blue] = [0, 1, 2].map(|byte| u32::from(pixels[at + byte]));
            *value = ((red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16) as f32;
        }),
    }
}

fn per_channel(numbers: &[f64], key: &str, channels: usize, default: f64) -> Result<Vec<f64>> {
    match numbers.len() {
        0 | 1 => Ok(vec![numbers.first().copied().unwrap_or(default); channels]),
        count if count == channels => Ok(numbers.to_vec()),
        count => Err(error!(BadArgument, "option \"{key}\" has {count} numbers for {channels} channel(s)")
            .with_option(key)),
    }
}

impl MeanImage {
    fn parse(bytes: &[u8], channels: usize) -> Result<Self> {
        let ([planes, height, width], values) = caffe::mean_image(bytes)?;
        if planes != 1 && planes != channels {
            bail!(BadArgument, "the mean image has {planes} channels, but \"color\" gives {channels}");
        }
        Ok(Self { planes, size: Size { width, height }, values })
    }

    /// Row `y` of the centre crop of this size.
    fn row(&self, channel: Channel, size: Size, y: usize) -> &[f32] {
        let plane = match channel {
            Channel::Color(byte) if self.planes == 3 => 2 - byte,
            _ => 0,
        };
        let (left, top) = self.size.margins(size);
        &self.values[(plane * self.size.height + top + y) * self.size.width + left..][..size.width]
    }
}
