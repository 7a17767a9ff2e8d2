//! Caffe nets, translated to ONNX graphs.

use prost::Message;

use crate::element_count;
use crate::error::{Result, bail, error};

mod proto {
    include!(concat!(env!("OUT_DIR"), "/caffe.rs"));
}

/// Decodes a mean image (`.binaryproto`) to its channels, height and width, and its values in that order.
pub(crate) fn mean_image(bytes: &[u8]) -> Result<([usize; 3], Vec<f32>)> {
    let blob = proto::Weight::decode(bytes)
        .map_err(|cause| error!(BadArgument, "not a Caffe mean image (.binaryproto): {cause}"))?;
    let legacy = [blob.num(), blob.channels(), blob.height(), blob.width()].map(i64::from).to_vec();
    let shape = blob.shape.map_or(legacy, |shape| shape.dim);
    let mut values = blob.data;
    values.extend(blob.double_data.iter().map(|&value| value as f32));
    match shape[..] {
        [1, c, h, w] | [c, h, w] if !values.is_empty() && element_count(&shape)? == values.len() => {
            Ok(([c, h, w].map(|size| size as usize), values))
        }
        _ => bail!(BadArgument, "not a Caffe mean image: it has shape {shape:?} and {} values", values.len()),
    }
}
