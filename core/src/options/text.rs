//! The options of text models, parsed. The option table says what each field means.

use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

use super::Options;

/// How the vectors of a text's tokens become one. Options and files use the names of sentence-transformers.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Pooling {
    Cls,
    Max,
    Mean,
    #[serde(rename = "mean_sqrt_len_tokens")]
    MeanSqrtLen,
    WeightedMean,
    LastToken,
}

/// The options `prompt` and `prompt_name`, which both sessions and runs have.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Prompt {
    Text(String),
    Named(String),
}

impl Prompt {
    pub fn parse(options: &Options) -> Option<Self> {
        options.text("prompt").map(Self::Text).or_else(|| options.text("prompt_name").map(Self::Named))
    }
}

/// Each `None` leaves the choice to the model's files.
#[derive(Clone, Default)]
pub(crate) struct TextOptions {
    pub pooling: Option<Pooling>,
    pub normalize: Option<bool>,
    pub max_length: Option<usize>,
    pub prompt: Option<Prompt>,
}

impl TextOptions {
    pub fn parse(options: &Options) -> Self {
        let pooling = |name: String| Pooling::deserialize(StrDeserializer::<Error>::new(&name)).ok();
        let empty_prompt = || options.is_set("prompt").then(|| Prompt::Text(String::new()));
        Self {
            pooling: options.text("pooling").and_then(pooling),
            normalize: options.is_set("normalize").then(|| options.flag("normalize")),
            max_length: options.nonzero("max_length"),
            prompt: Prompt::parse(options).or_else(empty_prompt),
        }
    }

    /// The key of one of these options that asks for something, if any does.
    pub fn first_in_use(&self) -> Option<&'static str> {
        let keys = [
            ("pooling", self.pooling.is_some()),
            ("normalize", self.normalize == Some(true)),
            ("max_length", self.max_length.is_some()),
            ("prompt", matches!(&self.prompt, Some(Prompt::Text(text)) if !text.is_empty())),
            ("prompt_name", matches!(self.prompt, Some(Prompt::Named(_)))),
        ];
        keys.into_iter().find_map(|(key, is_in_use)| is_in_use.then_some(key))
    }
}
