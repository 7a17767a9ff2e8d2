//! XGBoost's model files, which hold the same document as JSON or as UBJSON.

mod categories;
mod objective;
mod tree;
mod ubjson;

use categories::Categories;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tree::Tree;

use super::{Booster, Forest, chosen_names, from_json};
use crate::DType;
use crate::error::{Result, bail, error};
use crate::format::sniff::contains;

/// The small number that keeps XGBoost's probabilities from 0 and 1, and its expectiles apart.
pub const EPSILON: f32 = 1e-6;

type Version = [u32; 3];

#[derive(Deserialize)]
struct File {
    learner: Option<Learner>,
    /// The version that wrote the file, whose results it is to give.
    version: Option<Version>,
    /// Only in the snapshot that a pickle holds.
    #[serde(rename = "Config")]
    config: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Learner {
    feature_names: Option<Vec<String>>,
    gradient_booster: GradientBooster,
    learner_model_param: Parameters,
    objective: Objective,
}

#[derive(Deserialize)]
struct Parameters {
    base_score: String,
    num_feature: String,
    num_class: Option<String>,
    num_target: Option<String>,
}

#[derive(Deserialize)]
struct Objective {
    name: String,
}

#[derive(Deserialize)]
struct GradientBooster {
    name: String,
    model: Option<Model>,
    /// Up to version 3.2, DART wraps a booster that has the model.
    gbtree: Option<Box<GradientBooster>>,
    /// DART's weight for each tree, up to version 3.3.
    weight_drop: Option<Vec<f32>>,
}

#[derive(Deserialize)]
struct Model {
    trees: Option<Vec<Tree>>,
    /// The output of each tree.
    #[serde(default)]
    tree_info: Vec<usize>,
    /// DART's weight for each tree, since version 3.4.
    weight_drop: Option<Vec<f32>>,
    cats: Option<Encoder>,
}

#[derive(Deserialize)]
struct Encoder {
    enc: Vec<Categories>,
}

pub fn claims(head: &[u8]) -> bool {
    // In UBJSON a key follows its length.
    is_ubjson(head) && contains(head, b"\x07learner")
        || head.trim_ascii_start().starts_with(b"{") && contains(head, b"\"learner\"")
}

fn is_ubjson(bytes: &[u8]) -> bool {
    matches!(bytes, [b'{', b'L' | b'l' | b'I' | b'i' | b'U' | b'#', ..])
}

pub fn read(bytes: &[u8]) -> Result<Booster> {
    let file: File = if is_ubjson(bytes) { ubjson::from_slice(bytes) } else { from_json(bytes) }
        .map_err(|cause| error!(BadModel, "the XGBoost model is cut off or damaged: {cause}"))?;
    let learner = match file.learner {
        Some(learner) => learner,
        None if file.config.is_some() => return Err(not_a_model("a memory snapshot")),
        None => bail!(BadModel, "it is no XGBoost model, because \"learner\" is not at its top level"),
    };
    // A document without a version was put together by a program, most likely from a recent model.
    let version = file.version.unwrap_or([u32::MAX; 3]);
    let (booster, parameters) = (learner.gradient_booster, learner.learner_model_param);
    if !matches!(&booster.name[..], "gbtree" | "dart") {
        bail!(
            Unsupported,
            "XGBoost's booster \"{:.60}\" is not supported, only gbtree and dart",
            booster.name
        );
    }
    let model = booster.model.or_else(|| booster.gbtree?.model);
    let Some(Model { trees: Some(trees), tree_info, weight_drop, cats }) = model else {
        return Err(not_a_model("a configuration without trees"));
    };
    let link = objective::link(&learner.objective.name, version)?;

    let features = count("num_feature", Some(&parameters.num_feature))?;
    let classes = count("num_class", parameters.num_class.as_deref())?;
    let outputs = classes.max(count("num_target", parameters.num_target.as_deref())?).max(1);
    let mut forest = Forest::new(features, outputs)?;
    let weights = booster.weight_drop.or(weight_drop).unwrap_or_else(|| vec![1.0; trees.len()]);
    for (name, length) in [("tree_info", tree_info.len()), ("weight_drop", weights.len())] {
        if length != trees.len() {
            bail!(BadModel, "it has {} trees, but {name} has {length} items", trees.len());
        }
    }
    for (at, tree) in trees.into_iter().enumerate() {
        let added = tree.add_to(&mut forest, tree_info[at], weights[at]);
        added.map_err(|error| error.context(format_args!("tree {at}")))?;
    }
    let mut warnings = Vec::new();
    Ok(Booster {
        library: "XGBoost",
        dtype: DType::Float32,
        forest,
        base_margins: objective::base_margins(&parameters.base_score, outputs, link, version)?,
        averaged_trees: None,
        objective: learner.objective.name,
        link,
        feature_names: chosen_names(learner.feature_names.unwrap_or_default(), "f", features)?,
        categories: categories(
            &cats.map_or_else(Vec::new, |cats| cats.enc),
            features,
            version,
            &mut warnings,
        )?,
        warnings,
    })
}

fn not_a_model(kind: &str) -> crate::Error {
    error!(BadModel, "it is {kind} from XGBoost; write the model with `save_model(\"model.ubj\")`")
}

/// XGBoost writes its parameters as text. One that an older version lacks counts as 0.
fn count(name: &str, text: Option<&str>) -> Result<usize> {
    let text = text.unwrap_or("0");
    text.parse().map_err(|_| error!(BadModel, "{name} is \"{text:.40}\", which is no count"))
}

fn categories(
    stored: &[Categories],
    features: usize,
    version: Version,
    warnings: &mut Vec<String>,
) -> Result<Vec<Option<Vec<Value>>>> {
    if !stored.is_empty() && stored.len() != features {
        bail!(BadModel, "it has {features} features, but categories for {}", stored.len());
    }
    let list = |(feature, stored): (usize, &Categories)| {
        if stored.is_unreliable(version) {
            warnings.push(format!(
                "XGBoost before 3.4 garbles categories that are not ASCII, so those of feature {feature} are \
                 left out; give that feature as codes"
            ));
            return Ok(None);
        }
        stored.list().map_err(|error| error.context(format_args!("feature {feature}")))
    };
    stored.iter().enumerate().map(list).collect()
}
