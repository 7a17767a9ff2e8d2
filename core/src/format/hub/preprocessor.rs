//! Turns Transformers' `preprocessor_config.json` into the options of an image transform.
//!
//! The file leaves out what equals the defaults of its Python class, and the class decides what `size` means. So
//! only the classes in [`PROCESSORS`] are read.

use serde::Deserialize;

use crate::error::{Result, bail};
use crate::{Options, Scope};

pub(super) const PREPROCESSOR: &str = "preprocessor_config.json";

/// The keys of the file that matter here.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
pub(super) struct Preprocessor {
    image_processor_type: Option<String>,
    feature_extractor_type: Option<String>,
    do_resize: Option<bool>,
    size: Option<Size>,
    /// The number of one of Pillow's filters.
    resample: Option<u8>,
    crop_pct: Option<f64>,
    do_center_crop: Option<bool>,
    crop_size: Option<Size>,
    do_rescale: Option<bool>,
    rescale_factor: Option<f64>,
    do_normalize: Option<bool>,
    image_mean: Option<Numbers>,
    image_std: Option<Numbers>,
    do_flip_channel_order: Option<bool>,
    do_pad: Option<bool>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Size {
    Side(u32),
    Pair(u32, u32),
    Named { height: Option<u32>, width: Option<u32>, shortest_edge: Option<u32>, longest_edge: Option<u32> },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Numbers {
    One(f64),
    Each(Vec<f64>),
}

/// What a `size` that is one number asks for.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Square,
    Shorter,
    /// ConvNeXt's rule: a crop of that size from a slightly larger image or, from 384 on, a square.
    Cropped,
}

/// A class of Transformers, and its defaults.
struct Processor {
    /// The class's name without `ImageProcessor`.
    name: &'static str,
    /// The values of `model_type` in `config.json` that choose it, when the file names no class.
    model_types: &'static str,
    side: Side,
    size: Size,
    resample: u8,
    /// Whether it crops, and to which size.
    crop: (bool, u32),
    /// The mean and the deviation.
    statistics: Option<[[f64; 3]; 2]>,
}

const NEAREST: u8 = 0;
const BILINEAR: u8 = 2;
const BICUBIC: u8 = 3;
const HALVES: Option<[[f64; 3]; 2]> = Some([[0.5; 3]; 2]);
const IMAGENET: Option<[[f64; 3]; 2]> = Some([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]);
const CLIP: Option<[[f64; 3]; 2]> =
    Some([[0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]]);
const NO_CROP: (bool, u32) = (false, 224);

#[rustfmt::skip]
const PROCESSORS: &[Processor] = &[
    Processor { name: "ViT", model_types: "vit vit_mae vit_msn swin swinv2 swiftformer dinat ijepa", side: Side::Square, size: Size::Side(224), resample: BILINEAR, crop: NO_CROP, statistics: HALVES },
    Processor { name: "DeiT", model_types: "deit", side: Side::Square, size: Size::Side(256), resample: BICUBIC, crop: (true, 224), statistics: HALVES },
    Processor { name: "Beit", model_types: "beit data2vec-vision", side: Side::Square, size: Size::Side(224), resample: BICUBIC, crop: NO_CROP, statistics: HALVES },
    Processor { name: "Siglip", model_types: "siglip", side: Side::Shorter, size: Size::Pair(224, 224), resample: BICUBIC, crop: NO_CROP, statistics: HALVES },
    Processor { name: "Blip", model_types: "blip", side: Side::Square, size: Size::Side(384), resample: BICUBIC, crop: NO_CROP, statistics: CLIP },
    Processor { name: "Segformer", model_types: "segformer upernet", side: Side::Square, size: Size::Side(512), resample: BILINEAR, crop: NO_CROP, statistics: IMAGENET },
    Processor { name: "CLIP", model_types: "clip", side: Side::Shorter, size: Size::Side(224), resample: BICUBIC, crop: (true, 224), statistics: CLIP },
    Processor { name: "ChineseCLIP", model_types: "chinese_clip", side: Side::Shorter, size: Size::Side(224), resample: BICUBIC, crop: (true, 224), statistics: CLIP },
    Processor { name: "Bit", model_types: "bit dinov2 focalnet hiera", side: Side::Shorter, size: Size::Side(224), resample: BICUBIC, crop: (true, 224), statistics: CLIP },
    Processor { name: "MobileNetV1", model_types: "mobilenet_v1", side: Side::Shorter, size: Size::Side(256), resample: BILINEAR, crop: (true, 224), statistics: HALVES },
    Processor { name: "MobileNetV2", model_types: "mobilenet_v2", side: Side::Shorter, size: Size::Side(256), resample: BILINEAR, crop: (true, 224), statistics: HALVES },
    Processor { name: "MobileViT", model_types: "mobilevit mobilevitv2", side: Side::Shorter, size: Size::Side(224), resample: BICUBIC, crop: (true, 256), statistics: None },
    Processor { name: "ConvNext", model_types: "convnext convnextv2 resnet regnet cvt", side: Side::Cropped, size: Size::Side(384), resample: BICUBIC, crop: NO_CROP, statistics: HALVES },
];

impl Preprocessor {
    /// Fails, with the reason, unless the transform gives what Transformers gives.
    pub fn image_options(&self, model_type: Option<&str>) -> Result<Options> {
        let processor = self.processor(model_type)?;
        if self.do_pad == Some(true) {
            bail!(Unsupported, "it pads the images (do_pad)");
        }
        let mut options = Options::new(Scope::Image).with("like", "transformers")?;
        if self.do_resize.unwrap_or(true) {
            options = self.with_resize(options, processor)?;
        }
        if self.do_center_crop.unwrap_or(processor.crop.0) {
            options = match self.crop_size.unwrap_or(Size::Side(processor.crop.1)) {
                Size::Side(side) => with_crop(options, side, side)?,
                Size::Pair(height, width) | Size::Named { height: Some(height), width: Some(width), .. } => {
                    with_crop(options, height, width)?
                }
                Size::Named { .. } => bail!(Unsupported, "its crop_size lacks a height or a width"),
            };
        }
        let scale = if self.do_rescale.unwrap_or(true) { self.rescale_factor } else { Some(1.0) };
        if let Some(scale) = scale {
            options = options.with("scale", scale)?;
        }
        // MobileViT is the one class that does not normalise, and the one that swaps the channels.
        match processor.statistics {
            Some([mean, deviation]) if self.do_normalize.unwrap_or(true) => options
                .with("mean", list(self.image_mean.as_ref(), &mean))?
                .with("deviation", list(self.image_std.as_ref(), &deviation)),
            None if self.do_flip_channel_order.unwrap_or(true) => options.with("color", "bgr"),
            _ => Ok(options),
        }
    }

