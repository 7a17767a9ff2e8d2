//! Turns image files into an input.

use ferrule_core::{Blob, DType, Options, Result, Scope, Session, Type};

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

    pub fn options(&self) -> Result<Options> {
        let mut options = Options::new(Scope::Image);
        set_all(&mut options, "", &self.image_options)?;
        Ok(options)
    }

    /// Turns image files into one batch of type `ty`. Each file comes with the name to use for it in errors.
    pub fn batch(
        &self,
        session: &Session,
        ty: &Type,
        files: Vec<(String, Blob)>,
        terminal: &Terminal,
    ) -> Result<Blob> {
        if !self.are_set() && session.transform()?.is_none() {
            terminal.note("the model has no image transform, so it gets pixels from 0 to 255; see --image");
        }
        let (names, files): (Vec<_>, Vec<_>) = files.into_iter().unzip();
        let transform = session.transform_for_dims(ty.dims().unwrap_or_default(), &self.options()?)?;
        let batch = transform.apply(&files).map_err(|error| match error.index() {
            Some(at) => error.context(&names[at]),
            None => error,
        })?;
        match ty.dtype() {
            None | Some(DType::Float32) => Ok(batch),
            Some(dtype) => batch.cast(dtype),
        }
    }
}
