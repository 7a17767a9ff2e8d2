//! Reads a `.caffemodel`, and finds each layer's weights in it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;
use prost::Message;

use super::fillers::{self, Start};
use super::hdf5;
use super::proto::weight::RawType;
use super::proto::{Layer, Net, Param, ShareMode, Snapshot, Weight};
use crate::error::{Error, Result, bail, error, suggest};
use crate::format::sniff;
use crate::{Blob, DType, element_count};

impl Weight {
    fn dims(&self) -> Vec<i64> {
        let legacy = [self.num, self.channels, self.height, self.width];
        match &self.shape {
            _ if legacy.iter().any(Option::is_some) => legacy.map(|size| size.unwrap_or(0).into()).to_vec(),
            shape => shape.iter().flat_map(|shape| &shape.dim).copied().collect(),
        }
    }

    fn values(&self) -> Cow<'_, [f32]> {
        fn decode<const N: usize>(raw: &[u8], value: fn([u8; N]) -> f32) -> Cow<'static, [f32]> {
            raw.as_chunks().0.iter().map(|&bytes| value(bytes)).collect()
        }
        match (&self.double_data[..], self.raw_data(), self.raw_data_type()) {
            (doubles @ [_, ..], ..) => doubles.iter().map(|&value| value as f32).collect(),
            (_, [], _) | (.., RawType::Int | RawType::Uint) => Cow::Borrowed(&self.data),
            (_, raw, RawType::Float16) => decode(raw, |bytes| half::f16::from_le_bytes(bytes).to_f32()),
            (_, raw, RawType::Float) => decode(raw, f32::from_le_bytes),
            (_, raw, RawType::Double) => decode(raw, |bytes| f64::from_le_bytes(bytes) as f32),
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

/// The name of a weight in the graph, which the `initializer` options take.
pub fn initializer_name(layer: &Layer, position: usize) -> String {
    format!("{}/weight{position}", layer.name())
}

pub struct Weights<'a> {
    /// `None` without the `weights` option.
    saved: Option<HashMap<String, Vec<Weight>>>,
    /// For each name that layers share a weight under, the layer and position that hold its values.
    shared: HashMap<&'a str, (&'a Layer, usize)>,
    /// The `initializer` options.
    supplied: &'a BTreeMap<String, Blob>,
    /// The layers that have neither weights nor a filler, and so got their type's default.
    defaulted: RefCell<BTreeSet<String>>,
}

impl<'a> Weights<'a> {
    pub fn new(net: &'a Net, file: Option<Bytes>, supplied: &'a BTreeMap<String, Blob>) -> Result<Self> {
        let saved = file.map(|file| match decode(&file) {
            _ if hdf5::is_hdf5(&file) => hdf5::read(file).map_err(|error| error.in_option("weights")),
            Some(saved) => Ok(saved),
            // The file of a net without weights holds only the net's name.
            None if Snapshot::decode(&file[..]).is_ok() && file.starts_with(b"\n") => Ok(HashMap::new()),
            None => Err(refuse(&file)),
        });
        let mut weights = Self {
            saved: saved.transpose()?,
            shared: HashMap::new(),
            supplied,
            defaulted: RefCell::default(),
        };
        for layer in &net.layer {
            for (position, param) in layer.param.iter().enumerate() {
                if weights.own(layer).get(position).is_some_and(|weight| *weight != Weight::default()) {
                    weights.shared.insert(param.name(), (layer, position));
                }
            }
        }
        weights.shared.remove("");
        Ok(weights)
    }

    fn own<'s>(&'s self, layer: &'s Layer) -> &'s [Weight] {
        self.saved.as_ref().and_then(|saved| saved.get(layer.name())).unwrap_or(&layer.blobs)
    }

    pub fn supplied(&self, layer: &Layer, position: usize) -> Option<&'a Blob> {
        self.supplied.get(&initializer_name(layer, position))
    }

    /// A warning for each layer that got default weights.
    pub fn warnings(&self) -> Vec<String> {
        let warning =
            |name| format!("layer \"{name}\" is not in the weights file, so it keeps Caffe's initial values");
        self.defaulted.borrow().iter().map(warning).collect()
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
        if let Some(blob) = self.supplied(layer, position) {
            let key = format!("initializer.{}", initializer_name(layer, position));
            return supplied_values(blob, dims).map(Cow::Owned).map_err(|error| error.in_option(&key));
        }
        let param = layer.param.get(position);
        let shared = param.and_then(|param| self.shared.get(param.name()));
        let (owner, at) = shared.copied().unwrap_or((layer, position));
        let Some(weight) = self.own(owner).get(at) else {
            return self.fill(layer, position, dims).map(Cow::Owned);
        };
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

    /// The values of a weight that was not saved, from the layer's filler.
    fn fill(&self, layer: &Layer, position: usize, dims: &[i64]) -> Result<Vec<f32>> {
        if let count @ 1.. = self.own(layer).len() {
            bail!(BadModel, "it needs weight {position}, but only {count} blobs were saved");
        }
        let fault = match (fillers::start(layer, position, dims), &self.saved) {
            (Start::Filled(filler), _) => return fillers::values(&filler, dims),
            (Start::Default(filler), Some(_)) => {
                self.defaulted.borrow_mut().insert(layer.name().into());
                return fillers::values(&filler, dims);
            }
            (Start::Random(kind), _) => format!("its filler \"{kind}\" is random"),
            _ => "it has no filler".into(),
        };
        let Some(saved) = &self.saved else {
            let error =
                error!(BadModel, "it needs weights; give the .caffemodel with the option \"weights\"");
            return Err(error.with_option("weights"));
        };
        let mut names: Vec<&str> = saved.keys().map(String::as_str).collect();
        names.sort_unstable();
        bail!(
            BadModel,
            "the weights file has no layer of this name, and {fault}. The option \"initializer.{}\" can give the \
             weight, as float32{dims:?}. Among the saved layers, {}",
            initializer_name(layer, position),
            suggest(layer.name(), names)
        )
    }
}

/// The values of an `initializer` option, whose shape may differ from `dims` in axes of size 1.
fn supplied_values(blob: &Blob, dims: &[i64]) -> Result<Vec<f32>> {
    let squeezed = |dims: &[i64]| dims.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>();
    if !blob.is_plain() || blob.dtype() != Some(DType::Float32) || squeezed(blob.shape()) != squeezed(dims) {
        bail!(SpecMismatch, "got {blob}; expected numbers of float32{dims:?}");
    }
    Ok(blob.bytes()?.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes)).collect())
}

fn refuse(file: &[u8]) -> Error {
    let verdict = if super::text::is_net(file) {
        "seems to be a .prototxt, which goes in the place of the model".into()
    } else {
        sniff::describe(file).unwrap_or("is cut off, damaged or of another format".into())
    };
    error!(BadModel, "the file is no .caffemodel: it {verdict}").in_option("weights")
}
