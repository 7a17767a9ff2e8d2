//! `fast_image_resize` for grey and RGB bytes, private to `ferrule-core`.
//!
//! Its kernels are generic and slow to compile. In a crate of their own they are compiled once, and not again
//! with each change to the core.

mod sample;

use std::error::Error;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x3};
pub use fast_image_resize::{FilterType, ResizeAlg, Resizer};
use fast_image_resize::{PixelTrait, ResizeOptions};
pub use sample::{Taps, sample};

/// One resize. Sizes are a width and a height.
pub struct Job<'a> {
    /// The pixels to read, and their size.
    pub from: (&'a [u8], [u32; 2]),
    /// The pixels to write, and their size.
    pub to: (&'a mut [u8], [u32; 2]),
    /// Whether a pixel is one byte rather than three.
    pub is_gray: bool,
    /// The filter.
    pub algorithm: ResizeAlg,
}

/// Fails only if a buffer is too short for its size.
#[inline(never)]
pub fn resize(resizer: &mut Resizer, job: Job<'_>) -> Result<(), Box<dyn Error>> {
    if job.is_gray { typed::<U8>(resizer, job) } else { typed::<U8x3>(resizer, job) }
}

fn typed<P: PixelTrait>(resizer: &mut Resizer, job: Job<'_>) -> Result<(), Box<dyn Error>> {
    let ((source, from), (target, to)) = (job.from, job.to);
    let source = TypedImageRef::<P>::from_buffer(from[0], from[1], source)?;
    let mut target = TypedImage::<P>::from_buffer(to[0], to[1], target)?;
    Ok(resizer.resize_typed(&source, &mut target, &ResizeOptions::new().resize_alg(job.algorithm))?)
}
