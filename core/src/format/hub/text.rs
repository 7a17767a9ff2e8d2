//! What a text model's folder says about tokenizing and pooling.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::{CONFIG, MODULES};
use crate::error::{Result, bail, error};
use crate::format::{FormatInfo, StoredStage, sniff};
use crate::options::Pooling;

pub(super) const TOKENIZER: &str = "tokenizer.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
/// The files of a tokenizer that was saved only in its slow form.
const VOCABULARIES: [&str; 5] =
    ["vocab.txt", "vocab.json", "spiece.model", "sentencepiece.bpe.model", "tokenizer.model"];
/// Transformers writes 1e30 as the length limit of a tokenizer that has none.
const NO_LIMIT: f64 = 1e9;
/// These models number their positions from 2, so they take two tokens fewer than they have positions.
const OFFSET_POSITIONS: [&str; 6] =
    ["camembert", "data2vec-text", "longformer", "mpnet", "roberta", "xlm-roberta"];

/// The settings of the text stage. Packages store them under these names, and a release refuses one that it lacks.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TextSettings {
    /// The most tokens of a row. It overrides the limit in `tokenizer.json`.
    pub max_length: Option<usize>,
    /// How many tokens the model has positions for.
    pub max_positions: Option<usize>,
    pub truncates_left: bool,
    pub lowercases: bool,
    pub pad_id: Option<u32>,
    pub is_classifier: bool,
    /// Each gives a vector, and they are joined in this order. Empty if the folder does not say.
    pub pooling: Vec<Pooling>,
    /// Whether the prompt's tokens are left out of the pooling.
    pub skips_prompt: bool,
    pub normalizes: bool,
    /// How many of an embedding's first values are kept.
    pub dimensions: Option<usize>,
    /// The modules of sentence-transformers that Ferrule lacks, which the graph must therefore hold.
    pub other_modules: Vec<String>,
    pub prompts: BTreeMap<String, String>,
    pub default_prompt_name: Option<String>,
}

impl TextSettings {
    /// The key in [`FormatInfo::stages`].
    pub const STAGE: &str = "text";

