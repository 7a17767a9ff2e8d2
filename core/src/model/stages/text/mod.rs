//! The stage that takes strings: it tokenizes them, runs them in groups of similar length, and gives an embedding
//! or logits for each.
//!
//! A row's result never depends on its neighbours. Rows share a run only if the graph is known to keep them apart,
//! and are padded only if a trial has shown that the model ignores padding.

mod gathered;
mod groups;
mod inputs;
mod output;
mod tokenizer;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use gathered::Gathered;
use groups::GroupLimits;
use inputs::TokenInputs;
use output::Output;
use tokenizer::Tokenizer;
use tokenizers::pipeline::Encoding;

use super::Stage;
use crate::engine::{Control, Description, Engine, Feed, Results};
use crate::error::{Result, bail, error, suggest};
use crate::format::{FormatInfo, TextSettings};
use crate::options::{Prompt, SessionConfig};
use crate::{Blob, DType, Dim, RowIndependence, Spec, Strings, Type};

/// The inputs that callers see, by their ports.
const INPUTS: [&str; 2] = ["text", "text_pair"];
/// The most padding that the trial adds to its row.
const TRIAL_PADDING: usize = 16;
/// The difference that rounding can explain in the trial, as a fraction of the result's largest value.
const TRIAL_TOLERANCE: f32 = 2e-5;

pub(super) struct Text {
    tokenizer: Tokenizer,
    inputs: TokenInputs,
    output: Output,
    limits: GroupLimits,
    prompts: BTreeMap<String, String>,
    /// For runs that choose none.
    prompt: Prompt,
    skips_prompt: bool,
    /// What is known of padding. They are atomics rather than a lock, so that a forked child can use them.
    padding_is_ignored: AtomicBool,
    padding_matters: AtomicBool,
}

impl Text {
    /// `None` unless the model has a tokenizer and takes tokens. Otherwise `format` is updated to describe the stage.
    pub fn new(
        engine: &Description,
        format: &mut FormatInfo,
        config: &SessionConfig,
    ) -> Result<Option<Self>> {
        let options = &config.text;
        let files = TextSettings::of(format)?;
        let inputs = if files.is_some() { TokenInputs::of(engine)? } else { None };
        let Some(((settings, tokenizer), inputs)) = files.zip(inputs) else {
            let Some(key) = options.first_in_use() else { return Ok(None) };
            let error = error!(
                BadArgument,
                "it is for the folder of a text model, with tokenizer.json and an input \"input_ids\""
            );
            return Err(error.in_option(key));
        };
        if !config.expose.is_empty() {
            let error = error!(Unsupported, "a text model offers no inner blobs; open its ONNX file itself");
            return Err(error.in_option("expose"));
        }
        let rows_may_share = format.rows == RowIndependence::Independent || config.assume_independent_rows;
        let most_rows = if rows_may_share { inputs.fixed_rows.unwrap_or(usize::MAX) } else { 1 };
        let default_prompt =
            settings.default_prompt_name.as_ref().and_then(|name| settings.prompts.get(name));
        let stage = Self {
            output: Output::choose(engine, &settings, options)?,
            tokenizer: Tokenizer::new(&tokenizer, &settings, options.max_length, inputs.fixed_length)?,
            limits: GroupLimits::new(engine, most_rows),
            prompt: options
                .prompt
                .clone()
                .unwrap_or(Prompt::Text(default_prompt.cloned().unwrap_or_default())),
            prompts: settings.prompts,
            skips_prompt: settings.skips_prompt,
            // With a fixed length, a row gets the same padding whatever its neighbours are.
            padding_is_ignored: inputs.fixed_length.is_some().into(),
            padding_matters: (inputs.fixed_length.is_none() && !inputs.has_mask()).into(),
            inputs,
        };
        stage.prompt_text(&stage.prompt)?;
        describe(format);
        Ok(Some(stage))
    }

