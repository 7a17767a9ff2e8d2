//! Turns image files into an input.

use ferrule_core::{Blob, DType, Dim, ImageTransform, Options, Result, Scope, Session, Type};

use crate::model::{pair, set_all};
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Images {
    /// An option of the image transform, such as mean=104,117,123 or color=bgr; may be repeated
    #[arg(long = "image", value_name = "KEY=VALUE", value_parser = pair)]
    image_options: Vec<(String, String)>,
}

impl Images {
    pub fn are_set(&self) -> bool {
        !self.image_options.is_empty()
    }

    /// The user's options, over the model's own transform or else over what the input's dims imply.
    pub fn transform(&self, session: &Session, input: Option<&Type>) -> Result<ImageTransform> {
        let mut options = match session.transform()? {
            Some(own) => own.options().clone(),
            None => self.implied(input.and_then(Type::dims).unwrap_or_default())?,
        };
        set_all(&mut options, "", &self.image_options)?;
        ImageTransform::new(&options)
    }

    /// One batch from files, each of which comes with its name for errors.
    pub fn batch(
        &self,
        session: &Session,
        input: &Type,
        files: Vec<(String, Blob)>,
        terminal: &Terminal,
    ) -> Result<Blob> {
        if !self.are_set() && session.transform()?.is_none() {
            terminal.note("the model has no image transform, so it gets pixels from 0 to 255; see --image");
        }
        let (names, files): (Vec<_>, Vec<_>) = files.into_iter().unzip();
        let batch =
            self.transform(session, Some(input))?.apply(&files).map_err(|error| match error.index() {
                Some(at) => error.context(&names[at]),
                None => error,
            })?;
        match input.dtype() {
            None | Some(DType::Float32) => Ok(batch),
            Some(dtype) => batch.cast(dtype),
        }
    }

    fn implied(&self, dims: &[Dim]) -> Result<Options> {
        let options = Options::new(Scope::Image);
        let (layout, channels, height, width) = match dims {
            [_, Dim::Size(channels @ (1 | 3)), height, width] => ("nchw", channels, height, width),
            [_, height, width, Dim::Size(channels @ (1 | 3))] => ("nhwc", channels, height, width),
            _ => return Ok(options),
        };
        let options =
            options.with("layout", layout)?.with("color", if *channels == 1 { "gray" } else { "rgb" })?;
        let is_given = |key: &str| self.image_options.iter().any(|option| option.0 == key);
        match (height, width) {
            // After a resize of the user's own, the centre is what fits.
            (Dim::Size(height), Dim::Size(width)) if is_given("shorter_side") || is_given("width") => {
                options.with("crop_height", height)?.with("crop_width", width)
            }
            (Dim::Size(height), Dim::Size(width)) if !is_given("crop_width") && !is_given("crop_height") => {
                options.with("height", height)?.with("width", width)
            }
            _ => Ok(options),
        }
    }
}
