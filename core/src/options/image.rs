//! The image options: their parsed form, and the defaults that a model gives them.

use super::{FileOption, Options, Scope};
use crate::Dim;
use crate::error::{Result, error};

/// Starts the key of an image option among the session options.
pub(super) const IMAGE_PREFIX: &str = "image.";

#[derive(Clone, Copy)]
pub(crate) enum Filter {
    Nearest,
    Linear,
    Bilinear,
    Bicubic,
}

#[derive(Clone, Copy)]
pub(crate) enum Color {
    Rgb,
    Bgr,
    Gray,
}

/// The library whose arithmetic a transform follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Recipe {
    Torchvision,
    Transformers,
    OpenCv,
}

impl Recipe {
    pub fn name(self) -> &'static str {
        match self {
            Self::Torchvision => "torchvision",
            Self::Transformers => "transformers",
            Self::OpenCv => "opencv",
        }
    }

    /// Whether pixels are scaled, by default to the range 0 to 1, before the mean is subtracted.
    pub fn scales_first(self) -> bool {
        self != Self::OpenCv
    }

    /// Whether a crop that is larger than the image pads it with black.
    pub fn pads_crops(self) -> bool {
        self != Self::OpenCv
    }
}

/// The option table says what each field means. A size of 0 is unset.
pub(crate) struct ImageConfig {
    pub like: Option<Recipe>,
    pub width: usize,
    pub height: usize,
    pub shorter_side: usize,
    pub filter: Filter,
    pub crop_width: usize,
    pub crop_height: usize,
    pub mirror: bool,
    pub color: Color,
    pub mean: Vec<f64>,
    pub mean_file: Option<FileOption>,
    pub scale: f64,
    pub deviation: Vec<f64>,
    pub channels_last: bool,
    pub max_pixels: usize,
    pub threads: Option<usize>,
}

impl ImageConfig {
    pub fn parse(options: &Options) -> Result<Self> {
        let numbers = |key: &str| {
            let parse = |item: &String| match item.parse::<f64>() {
                Ok(number) if (number as f32).is_finite() => Ok(number),
                _ => Err(error!(BadArgument, "expected a number, not \"{item}\"").in_option(key)),
            };
            options.list(key).iter().map(parse).collect::<Result<_>>()
        };
        let like = options.recipe();
        Ok(Self {
            like,
            width: options.count("width"),
            height: options.count("height"),
            shorter_side: options.count("shorter_side"),
            filter: match options.text("filter").as_deref() {
                Some("nearest") => Filter::Nearest,
                Some("linear") => Filter::Linear,
                Some("bicubic") => Filter::Bicubic,
                _ => Filter::Bilinear,
            },
            crop_width: options.count("crop_width"),
            crop_height: options.count("crop_height"),
            mirror: options.flag("mirror"),
            color: match options.text("color").as_deref() {
                Some("gray") => Color::Gray,
                Some("bgr") => Color::Bgr,
                _ if like == Some(Recipe::OpenCv) && !options.is_set("color") => Color::Bgr,
                _ => Color::Rgb,
            },
            mean: numbers("mean")?,
            mean_file: options.file("mean_file"),
            scale: match like {
                Some(recipe) if recipe.scales_first() && !options.is_set("scale") => 1.0 / 255.0,
                _ => options.number("scale"),
            },
            deviation: numbers("deviation")?,
            channels_last: options.text("layout").as_deref() == Some("nhwc"),
            max_pixels: options.count("max_pixels"),
            threads: options.nonzero("threads"),
        })
    }

    /// A warning, if the mean looks as if it were meant for pixels in another range.
    pub fn doubt(&self) -> Option<String> {
        let largest = self.mean.iter().copied().reduce(f64::max)?;
        let (range, advice) = match self.like {
            Some(recipe) if recipe.scales_first() => (255.0 * self.scale.abs(), "leave \"like\" out"),
            _ => (255.0, "set \"like\" to torchvision or transformers"),
        };
        let is_doubtful = largest > range || (range > 100.0 && largest > 0.0 && largest < 1.0);
        is_doubtful.then(|| {
            let (mean, range) = (&self.mean, range as f32);
            format!("the image option \"mean\" is {mean:?}, but is subtracted from pixels of 0 to {range}; if it is meant for another range, {advice}")
        })
    }
}

/// Pairs of ways to say one thing. A caller who uses one way drops what the model said in the other.
const ALTERNATIVES: [[&[&str]; 2]; 2] =
    [[&["mean"], &["mean_file"]], [&["shorter_side"], &["width", "height"]]];

impl Options {
    fn recipe(&self) -> Option<Recipe> {
        let name = self.text("like")?;
        [Recipe::Torchvision, Recipe::Transformers, Recipe::OpenCv]
            .into_iter()
            .find(|recipe| recipe.name() == name)
    }

    /// The image options among these session options, if there are any.
    pub(super) fn image_options(&self) -> Option<Self> {
        let values = self.family(IMAGE_PREFIX, |key| self.values.get(key).cloned());
        (!values.is_empty()).then_some(Self { scope: Scope::Image, values })
    }

    /// These image options over the model's `own`, or else over what the `dims` of its input imply.
    pub(crate) fn for_image_input(&self, own: Option<&Self>, dims: &[Dim]) -> Result<Self> {
        let mut merged = match own.filter(|_| self.flag("inherit")) {
            Some(own) => own.clone(),
            None => self.implied_by(dims)?,
        };
        for [first, second] in ALTERNATIVES {
            for (given, dropped) in [(first, second), (second, first)] {
                if given.iter().any(|key| self.is_set(key)) {
                    merged.retain(|key| !dropped.contains(&key));
                }
            }
        }
        merged.values.extend(self.values.clone());
        merged.retain(|key| key != "inherit");
        Ok(merged)
    }

    /// The layout, colours and size of an input with these dims, as far as they fit with these options.
    fn implied_by(&self, dims: &[Dim]) -> Result<Self> {
        let mut implied = Self::new(Scope::Image);
        let [_, first, second, last] = dims else { return Ok(implied) };
        let is_channels = |dim: &Dim| matches!(dim, Dim::Size(1 | 3));
        let channels_last = match self.is_set("layout") {
            true => self.text("layout").as_deref() == Some("nhwc"),
            false => !is_channels(first) && is_channels(last),
        };
        let (channels, height, width) =
            if channels_last { (last, first, second) } else { (first, second, last) };
        implied.set("layout", if channels_last { "nhwc" } else { "nchw" })?;
        let color = if self.recipe() == Some(Recipe::OpenCv) { "bgr" } else { "rgb" };
        implied.set("color", if *channels == Dim::Size(1) { "gray" } else { color })?;
        let (Dim::Size(height), Dim::Size(width)) = (height, width) else { return Ok(implied) };
        if self.is_set("shorter_side") || self.is_set("width") {
            // The caller has chosen the resize, so the input's size is reached by a centre crop.
            implied.with("crop_height", height)?.with("crop_width", width)
        } else if self.is_set("crop_width") || self.is_set("crop_height") {
            Ok(implied)
        } else {
            implied.with("height", height)?.with("width", width)
        }
    }
}
