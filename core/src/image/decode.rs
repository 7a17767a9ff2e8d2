//! From a JPEG file, a PNG file or raw pixels to 8-bit pixels.

use std::io::Cursor;

use image::codecs::png::PngDecoder;
use image::metadata::Orientation;
use image::{ImageDecoder, ImageFormat};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::geometry::{Geometry, Rotation, Size};
use crate::error::{Error, Result, bail, error};
use crate::{Blob, DType};

/// Pixels in the order that their file stores them, and the EXIF rotation that makes them upright.
pub(super) struct Picture {
    /// Rows of grey, grey and alpha, RGB or RGBA bytes.
    pub pixels: Blob,
    pub size: Size,
    pub channels: usize,
    pub rotation: Rotation,
}

/// An image whose header has been read.
enum Reader<'a> {
    Raw(&'a Blob),
    Jpeg(Box<JpegDecoder<ZCursor<&'a [u8]>>>),
    Png(Box<PngDecoder<Cursor<&'a [u8]>>>),
}

/// The size of an image after its EXIF rotation, from its header alone.
pub(super) fn upright_size(image: &Blob) -> Result<Size> {
    let bytes = bytes_of(image)?;
    let (_, size, rotation) = read_header(image, &bytes)?;
    Ok(rotation.apply(size))
}

impl Picture {
    /// Decodes an image. `gray` says that only the brightness is needed, so the decoder may skip the colour.
    pub fn decode(image: &Blob, geometry: &Geometry, gray: bool) -> Result<Self> {
        let bytes = bytes_of(image)?;
        let (reader, size, rotation) = read_header(image, &bytes)?;
        geometry.check_limit("it has", size)?;
        let pixels = match reader {
            Reader::Raw(pixels) => pixels.clone(),
            Reader::Jpeg(decoder) => jpeg_pixels(decoder, size, gray)?,
            Reader::Png(decoder) => png_pixels(decoder, size)?,
        };
        Ok(Self { channels: pixels.count() / size.pixels(), pixels, size, rotation })
    }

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

fn bytes_of(image: &Blob) -> Result<impl std::ops::Deref<Target = [u8]>> {
    if image.dtype() != Some(DType::Uint8) || !matches!(image.shape(), [_] | [_, _] | [_, _, 1 | 3 | 4]) {
        bail!(
            BadArgument,
            "got {image}; expected uint8: a file's bytes, [height, width], or [height, width, 1, 3 or 4]"
        );
    }
    image.bytes()
}

fn read_header<'a>(image: &'a Blob, bytes: &'a [u8]) -> Result<(Reader<'a>, Size, Rotation)> {
    let (reader, (width, height), orientation) = match (image.shape(), image::guess_format(bytes)) {
        _ if bytes.is_empty() => bail!(BadArgument, "it is empty"),
        (&[height, width, ..], _) => (Reader::Raw(image), (width as usize, height as usize), None),
        (_, Ok(ImageFormat::Jpeg)) => {
            let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
            let mut decoder =
                JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_strict_mode(false));
            // Strict mode is off so that the stray bytes that cameras write are accepted, but then a
            // truncated file is accepted too. Incremental mode detects truncation. It slows down progressive
            // files, so it is used only if the file does not end with the end-of-image marker.
            decoder.set_incremental_mode(!bytes.ends_with(b"\xff\xd9"));
            decoder.decode_headers().map_err(bad_jpeg)?;
            let orientation = decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif));
            let size = decoder.dimensions().unwrap_or_default();
            (Reader::Jpeg(Box::new(decoder)), size, orientation)
        }
        (_, Ok(ImageFormat::Png)) => {
            let mut decoder =
                PngDecoder::with_limits(Cursor::new(bytes), image::Limits::default()).map_err(bad_png)?;
            let ((width, height), orientation) = (decoder.dimensions(), decoder.orientation().ok());
            (Reader::Png(Box::new(decoder)), (width as usize, height as usize), orientation)
        }
        (_, Ok(other)) => bail!(Unsupported, "it is a {other:?} file; convert it to JPEG or PNG"),
        (_, Err(_)) => bail!(
            BadArgument,
            "it is neither JPEG nor PNG: it starts with \"{}\"",
            bytes[..bytes.len().min(16)].escape_ascii()
        ),
    };
    if width == 0 || height == 0 {
        bail!(BadArgument, "its header gives a size of {width}×{height}");
    }
    Ok((reader, Size { width, height }, orientation.map(Rotation::from).unwrap_or_default()))
}

pub(super) fn zeroed_pixels(size: Size, bytes_per_pixel: usize) -> Result<Blob> {
    Blob::zeros(DType::Uint8, &[size.height as i64, size.width as i64, bytes_per_pixel as i64])
}

fn jpeg_pixels(mut decoder: Box<JpegDecoder<ZCursor<&[u8]>>>, size: Size, gray: bool) -> Result<Blob> {
    let space = match decoder.input_colorspace() {
        Some(ColorSpace::Luma) => ColorSpace::Luma,
        Some(ColorSpace::YCbCr) if gray => ColorSpace::Luma,
        _ => ColorSpace::RGB,
    };
    decoder.set_options(decoder.options().jpeg_set_out_colorspace(space));
    let pixels = zeroed_pixels(size, space.num_components())?;
    decoder.decode_into(&mut pixels.bytes_mut()?).map_err(bad_jpeg)?;
    Ok(pixels)
}

fn png_pixels(decoder: Box<PngDecoder<Cursor<&[u8]>>>, size: Size) -> Result<Blob> {
    let color = decoder.color_type();
    let stored = zeroed_pixels(size, color.bytes_per_pixel().into())?;
    decoder.read_image(&mut stored.bytes_mut()?).map_err(bad_png)?;
    if color.bytes_per_pixel() == color.channel_count() {
        return Ok(stored);
    }
    let pixels = zeroed_pixels(size, color.channel_count().into())?;
    for (narrow, wide) in pixels.bytes_mut()?.iter_mut().zip(stored.bytes()?.as_chunks().0) {
        *narrow = (u16::from_ne_bytes(*wide) >> 8) as u8;
    }
    Ok(pixels)
}

fn bad_jpeg(cause: DecodeErrors) -> Error {
    if cause.is_recoverable_eof() {
        return error!(BadArgument, "the JPEG file is cut off");
    }
    error!(BadArgument, "cannot decode the JPEG file: {}", cause.to_string().trim())
}

fn bad_png(cause: image::ImageError) -> Error {
    error!(BadArgument, "the PNG file is damaged or cut off: {cause}")
}
