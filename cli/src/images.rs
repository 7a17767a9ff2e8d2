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

/// Whether a file starts as an image does. A table's header may start with "BM" or "GIF", so more is checked.
pub fn is_image(bytes: &[u8]) -> bool {
    let starts = [&b"\x89PNG"[..], b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"];
    starts.iter().any(|start| bytes.starts_with(start))
        || (bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP"))
        // The high bytes of the size of its second header.
        || (bytes.starts_with(b"BM") && bytes.get(15..18) == Some(&[0; 3]))
}

/// The files as they are, in the form that a session with a transform takes.
pub fn as_strings(files: &[(String, Blob)]) -> Result<Blob> {
    let contents = files.iter().map(|(_, file)| file.bytes()).collect::<Result<Vec<_>>>()?;
    Blob::from_strings(&[files.len() as i64], contents.iter().map(|bytes| &**bytes).collect())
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
        transform.warning().into_iter().for_each(|warning| terminal.note(warning));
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
