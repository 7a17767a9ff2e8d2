//! From an image file or raw pixels to 8-bit pixels.

use std::io::Cursor;

use image::{ImageDecoder, ImageError, ImageFormat, ImageReader};

use super::geometry::{Geometry, Rotation, Size};
use super::jpeg::Jpeg;
use crate::error::{Error, Result, bail, error};
use crate::{Blob, DType};

const FORMATS: &str = "JPEG, PNG, WebP, BMP, GIF or TIFF";

/// An image as the caller gives it.
#[derive(Clone, Copy)]
pub(crate) enum Image<'a> {
    /// The contents of a file.
    File(&'a [u8]),
    /// A `uint8` tensor of a file's bytes or of pixels.
    Tensor(&'a Blob),
}

/// Pixels in the order that their file stores them, and the EXIF rotation that makes them upright.
pub(super) struct Picture {
    /// Rows of grey, grey and alpha, RGB or RGBA bytes.
    pub pixels: Blob,
    pub size: Size,
    pub channels: usize,
    pub rotation: Rotation,
}

/// An image whose header has been read.
struct Header<'a> {
    reader: Reader<'a>,
    size: Size,
    rotation: Rotation,
}

enum Reader<'a> {
    Raw(&'a Blob),
    Jpeg(Box<Jpeg<'a>>),
    /// Any other format, with its name.
    Other(Box<dyn ImageDecoder + 'a>, &'static str),
}

impl Image<'_> {
    /// The size after the EXIF rotation, from the header alone.
    pub(super) fn upright_size(self) -> Result<Size> {
        self.with_header(|header| Ok(header.rotation.apply(header.size)))
    }

    /// `gray` says that only the brightness is needed, so the decoder may skip the colour.
    pub(super) fn decode(self, geometry: &Geometry, gray: bool) -> Result<Picture> {
        self.with_header(|Header { reader, size, rotation }| {
            geometry.check_limit("it has", size)?;
            let pixels = match reader {
                Reader::Raw(pixels) => pixels.clone(),
                Reader::Jpeg(jpeg) => jpeg.pixels(gray)?,
                Reader::Other(decoder, format) => read_pixels(decoder, format, size)?,
            };
            Ok(Picture { channels: pixels.count() / size.pixels(), pixels, size, rotation })
        })
    }

    fn with_header<T>(self, work: impl FnOnce(Header<'_>) -> Result<T>) -> Result<T> {
        let tensor = match self {
            Self::File(bytes) => return work(read_header(bytes)?),
            Self::Tensor(tensor) => tensor,
        };
        match (tensor.dtype(), tensor.shape()) {
            (Some(DType::Uint8), [_]) => work(read_header(&tensor.bytes()?)?),
            (Some(DType::Uint8), &[height, width] | &[height, width, 1 | 3 | 4]) => {
                let size = Size { width: width as usize, height: height as usize };
                if size.pixels() == 0 {
                    bail!(BadArgument, "it is empty");
                }
                work(Header { reader: Reader::Raw(tensor), size, rotation: Rotation::default() })
            }
            _ => bail!(
                BadArgument,
                "got {tensor}; expected uint8: a file's bytes, [height, width], or [height, width, 1, 3 or 4]"
            ),
        }
    }
}

impl Picture {
    pub fn without_alpha(self) -> Result<Self> {
        fn narrow<const FROM: usize, const TO: usize>(source: &[u8], target: &mut [u8]) {
            for (to, from) in target.as_chunks_mut::<TO>().0.iter_mut().zip(source.as_chunks::<FROM>().0) {
                to.copy_from_slice(&from[..TO]);
            }
        }
        let narrow = match self.channels {
            2 => narrow::<2, 1>,
            4 => narrow::<4, 3>,
            _ => return Ok(self),
        };
        let (channels, pixels) = (self.channels - 1, zeroed_pixels(self.size, self.channels - 1)?);
        narrow(&self.pixels.bytes()?, &mut pixels.bytes_mut()?);
        Ok(Self { pixels, channels, ..self })
    }

    pub fn upright_size(&self) -> Size {
        self.rotation.apply(self.size)
    }
}

fn read_header(bytes: &[u8]) -> Result<Header<'_>> {
    let open = |format, name| -> Result<_> {
        let decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder();
        let mut decoder = decoder.map_err(|cause| unreadable(name, cause))?;
        let ((width, height), orientation) = (decoder.dimensions(), decoder.orientation().ok());
        let size = Size { width: width as usize, height: height as usize };
        Ok((size, orientation, Reader::Other(Box::new(decoder), name)))
    };
    let (size, orientation, reader) = match image::guess_format(bytes) {
        _ if bytes.is_empty() => bail!(BadArgument, "it is empty"),
        Ok(ImageFormat::Jpeg) => {
            let jpeg = Box::new(Jpeg::open(bytes)?);
            (jpeg.size(), jpeg.orientation(), Reader::Jpeg(jpeg))
        }
        Ok(format @ ImageFormat::Png) => open(format, "PNG")?,
        Ok(format @ ImageFormat::WebP) => open(format, "WebP")?,
        Ok(format @ ImageFormat::Bmp) => open(format, "BMP")?,
        Ok(format @ ImageFormat::Gif) => open(format, "GIF")?,
        Ok(format @ ImageFormat::Tiff) => open(format, "TIFF")?,
        Ok(other) => bail!(Unsupported, "its format is {other:?}; convert it to {FORMATS}"),
        Err(_) => bail!(
            BadArgument,
            "it is neither JPEG nor PNG, WebP, BMP, GIF or TIFF: it starts with \"{}\"",
            bytes[..bytes.len().min(16)].escape_ascii()
        ),
    };
    if size.pixels() == 0 {
        bail!(BadArgument, "its header gives a size of {size}");
    }
    Ok(Header { reader, size, rotation: orientation.map(Rotation::from).unwrap_or_default() })
}

pub(super) fn zeroed_pixels(size: Size, bytes_per_pixel: usize) -> Result<Blob> {
    Blob::zeros(DType::Uint8, &[size.height as i64, size.width as i64, bytes_per_pixel as i64])
}

fn read_pixels(decoder: Box<dyn ImageDecoder + '_>, format: &str, size: Size) -> Result<Blob> {
    let color = decoder.color_type();
    let bytes_per_sample = color.bytes_per_pixel() / color.channel_count();
    if bytes_per_sample > 2 {
        bail!(Unsupported, "the {format} file holds floats; save it with 8 or 16 bits a sample");
    }
    let stored = zeroed_pixels(size, color.bytes_per_pixel().into())?;
    decoder.read_image_boxed(&mut stored.bytes_mut()?).map_err(|cause| unreadable(format, cause))?;
    if bytes_per_sample == 1 {
        return Ok(stored);
    }
    let pixels = zeroed_pixels(size, color.channel_count().into())?;
    for (narrow, wide) in pixels.bytes_mut()?.iter_mut().zip(stored.bytes()?.as_chunks().0) {
        *narrow = (u16::from_ne_bytes(*wide) >> 8) as u8;
    }
    Ok(pixels)
}

fn unreadable(format: &str, cause: ImageError) -> Error {
    match cause {
        ImageError::Unsupported(_) => {
            error!(Unsupported, "cannot decode this kind of {format} file: {cause}")
        }
        _ => error!(BadArgument, "the {format} file is damaged or cut off: {cause}"),
    }
}