    fn prompt_text<'a>(&'a self, prompt: &'a Prompt) -> Result<&'a str> {
        match prompt {
            Prompt::Text(text) => Ok(text),
            Prompt::Named(name) => self.prompts.get(name).map(String::as_str).ok_or_else(|| {
                let hint = suggest(name, self.prompts.keys().map(String::as_str));
                error!(NotFound, "the model has no prompt \"{name}\"; {hint}").in_option("prompt_name")
            }),
        }
    }

    fn tokenize(&self, inputs: &[Feed], prompt: &str, control: Control<'_>) -> Result<Vec<Encoding>> {
        let column =
            |port| inputs.iter().find(|feed| feed.port == port).map(|feed| feed.blob.strings()).transpose();
        let (Some(texts), pairs) = (column(0)?, column(1)?) else {
            return Err(error!(SpecMismatch, "it is missing").in_input(INPUTS[0]));
        };
        if let Some(pairs) = pairs.as_ref().filter(|pairs| pairs.len() != texts.len()) {
            let error = error!(SpecMismatch, "it has {} rows, but \"text\" has {}", pairs.len(), texts.len());
            return Err(error.in_input(INPUTS[1]));
        }
        let encode = |row: usize| {
            check(control)?;
            let text = prompt.to_owned() + text_at(&texts, row, INPUTS[0])?;
            let pair = pairs.as_ref().map(|pairs| text_at(pairs, row, INPUTS[1])).transpose()?;
            self.tokenizer.encode(text, pair.map(String::from)).map_err(|error| error.at_index("row", row))
        };
        (0..texts.len()).map(encode).collect()
    }
}

/// Replaces what `format` says of the graph with what holds for the stage, and frees the tokenizer's file.
fn describe(format: &mut FormatInfo) {
    format.rows = RowIndependence::Independent;
    format.optional_inputs_have_rows = true;
    format.output_shapes.clear();
    format.inner_names.clear();
    format.stages.remove(TextSettings::STAGE);
}

fn text_at<'a>(column: &'a Strings, row: usize, name: &str) -> Result<&'a str> {
    str::from_utf8(column.get(row).unwrap_or_default())
        .map_err(|cause| error!(BadArgument, "it is not UTF-8: {cause}").in_input(name).at_index("row", row))
}

fn check(control: Control<'_>) -> Result<()> {
    control.interrupt.map_or(Ok(()), |interrupt| interrupt.check())
}

/// One call of the stage.
struct Run<'a> {
    stage: &'a Text,
    inner: &'a dyn Engine,
    control: Control<'a>,
    /// How many of each row's first tokens the pooling leaves out.
    skipped_tokens: usize,
}

