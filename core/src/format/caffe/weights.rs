//! Reads a `.caffemodel`, and finds each layer's weights in it.

use std::borrow::Cow;
use std::collections::HashMap;

use bytes::Bytes;
use prost::Message;

use super::proto::{Layer, Net, Param, ShareMode, Snapshot, Weight};
use crate::element_count;
use crate::error::{Result, bail, error, suggest};
use crate::format::sniff;

impl Weight {
    fn dims(&self) -> Vec<i64> {
        let legacy = [self.num, self.channels, self.height, self.width];
        match &self.shape {
            _ if legacy.iter().any(Option::is_some) => legacy.map(|size| size.unwrap_or(0).into()).to_vec(),
            shape => shape.iter().flat_map(|shape| &shape.dim).copied().collect(),
        }
    }

    fn values(&self) -> Cow<'_, [f32]> {
        match &self.double_data[..] {
            [] => Cow::Borrowed(&self.data),
            doubles => doubles.iter().map(|&value| value as f32).collect(),
        }
    }
}

/// Decodes a mean image (`.binaryproto`) to its channels, height and width, and its values in that order.
pub(crate) fn mean_image(bytes: &[u8]) -> Result<([usize; 3], Vec<f32>)> {
    let blob = Weight::decode(bytes).map_err(|cause| {
        let verdict = sniff::describe(bytes).map_or(cause.to_string(), |verdict| format!("it {verdict}"));
        error!(BadArgument, "not a Caffe mean image (.binaryproto): {verdict}")
    })?;
    let (shape, values) = (blob.dims(), blob.values());
    match shape[..] {
        [1, c, h, w] | [c, h, w] if !values.is_empty() && element_count(&shape)? == values.len() => {
            Ok(([c, h, w].map(|size| size as usize), values.into_owned()))
        }
        _ => bail!(BadArgument, "not a Caffe mean image: it has shape {shape:?} and {} values", values.len()),
    }
}

/// The weights of each layer that has some, by its name. `None` when `bytes` are no `.caffemodel`.
fn decode(bytes: &[u8]) -> Option<HashMap<String, Vec<Weight>>> {
    let Snapshot { layers, layer } = Snapshot::decode(bytes).ok()?;
    let saved = layers.into_iter().map(|old| (old.name, old.blobs));
    let saved: Vec<_> = saved.chain(layer.into_iter().map(|layer| (layer.name, layer.blobs))).collect();
    let is_net = saved.iter().any(|(name, _)| name.is_some());
    let learned = saved.into_iter().filter(|(_, blobs)| !blobs.is_empty());
    let name = |name: Option<Bytes>| String::from_utf8_lossy(&name.unwrap_or_default()).into_owned();
    is_net.then(|| learned.map(|(layer, blobs)| (name(layer), blobs)).collect())
}

pub fn is_snapshot(bytes: &[u8]) -> bool {
    decode(bytes).is_some_and(|saved| !saved.is_empty())
}

pub struct Weights<'a> {
    /// `None` without the `weights` option.
    saved: Option<HashMap<String, Vec<Weight>>>,
    /// For each name that layers share a weight under, the layer and position that hold its values.
    shared: HashMap<&'a str, (&'a Layer, usize)>,
}

impl<'a> Weights<'a> {
    pub fn new(net: &'a Net, file: Option<Bytes>) -> Result<Self> {
        let saved = file.map(|file| match decode(&file) {
            Some(saved) => Ok(saved),
            // The file of a net without weights holds only the net's name.
            None if Snapshot::decode(&file[..]).is_ok() && file.starts_with(b"\n") => Ok(HashMap::new()),
            None => Err(refuse(&file)),
        });
        let mut weights = Self { saved: saved.transpose()?, shared: HashMap::new() };
        for layer in &net.layer {
            for (position, param) in layer.param.iter().enumerate().take(weights.own(layer).len()) {
                weights.shared.insert(param.name(), (layer, position));
            }
        }
        weights.shared.remove("");
        Ok(weights)
    }

    fn own<'s>(&'s self, layer: &'s Layer) -> &'s [Weight] {
        self.saved.as_ref().and_then(|saved| saved.get(layer.name())).unwrap_or(&layer.blobs)
    }

    /// Fails if the layer has weights beyond the `count` that it uses.
    pub fn expect_at_most(&self, layer: &Layer, count: usize) -> Result<()> {
        match self.own(layer).len() {
            saved if saved > count => {
                bail!(BadModel, "it takes {count} weight blobs, but {saved} were saved")
            }
            _ => Ok(()),
        }
    }

    /// The values of one of the layer's weights, which must have the shape `dims`.
    pub fn get(&'a self, layer: &'a Layer, position: usize, dims: &[i64]) -> Result<Cow<'a, [f32]>> {
        let param = layer.param.get(position);
        let shared = param.and_then(|param| self.shared.get(param.name()));
        let (owner, at) = shared.copied().unwrap_or((layer, position));
        let weight = self.own(owner).get(at).ok_or_else(|| match (&self.saved, self.own(layer).len()) {
            (None, 0) => {
                error!(BadModel, "it needs weights; give the .caffemodel with the option \"weights\"")
                    .with_option("weights")
            }
            (Some(saved), 0) => {
                let mut names: Vec<&str> = saved.keys().map(String::as_str).collect();
                names.sort_unstable();
                error!(
                    BadModel,
                    "the weights file has no layer of this name; {}",
                    suggest(layer.name(), names)
                )
            }
            (_, count) => error!(BadModel, "it needs weight {position}, but only {count} blobs were saved"),
        })?;
        // Old files pad every shape to four axes.
        let trimmed = |dims: &[i64]| dims.iter().copied().skip_while(|&size| size == 1).collect::<Vec<_>>();
        let (found, values) = (weight.dims(), weight.values());
        let is_permissive = param.map(Param::share_mode) == Some(ShareMode::Permissive);
        if trimmed(&found) != trimmed(dims) && !is_permissive {
            bail!(BadModel, "weight {position} has shape {found:?}, but the net needs {dims:?}");
        }
        if element_count(dims).ok() != Some(values.len()) {
            bail!(BadModel, "weight {position} has {} values, but the net needs {dims:?}", values.len());
        }
        Ok(values)
    }
}

fn refuse(file: &[u8]) -> crate::Error {
    let verdict = match file {
        [0x89, b'H', b'D', b'F', ..] => "is an HDF5 file; save the weights in Caffe's binary format".into(),
        _ if super::text::is_net(file) => {
            "seems to be a .prototxt, which goes in the place of the model".into()
        }
        _ => sniff::describe(file).unwrap_or("is cut off, damaged or of another format".into()),
    };
    error!(BadModel, "the file is no .caffemodel: it {verdict}").in_option("weights")
}
