//! Decoding JPEG files, and telling one that lacks only its end marker from one that is cut off.

use image::metadata::Orientation;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::decode::zeroed_pixels;
use super::geometry::Size;
use crate::Blob;
use crate::error::{Error, Result, error};

const START_OF_SCAN: &[u8] = b"\xff\xda";
const END_OF_IMAGE: &[u8] = b"\xff\xd9";

/// A file whose header has been read.
pub(super) struct Jpeg<'a> {
    bytes: &'a [u8],
    decoder: JpegDecoder<ZCursor<&'a [u8]>>,
    /// Where the header of the first scan ends.
    header_length: usize,
}

impl<'a> Jpeg<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_strict_mode(false));
        // Strict mode is off so that the stray bytes that cameras write are accepted, but then a truncated
        // file is accepted too. Incremental mode detects truncation. It slows down progressive files, so it
        // is used only if the file does not end with the end-of-image marker.
        decoder.set_incremental_mode(!bytes.ends_with(END_OF_IMAGE));
        decoder.decode_headers().map_err(bad_jpeg)?;
        let header_length = decoder.inner_reader().position().unwrap_or_default() as usize;
        Ok(Self { bytes, decoder, header_length })
    }

    pub fn size(&self) -> Size {
        let (width, height) = self.decoder.dimensions().unwrap_or_default();
        Size { width, height }
    }

    pub fn orientation(&self) -> Option<Orientation> {
        self.decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif))
    }

    /// `gray` says that only the brightness is needed, so the decoder may skip the colour.
    pub fn pixels(mut self, gray: bool) -> Result<Blob> {
        let space = match self.decoder.input_colorspace() {
            Some(ColorSpace::Luma) => ColorSpace::Luma,
            Some(ColorSpace::YCbCr) if gray => ColorSpace::Luma,
            _ => ColorSpace::RGB,
        };
        self.decoder.set_options(self.decoder.options().jpeg_set_out_colorspace(space));
        let pixels = zeroed_pixels(self.size(), space.num_components())?;
        let outcome = self.decoder.decode_into(&mut pixels.bytes_mut()?);
        match outcome {
            Ok(()) => Ok(pixels),
            Err(cause) if cause.is_recoverable_eof() && !self.bytes.ends_with(END_OF_IMAGE) => {
                self.pixels_without_end_marker(gray).ok_or_else(|| bad_jpeg(cause))
            }
            Err(cause) => Err(bad_jpeg(cause)),
        }
    }

    /// The pixels, if none of their data is missing: then it makes no difference what follows the last byte.
    fn pixels_without_end_marker(&self, gray: bool) -> Option<Blob> {
        let followed_by = |filler: &[u8]| {
            // Half of the end marker may be there.
            let data = self.bytes.strip_suffix(&END_OF_IMAGE[..1]).unwrap_or(self.bytes);
            Jpeg::open(&[data, filler, END_OF_IMAGE].concat()).ok()?.pixels(gray).ok()
        };
        let pixels = self.has_every_scan().then(|| followed_by(&[0; 16]))??;
        // A decoder that waits for a restart marker skips all else, so the other filler has each of them.
        let other: Vec<u8> =
            (0xd0..=0xd7).flat_map(|restart| [&[0xad; 16][..], &[0xff, restart]].concat()).collect();
        pixels.same_elements(&followed_by(&[&other[..], &[0xad; 16]].concat())?).ok()?.then_some(pixels)
    }

    /// Whether the scans that begin in the file give the last bit of all 64 coefficients of each component.
    /// A progressive file that ends between two scans decodes without an error, to a blurred picture.
    fn has_every_scan(&self) -> bool {
        let coefficients_finished = |marker: usize| {
            let components = usize::from(*self.bytes.get(marker + 4)?);
            let &[first, last, bits] = self.bytes.get(marker + 5 + 2 * components..)?.first_chunk()?;
            (bits & 0xf == 0).then_some(components * (usize::from(last.checked_sub(first)?) + 1))
        };
        // Earlier markers belong to thumbnails.
        let header = self.bytes.get(..self.header_length).unwrap_or_default();
        let first_scan = memchr::memmem::rfind(header, START_OF_SCAN).unwrap_or(0);
        let scans = memchr::memmem::find_iter(self.bytes, START_OF_SCAN).filter(|&at| at >= first_scan);
        let components = self.decoder.info().map_or(0, |info| usize::from(info.components));
        scans.filter_map(coefficients_finished).sum::<usize>() >= 64 * components
    }
}

fn bad_jpeg(cause: DecodeErrors) -> Error {
    if cause.is_recoverable_eof() {
        return error!(BadArgument, "the JPEG file is cut off");
    }
    error!(BadArgument, "cannot decode the JPEG file: {}", cause.to_string().trim())
}
