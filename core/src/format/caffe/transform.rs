//! Turns what a data layer does to its images into the options of an image transform.

use std::path::Path;

use bytes::Bytes;

use super::mean_image;
use super::proto::cos_data::Kind;
use super::proto::resize::Mode;
use super::proto::{self, Layer};
use crate::error::{Result, error};
use crate::files::ModelReader;
use crate::{Blob, Options, Scope, files};

pub struct Transform {
    settings: proto::Transform,
    /// The contents of the mean file, if it was found.
    mean: Option<Bytes>,
    channels: Option<i64>,
    /// The height and width of the images before cropping.
    size: Option<[i64; 2]>,
    batch: i64,
}

impl Transform {
    /// `None` for a top that does not hold images.
    pub fn of(
        layer: &Layer,
        top: usize,
        prototxt: Option<&Path>,
        reader: &ModelReader,
    ) -> Result<Option<Self>> {
        let data = [&layer.data_param, &layer.image_data_param, &layer.window_data_param];
        let data = data.into_iter().flatten().next().cloned().unwrap_or_default();
        // CaffeOnSpark's CoSData has settings for each top. Other layers give their images in the first.
        let cos = layer.cos_data_param.as_ref().and_then(|data| data.top.get(top));
        let stated = cos.map_or(&layer.transform_param, |cos| &cos.transform_param);
        let has_images = match cos {
            Some(cos) => {
                matches!(cos.r#type(), Kind::RawImage | Kind::EncodedImage | Kind::EncodedImageWithDim)
            }
            None => {
                top == 0
                    && (stated.is_some() || matches!(layer.r#type(), "Data" | "ImageData" | "WindowData"))
            }
        };
        if !has_images {
            return Ok(None);
        }
        // Before `transform_param`, these settings were the data layer's own.
        let mut settings = stated.clone().unwrap_or_default();
        settings.scale = settings.scale.or(data.scale);
        settings.crop_size = settings.crop_size.or(data.crop_size).filter(|&size| size > 0);
        settings.mean_file = settings.mean_file.or(data.mean_file.clone());

        let mean = settings.mean_file.as_deref().and_then(|file| find(Path::new(file), prototxt));
        if mean.is_none() && Path::new(settings.mean_file()).exists() {
            return Err(error!(BadModel, "the mean file \"{}\" is not a regular file", settings.mean_file())
                .with_file(settings.mean_file()));
        }
        let mean = mean.map(|path| reader.read(&path)).transpose()?;
        let mean_shape = mean.as_deref().map(mean_image).transpose();
        let mean_shape = mean_shape.map_err(|cause| {
            error!(BadModel, "\"{}\" is {cause}", settings.mean_file()).with_file(settings.mean_file())
        })?;
        let mean_shape = mean_shape.map(|(shape, _)| shape.map(|size| size as i64));
        let channels = match settings.mean_value.len() {
            _ if layer.r#type() == "ImageData" => Some(if data.is_color() { 3 } else { 1 }),
            _ if settings.force_gray() => Some(1),
            _ if settings.force_color() || layer.r#type() == "WindowData" => Some(3),
            count @ 2.. => Some(count as i64),
            _ => mean_shape.map(|[channels, ..]| channels),
        };
        let resized = match (cos, &settings.resize_param) {
            (Some(cos), _) => [cos.height.unwrap_or(0), cos.width.unwrap_or(0)],
            (_, Some(resize)) if resize.resize_mode() == Mode::Warp => [resize.height(), resize.width()],
            _ => [data.new_height(), data.new_width()],
        };
        let resized = Some(resized.map(i64::from)).filter(|size| !size.contains(&0));
        let size = resized.or(mean_shape.map(|[_, height, width]| [height, width]));
        Ok(Some(Self { settings, mean, channels, size, batch: data.batch_size().max(1).into() }))
    }

    /// The shape of the layer's images, where its settings tell it.
    pub fn shape(&self) -> Option<Vec<i64>> {
        let [height, width] = self.settings.crop_size.map(|size| [size.into(); 2]).or(self.size)?;
        Some(vec![self.batch, self.channels?, height, width])
    }

    /// The image options for an input of this shape, or `None` if it is not the shape of an image batch.
    /// `has_fixed_size` says that the net takes no other height and width. Mirroring is left out, because
    /// Caffe does it at random.
    pub fn options(&self, shape: &[i64], has_fixed_size: bool) -> Result<Option<Options>> {
        let &[_, channels @ (1 | 3), height, width] = shape else { return Ok(None) };
        let settings = &self.settings;
        // The image options have no equivalent of SSD's other ways to resize.
        if settings.resize_param.as_ref().is_some_and(|resize| resize.resize_mode() != Mode::Warp) {
            return Ok(None);
        }
        let mut options = Options::new(Scope::Image)
            .with("color", if channels == 1 { "gray" } else { "bgr" })?
            .with("filter", "linear")?
            .with("scale", settings.scale())?;
        let fitted = Some([height, width]).filter(|_| has_fixed_size && settings.crop_size.is_none());
        if let Some([height, width]) = self.size.or(fitted) {
            options = options.with("height", height)?.with("width", width)?;
        }
        if let Some(size) = settings.crop_size {
            options = options.with("crop_height", size)?.with("crop_width", size)?;
        }
        if !settings.mean_value.is_empty() {
            let values: Vec<String> = settings.mean_value.iter().map(f32::to_string).collect();
            options.set("mean", &values.join(","))?;
        }
        match (&self.mean, &settings.mean_file) {
            (Some(mean), _) => {
                options.set_blob("mean_file", &Blob::from_slice(&[mean.len() as i64], &mean[..])?)?
            }
            // The file is missing. The net can still run on tensors, so only asking for the transform will
            // fail.
            (None, Some(path)) => options.set("mean_file", path)?,
            (None, None) => &mut options,
        };
        Ok(Some(options))
    }
}

/// Looks for the file at the path as written, then relative to the prototxt, then by its name beside the
/// prototxt.
fn find(written: &Path, prototxt: Option<&Path>) -> Option<std::path::PathBuf> {
    let folder = prototxt.map(files::folder_of);
    let nearby = folder.into_iter().flat_map(|folder| {
        [written, Path::new(written.file_name().unwrap_or_default())].map(|file| folder.join(file))
    });
    std::iter::once(written.to_owned()).chain(nearby).find(|path| path.is_file())
}