    fn processor(&self, model_type: Option<&str>) -> Result<&'static Processor> {
        let class = self.image_processor_type.as_deref().or(self.feature_extractor_type.as_deref());
        let is_named = |processor: &&Processor| match class {
            Some(class) => class.strip_prefix(processor.name).is_some_and(|rest| {
                matches!(
                    rest,
                    "ImageProcessor" | "ImageProcessorFast" | "ImageProcessorPil" | "FeatureExtractor"
                )
            }),
            None => processor.model_types.split(' ').any(|known| Some(known) == model_type),
        };
        match (PROCESSORS.iter().find(is_named), class) {
            (Some(processor), _) => Ok(processor),
            (None, Some(class)) => bail!(Unsupported, "Ferrule does not know the steps of {class}"),
            (None, None) => bail!(Unsupported, "it does not name its class, in image_processor_type"),
        }
    }

    fn with_resize(&self, options: Options, processor: &Processor) -> Result<Options> {
        let options = match self.resample.unwrap_or(processor.resample) {
            NEAREST => options.with("filter", "nearest")?,
            BILINEAR => options.with("filter", "bilinear")?,
            BICUBIC => options.with("filter", "bicubic")?,
            other => bail!(Unsupported, "it resizes with Pillow's filter {other} (resample)"),
        };
        let exactly = |options: Options, height, width| options.with("height", height)?.with("width", width);
        let shorter = match self.size.unwrap_or(processor.size) {
            Size::Side(side) if processor.side == Side::Square => return exactly(options, side, side),
            Size::Side(side) | Size::Named { shortest_edge: Some(side), longest_edge: None, .. } => side,
            Size::Pair(height, width) | Size::Named { height: Some(height), width: Some(width), .. } => {
                return exactly(options, height, width);
            }
            Size::Named { .. } => {
                bail!(Unsupported, "its size is neither a height and width nor a shortest_edge alone")
            }
        };
        match processor.side {
            Side::Cropped if shorter >= 384 => exactly(options, shorter, shorter),
            Side::Cropped => {
                let resized = (f64::from(shorter) / self.crop_pct.unwrap_or(0.875)) as u32;
                with_crop(options.with("shorter_side", resized)?, shorter, shorter)
            }
            _ => options.with("shorter_side", shorter),
        }
    }
}

fn with_crop(options: Options, height: u32, width: u32) -> Result<Options> {
    options.with("crop_height", height)?.with("crop_width", width)
}

fn list(given: Option<&Numbers>, default: &[f64]) -> String {
    let numbers = match given {
        Some(Numbers::One(number)) => std::slice::from_ref(number),
        Some(Numbers::Each(numbers)) => numbers,
        None => default,
    };
    numbers.iter().map(f64::to_string).collect::<Vec<_>>().join(",")
}