    /// The settings and the contents of `tokenizer.json`, if the model has them.
    pub fn of(format: &FormatInfo) -> Result<Option<(Self, Bytes)>> {
        let Some(stage) = format.stages.get(Self::STAGE) else { return Ok(None) };
        let settings = Self::deserialize(&stage.settings)
            .map_err(|cause| error!(BadModel, "the settings of the text stage: {cause}"))?;
        let tokenizer =
            stage.files.get(TOKENIZER).ok_or_else(|| error!(BadModel, "{TOKENIZER} is missing"))?;
        Ok(Some((settings, tokenizer.clone())))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct ModelConfig {
    model_type: String,
    architectures: Option<Vec<String>>,
    #[serde(alias = "n_positions")]
    max_position_embeddings: Option<i64>,
    pad_token_id: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct TokenizerConfig {
    model_max_length: Option<f64>,
    truncation_side: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct TransformerModuleConfig {
    max_seq_length: Option<usize>,
    do_lower_case: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct SentenceConfig {
    prompts: BTreeMap<String, Option<String>>,
    default_prompt_name: Option<String>,
    truncate_dim: Option<usize>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with type and path")]
struct Module {
    #[serde(rename = "type")]
    class: String,
    path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct PoolingConfig {
    pooling_mode: Option<PoolingModes>,
    include_prompt: Option<bool>,
    // Older versions of sentence-transformers write a flag for each mode.
    pooling_mode_cls_token: bool,
    pooling_mode_max_tokens: bool,
    pooling_mode_mean_tokens: bool,
    pooling_mode_mean_sqrt_len_tokens: bool,
    pooling_mode_weightedmean_tokens: bool,
    pooling_mode_lasttoken: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "pooling_mode must be a mode that Ferrule knows, or a list of them")]
enum PoolingModes {
    One(Pooling),
    Several(Vec<Pooling>),
}

/// The text stage of a folder, or `None` if it has no tokenizer.
pub(super) fn read(folder: &Folder<'_>) -> Result<Option<StoredStage>> {
    let Some(tokenizer) = folder.read(TOKENIZER)? else {
        return match VOCABULARIES.iter().find(|name| folder.has(name)) {
            // A folder for images may hold a tokenizer that its ONNX file does not use.
            Some(name) if !folder.has("preprocessor_config.json") => bail!(
                BadModel,
                "the folder has {name} but no {TOKENIZER}; write that with \
                 `AutoTokenizer.from_pretrained(folder).save_pretrained(folder)`, or open the ONNX file itself"
            ),
            _ => Ok(None),
        };
    };
    if let Some(verdict) = sniff::describe(&tokenizer) {
        bail!(BadModel, "{TOKENIZER}: it {verdict}");
    }
    let mut settings = read_settings(folder)?;
    read_modules(folder, &mut settings)?;
    let settings = serde_json::to_value(settings).map_err(|cause| error!(Internal, "{cause}"))?;
    Ok(Some(StoredStage { settings, files: [(TOKENIZER.into(), tokenizer)].into() }))
}

fn read_settings(folder: &Folder<'_>) -> Result<TextSettings> {
    let model: ModelConfig = folder.json(CONFIG)?.unwrap_or_default();
    let tokenizer: TokenizerConfig = folder.json(TOKENIZER_CONFIG)?.unwrap_or_default();
    let transformer: TransformerModuleConfig = folder.json("sentence_bert_config.json")?.unwrap_or_default();
    let sentence: SentenceConfig = folder.json("config_sentence_transformers.json")?.unwrap_or_default();

    let offset = if OFFSET_POSITIONS.contains(&model.model_type.as_str()) { 2 } else { 0 };
    let max_positions =
        model.max_position_embeddings.filter(|&count| count > offset).map(|count| (count - offset) as usize);
    let tokenizer_limit = tokenizer.model_max_length.filter(|limit| (1.0..NO_LIMIT).contains(limit));
    let tokenizer_limit =
        tokenizer_limit.map(|limit| (limit as usize).min(max_positions.unwrap_or(usize::MAX)));
    Ok(TextSettings {
        max_length: transformer.max_seq_length.or(tokenizer_limit),
        max_positions,
        truncates_left: tokenizer.truncation_side.as_deref() == Some("left"),
        lowercases: transformer.do_lower_case,
        pad_id: model.pad_token_id.and_then(|id| id.try_into().ok()),
        is_classifier: model
            .architectures
            .iter()
            .flatten()
            .any(|name| name.ends_with("ForSequenceClassification")),
        dimensions: sentence.truncate_dim.filter(|&count| count > 0),
        prompts: sentence.prompts.into_iter().map(|(name, text)| (name, text.unwrap_or_default())).collect(),
        default_prompt_name: sentence.default_prompt_name,
        ..TextSettings::default()
    })
}

/// Reads the steps that sentence-transformers runs after the transformer.
fn read_modules(folder: &Folder<'_>, settings: &mut TextSettings) -> Result<()> {
    let Some(modules) = folder.json::<Vec<Module>>(MODULES)? else {
        return read_pooling(folder, "1_Pooling", settings);
    };
    for Module { class, path } in modules {
        let name = class.strip_prefix("sentence_transformers.").and_then(|name| name.rsplit('.').next());
        match name {
            Some("Transformer" | "Dropout") => {}
            Some("Pooling") if !settings.normalizes => read_pooling(folder, &path, settings)?,
            Some("Normalize") => settings.normalizes = true,
            _ => settings.other_modules.push(class),
        }
    }
    Ok(())
}

fn read_pooling(folder: &Folder<'_>, path: &str, settings: &mut TextSettings) -> Result<()> {
    if path.is_empty() || !Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
        bail!(BadModel, "{MODULES}: the path \"{path}\" is not a folder inside the model's");
    }
    let config: PoolingConfig = folder.json(&format!("{path}/{CONFIG}"))?.unwrap_or_default();
    let flags = [
        (config.pooling_mode_cls_token, Pooling::Cls),
        (config.pooling_mode_max_tokens, Pooling::Max),
        (config.pooling_mode_mean_tokens, Pooling::Mean),
        (config.pooling_mode_mean_sqrt_len_tokens, Pooling::MeanSqrtLen),
        (config.pooling_mode_weightedmean_tokens, Pooling::WeightedMean),
        (config.pooling_mode_lasttoken, Pooling::LastToken),
    ];
    settings.pooling = match config.pooling_mode {
        Some(PoolingModes::One(mode)) => vec![mode],
        Some(PoolingModes::Several(modes)) => modes,
        None => flags.into_iter().filter_map(|(is_on, mode)| is_on.then_some(mode)).collect(),
    };
    settings.skips_prompt = config.include_prompt == Some(false);
    Ok(())
}