impl Run<'_> {
    /// The vectors of `rows`, which run together, padded to `length`, and the graph's decisions for them.
    fn group(&self, rows: &[&Encoding], length: usize) -> Result<(Vec<Vec<f32>>, Results)> {
        check(self.control)?;
        let Text { inputs, output, tokenizer, .. } = self.stage;
        let mut results = Results::new();
        let decisions = output.decisions.iter().map(|(port, _)| *port);
        let ports: Vec<usize> = [output.port].into_iter().chain(decisions).collect();
        self.inner.run(&inputs.feeds(rows, length, tokenizer.pad_id)?, &ports, self.control, &mut results)?;
        let spans: Vec<_> = rows.iter().map(|row| self.skipped_tokens.min(row.len())..row.len()).collect();
        Ok((output.vectors(results.remove(0), &spans)?, results))
    }

    /// Whether `rows`, sorted from the longest down, may be padded. The first call that has rows of different
    /// lengths finds out, by running its shortest row with and without padding.
    fn may_pad(&self, rows: &[&Encoding]) -> Result<bool> {
        let Text { padding_is_ignored, padding_matters, limits, .. } = self.stage;
        let is_known = padding_is_ignored.load(Ordering::Relaxed) || padding_matters.load(Ordering::Relaxed);
        let shortest = rows.iter().rfind(|row| row.len() > self.skipped_tokens && row.len() < rows[0].len());
        if let Some(&row) = shortest.filter(|_| !is_known && limits.rows > 1) {
            let alone = self.group(&[row], row.len())?.0.concat();
            let padded = self.group(&[row], rows[0].len().min(row.len() + TRIAL_PADDING))?.0.concat();
            let tolerance = TRIAL_TOLERANCE * alone.iter().fold(0.0, |most, value| value.abs().max(most));
            let agree = alone.len() == padded.len()
                && alone.iter().zip(&padded).all(|(a, b)| (a - b).abs() <= tolerance);
            (if agree { padding_is_ignored } else { padding_matters }).store(true, Ordering::Relaxed);
        }
        Ok(padding_is_ignored.load(Ordering::Relaxed) && !padding_matters.load(Ordering::Relaxed))
    }

    /// A matrix with the vector of each row, in the caller's order, and then the decisions in that order.
    fn all(&self, encodings: &[Encoding]) -> Result<Vec<Blob>> {
        let mut order: Vec<usize> = (0..encodings.len()).collect();
        // The longest go first, so that the later groups can reuse their memory.
        order.sort_by_key(|&row| Reverse(encodings[row].len()));
        let rows: Vec<&Encoding> = order.iter().map(|&row| &encodings[row]).collect();
        let mut limits = self.stage.limits;
        if self.stage.inputs.fixed_length.is_some() {
            limits.padding = usize::MAX;
        } else if !self.may_pad(&rows)? {
            limits.padding = 0;
        }

        let matrix_of = |width: usize| Blob::zeros(DType::Float32, &[rows.len() as i64, width as i64]);
        let mut matrix = matrix_of(self.stage.output.width.unwrap_or(0))?;
        let mut decisions: Vec<_> =
            self.stage.output.decisions.iter().map(|(_, spec)| Gathered::new(spec)).collect();
        let mut start = 0;
        while start < rows.len() {
            let end = start + limits.first_group(rows[start..].iter().map(|row| row.len()));
            let (vectors, decided) = self.group(&rows[start..end], rows[start].len())?;
            for (gathered, blob) in decisions.iter_mut().zip(&decided) {
                gathered.add(blob, &order[start..end])?;
            }
            let width = vectors[0].len();
            if matrix.shape()[1] != width as i64 {
                if start > 0 {
                    bail!(
                        Engine,
                        "the model gave {} values for one text, and {width} for another",
                        matrix.shape()[1]
                    );
                }
                matrix = matrix_of(width)?;
            }
            let mut values = matrix.elements_mut::<f32>()?;
            for (vector, &row) in vectors.iter().zip(&order[start..]) {
                values[row * width..][..width].copy_from_slice(vector);
            }
            start = end;
        }
        [Ok(matrix)].into_iter().chain(decisions.into_iter().map(Gathered::join)).collect()
    }
}

impl Stage for Text {
    fn rewrite(&self, description: &mut Description) {
        let batch = || Dim::Symbol("batch".into());
        let input = |name| Spec::new(name, Type::Tensor(DType::String, Some(vec![batch()])));
        description.inputs = INPUTS.map(input).into();
        description.inputs[1].optional = true;
        let width = self.output.width.map_or(Dim::Any, |width| Dim::Size(width as i64));
        description.outputs =
            vec![Spec::new(self.output.name, Type::Tensor(DType::Float32, Some(vec![batch(), width])))];
        description.outputs.extend(self.output.decisions.iter().map(|(_, spec)| {
            let mut spec = spec.clone();
            if let Type::Tensor(_, Some(dims)) = &mut spec.ty {
                dims[0] = batch();
            }
            spec
        }));
    }

    fn run(
        &self,
        inner: &dyn Engine,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<()> {
        let chosen = control.settings.and_then(|settings| settings.config.prompt.as_ref());
        let prompt = self.prompt_text(chosen.unwrap_or(&self.prompt))?;
        let skipped_tokens =
            if self.skips_prompt && !prompt.is_empty() { self.tokenizer.prompt_length(prompt)? } else { 0 };
        let encodings = self.tokenize(inputs, prompt, control)?;
        let all = Run { stage: self, inner, control, skipped_tokens }.all(&encodings)?;
        results.extend(outputs.iter().map(|&port| all[port].clone()));
        Ok(())
    }
}
