//! Resizing with weights that the caller chooses, for the filters that `fast_image_resize` lacks.

/// How each pixel along one axis of the result is made.
pub struct Taps {
    /// How many source pixels make one.
    pub per_pixel: usize,
    /// Those source pixels and their weights, for one pixel of the result after another.
    pub weights: Vec<(usize, f32)>,
}

/// Fills `target` from the rows of `source`, which are `width` pixels of `channels` bytes.
///
/// # Panics
/// If a tap lies outside the source.
#[inline(never)]
pub fn sample(source: &[u8], width: usize, channels: usize, columns: &Taps, rows: &Taps, target: &mut [u8]) {
    let mut blended = vec![0.0_f32; width * channels];
    let target_rows = target.chunks_exact_mut(columns.weights.len() / columns.per_pixel * channels);
    for (target_row, taps) in target_rows.zip(rows.weights.chunks_exact(rows.per_pixel)) {
        blended.fill(0.0);
        for &(row, weight) in taps {
            let bytes = &source[row * width * channels..][..width * channels];
            blended.iter_mut().zip(bytes).for_each(|(sum, &byte)| *sum += weight * f32::from(byte));
        }
        let pixels = target_row.chunks_exact_mut(channels);
        for (pixel, taps) in pixels.zip(columns.weights.chunks_exact(columns.per_pixel)) {
            for (channel, byte) in pixel.iter_mut().enumerate() {
                let terms =
                    taps.iter().map(|&(column, weight)| weight * blended[column * channels + channel]);
                *byte = (terms.sum::<f32>() + 0.5) as u8;
            }
        }
    }
}
