//! XGBoost and LightGBM models, translated to ONNX graphs.
//!
//! Each library's folder reads its files into a [`Booster`], and `graph.rs` writes that as ONNX.

mod forest;
mod graph;
mod lightgbm;
mod xgboost;

use forest::Forest;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::onnx::{self, Document};
use super::{FormatInfo, OnnxCode};
use crate::DType;
use crate::error::{Result, bail};
use crate::files::ModelReader;
use crate::options::SessionConfig;

/// A model of either library.
struct Booster {
    library: &'static str,
    /// The precision in which the library compares and adds: float32 or float64.
    dtype: DType,
    forest: Forest,
    /// What the margin of each output has beyond the sum of its trees. Empty for none.
    base_margins: Vec<f64>,
    /// In a random forest, the number of trees for each output, by which the margin is divided before the link.
    averaged_trees: Option<usize>,
    objective: String,
    link: Link,
    /// Empty if the library made them up.
    feature_names: Vec<String>,
    /// For each feature, its categories in the order of their codes, if the file has them. Empty for none.
    categories: Vec<Option<Vec<Value>>>,
    /// What the user should know of the file, though it loads.
    warnings: Vec<String>,
}

/// How an objective turns margins into a prediction, and for a classifier into a label.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    Identity,
    Exp,
    Softplus,
    /// The square with the margin's sign, for a model that was fitted to square roots.
    SignedSquare,
    /// A probability that stands for no class.
    Sigmoid,
    /// Quantiles, put in order so that they do not cross.
    Sorted,
    /// Expectiles: each margin after the first gives the gap to the output before it.
    Gaps,
    /// A probability for each output, and a label of 0 or 1. The number scales the margin.
    Binary(f64),
    /// A label of 0 or 1, with the margin as the prediction.
    BinaryMargin,
    /// A label of 0 or 1, which is the prediction too.
    Hinge,
    /// A probability for each class.
    Softmax,
    /// A probability for each class against the rest. The number scales the margin.
    OneVersusRest(f64),
    /// The class with the largest margin, which is the prediction too.
    BestClass,
}

/// Whether a file that starts with `head` is meant as a model of either library, even if it is damaged.
pub(super) fn claims(head: &[u8]) -> bool {
    let head = without_bom(&head[..head.len().min(4096)]);
    xgboost::claims(head) || lightgbm::claims(head)
}

/// Translates a file that [`claims`] accepts.
pub(super) fn load(
    bytes: &[u8],
    config: &SessionConfig,
    reader: &ModelReader,
) -> Result<(OnnxCode, FormatInfo)> {
    if config.weights.is_some() {
        bail!(
            BadArgument,
            "option \"weights\" is for Caffe nets, but this is an XGBoost or LightGBM model; leave it out, or \
             at a reload make it empty"
        );
    }
    let bytes = without_bom(bytes);
    let mut booster = if lightgbm::claims(bytes) { lightgbm::read(bytes)? } else { xgboost::read(bytes)? };
    booster.warnings.drain(..).for_each(|warning| crate::log::warn(config.log_threshold, warning));
    let document = Document::encode(&graph::build(booster)?)?;
    onnx::load(document, None, config, reader)
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Parses JSON that may hold `NaN` and `Infinity`, as both libraries write it.
fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let mut parser = jiter::serde::JiterDeserializer::new(bytes).with_allow_inf_nan();
    let parsed = T::deserialize(&mut parser).and_then(|value| parser.finish().map(|()| value));
    parsed.map_err(|cause| cause.description(bytes))
}

/// `names`, unless they are those that a library makes up: `prefix` and the feature's position.
fn chosen_names(names: Vec<String>, prefix: &str, features: usize) -> Result<Vec<String>> {
    if !names.is_empty() && names.len() != features {
        bail!(BadModel, "it has {features} features, but {} feature names", names.len());
    }
    let are_made_up = names.iter().enumerate().all(|(at, name)| *name == format!("{prefix}{at}"));
    Ok(if are_made_up { Vec::new() } else { names })
}
