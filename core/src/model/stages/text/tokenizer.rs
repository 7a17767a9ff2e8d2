//! Turning texts into token ids, with the `tokenizers` crate.

use std::fmt::Display;

use serde_json::{Value, json};
use tokenizers::pipeline::{EncodeOptions, Encoding, Inputs, Override, PipelineTokenizer};
use tokenizers::utils::truncation::{TruncationDirection, TruncationParams};

use crate::error::{Result, bail, error};
use crate::format::TextSettings;
use crate::sys;

pub(super) struct Tokenizer {
    pipeline: PipelineTokenizer,
    options: EncodeOptions,
    pub pad_id: u32,
}

impl Tokenizer {
    /// `max_length` is the caller's limit, and `fixed_length` the only length that the graph takes.
    pub fn new(
        json: &[u8],
        settings: &TextSettings,
        max_length: Option<usize>,
        fixed_length: Option<usize>,
    ) -> Result<Self> {
        let pipeline = parse(json, settings.lowercases)?;
        let own_limit = pipeline.get_truncation().map(|truncation| truncation.max_length);
        let limit = max_length.or(settings.max_length).or(own_limit).or(settings.max_positions);
        let limit = limit.into_iter().chain(fixed_length).min();
        let special_tokens = pipeline.get_post_processor().pair.n_special();
        if let Some(limit) = limit.filter(|&limit| limit < special_tokens.max(1)) {
            let advice = "set \"max_length\" higher";
            bail!(
                BadArgument,
                "a limit of {limit} tokens leaves no room for text beside the special tokens; {advice}"
            );
        }
        let direction =
            if settings.truncates_left { TruncationDirection::Left } else { TruncationDirection::Right };
        let truncation = limit.map_or(Override::Off, |max_length| {
            Override::With(TruncationParams { max_length, direction, ..TruncationParams::default() })
        });
        Ok(Self {
            pad_id: settings.pad_id.or(pipeline.get_padding().map(|padding| padding.pad_id)).unwrap_or(0),
            options: EncodeOptions { padding: Override::Off, truncation, ..EncodeOptions::default() },
            pipeline,
        })
    }

    /// The tokens of one row, with the special ones, cut to the length limit.
    pub fn encode(&self, text: String, pair: Option<String>) -> Result<Encoding> {
        // The tokenizer locks its pool of buffers, and a forked child must not inherit that lock.
        let _no_fork = sys::postpone_forks();
        let row = match pair {
            Some(pair) => Inputs::from((text, pair)),
            None => Inputs::from(text),
        };
        let encodings = self.pipeline.encode(row, &self.options).wait();
        let mut encodings =
            encodings.map_err(|cause| error!(BadArgument, "the tokenizer failed: {cause}"))?;
        encodings.pop().ok_or_else(|| error!(Internal, "the tokenizer gave no result"))
    }

    /// How many of a row's first tokens are `prompt`, or the special tokens before it.
    pub fn prompt_length(&self, prompt: &str) -> Result<usize> {
        let closing_tokens = self.pipeline.get_post_processor().single.suffix.len();
        Ok(self.encode(prompt.into(), None)?.len().saturating_sub(closing_tokens))
    }
}

fn parse(json: &[u8], lowercases: bool) -> Result<PipelineTokenizer> {
    let unusable = |cause: &dyn Display| error!(BadModel, "tokenizer.json: {cause}");
    let json = json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json);
    let mut document: Value = serde_json::from_slice(json).map_err(|cause| unusable(&cause))?;
    if lowercases && let Some(fields) = document.as_object_mut() {
        let own = fields.remove("normalizer").filter(|normalizer| !normalizer.is_null());
        let steps: Vec<Value> = [json!({"type": "Lowercase"})].into_iter().chain(own).collect();
        fields.insert("normalizer".into(), json!({"type": "Sequence", "normalizers": steps}));
    }
    tokenizers::canonicalize_value(&mut document).map_err(|cause| unusable(&cause))?;
    let canonical = document.to_string();
    drop(document);
    // The crate fills global tables at their first use.
    let _no_fork = sys::postpone_forks();
    tokenizers::from_json(&canonical).map_err(|cause| unusable(&cause))
}
