//! Choosing the graph's output, and making one vector of it for each row.

use std::ops::Range;

use crate::engine::Description;
use crate::error::{Result, bail, error};
use crate::format::TextSettings;
use crate::options::{Pooling, TextOptions};
use crate::{Blob, DType, Dim, Spec, Type};

const EMBEDDING: &str = "embedding";
const LOGITS: &str = "logits";
/// What exporters call the vectors of tokens, and the embeddings of a graph that does its own pooling.
const TOKEN_OUTPUTS: [&str; 2] = ["last_hidden_state", "token_embeddings"];
const POOLED_OUTPUTS: [&str; 2] = ["sentence_embedding", "text_embeds"];
/// What the graph of a classifier may make of its logits. Callers get these too.
const DECISIONS: [&str; 2] = ["probabilities", "label"];

pub(super) struct Output {
    /// The name that callers see.
    pub name: &'static str,
    pub port: usize,
    /// How many values a row has, if the graph says.
    pub width: Option<usize>,
    /// The ports and specs of the graph's [`DECISIONS`].
    pub decisions: Vec<(usize, Spec)>,
    /// Empty if the graph gives one vector for each row.
    pooling: Vec<Pooling>,
    normalizes: bool,
    dimensions: usize,
}

impl Output {
    pub fn choose(engine: &Description, settings: &TextSettings, options: &TextOptions) -> Result<Self> {
        let (name, port, pooling) = choose_port(&engine.outputs, settings, options)?;
        if name == LOGITS && options.normalize == Some(true) {
            return Err(error!(BadArgument, "the model gives logits, not embeddings").in_option("normalize"));
        }
        let dimensions = settings.dimensions.filter(|_| name == EMBEDDING).unwrap_or(usize::MAX);
        let width = match engine.outputs[port].ty.dims() {
            Some([_]) => Some(1),
            Some([.., Dim::Size(size)]) => Some((*size as usize).saturating_mul(pooling.len().max(1))),
            _ => None,
        };
        let normalizes = name == EMBEDDING && options.normalize.unwrap_or(settings.normalizes);
        let is_decision = |spec: &Spec| {
            let has_rows = matches!(&spec.ty, Type::Tensor(_, Some(dims)) if !dims.is_empty());
            name == LOGITS && has_rows && DECISIONS.contains(&spec.name.as_str())
        };
        let outputs = engine.outputs.iter().cloned().enumerate();
        Ok(Self {
            name,
            port,
            decisions: outputs.filter(|(at, spec)| *at != port && is_decision(spec)).collect(),
            width: width.map(|width| width.min(dimensions)),
            pooling,
            normalizes,
            dimensions,
        })
    }

    /// The vector of each row of a group, from the graph's `result`. `spans` are the tokens to pool in each row.
    pub fn vectors(&self, result: Blob, spans: &[Range<usize>]) -> Result<Vec<Vec<f32>>> {
        let longest = spans.iter().map(|span| span.end).max().unwrap_or(0);
        let (length, width) = match (result.shape(), self.pooling.is_empty()) {
            (&[rows], true) if rows as usize >= spans.len() => (1, 1),
            (&[rows, width @ (1..)], true) if rows as usize >= spans.len() => (1, width as usize),
            (&[rows, length @ (1..), width @ (1..)], false)
                if rows as usize >= spans.len() && length as usize >= longest =>
            {
                (length as usize, width as usize)
            }
            _ => bail!(Engine, "the model gave {result} for {} texts of up to {longest} tokens", spans.len()),
        };
        let result =
            if result.dtype() == Some(DType::Float32) { result } else { result.cast(DType::Float32)? };
        let vector = |(row, span): (&[f32], &Range<usize>)| {
            let mut vector: Vec<f32> = match &self.pooling[..] {
                [] => row.to_vec(),
                modes => modes.iter().flat_map(|&mode| pool(mode, row, width, span.clone())).collect(),
            };
            if self.normalizes {
                let norm =
                    vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt().max(1e-12);
                vector.iter_mut().for_each(|value| *value /= norm as f32);
            }
            vector.truncate(self.dimensions);
            vector
        };
        let vectors = result.elements::<f32>()?.chunks(length * width).zip(spans).map(vector).collect();
        Ok(vectors)
    }
}

/// The output's public name, its port, and how it is pooled.
fn choose_port(
    outputs: &[Spec],
    settings: &TextSettings,
    options: &TextOptions,
) -> Result<(&'static str, usize, Vec<Pooling>)> {
    let rank = |spec: &Spec| spec.ty.dims().map(<[Dim]>::len);
    let named = |names: &[&str]| outputs.iter().position(|spec| names.contains(&spec.name.as_str()));
    let tokens = named(&TOKEN_OUTPUTS)
        .or_else(|| outputs.iter().position(|spec| rank(spec) == Some(3) && spec.name != LOGITS));
    let is_per_row = |port: &usize| rank(&outputs[*port]).is_none_or(|rank| rank <= 2);
    let only =
        (outputs.len() == 1 && tokens.is_none()).then_some(0).filter(|&port| outputs[port].name != LOGITS);
    let logits = named(&[LOGITS]).or(only.filter(|_| settings.is_classifier)).filter(is_per_row);
    let pooled = named(&POOLED_OUTPUTS).or(only).filter(is_per_row);

    let pooling = options.pooling.map_or_else(|| settings.pooling.clone(), |mode| vec![mode]);
    let other_module = settings.other_modules.first();
    if let Some(port) = tokens.filter(|_| !pooling.is_empty() && other_module.is_none()) {
        return Ok((EMBEDDING, port, pooling));
    }
    let listed =
        outputs.iter().map(|spec| format!("{} {}", spec.name, spec.ty)).collect::<Vec<_>>().join(", ");
    match (logits, pooled, other_module) {
        (_, None, Some(module)) => bail!(
            Unsupported,
            "modules.json has the module {module}, which neither Ferrule nor the graph has; export the whole \
             model, with `optimum-cli export onnx --library-name sentence_transformers`"
        ),
        _ if options.pooling.is_some() => {
            let error = error!(BadArgument, "this model does its own pooling, or has no vectors to pool; it gives {listed}");
            Err(error.in_option("pooling"))
        }
        (Some(port), ..) => Ok((LOGITS, port, Vec::new())),
        (_, Some(port), _) => Ok((EMBEDDING, port, Vec::new())),
        _ if tokens.is_some() => Err(error!(
            BadArgument,
            "the model gives a vector for each token, and its folder does not say how to pool them; set \"pooling\" \
             to what its model card says, such as mean or cls, and \"normalize\" too"
        )
        .with_option("pooling")),
        _ => bail!(
            Unsupported,
            "the model gives neither an embedding nor logits for each text, but {listed}; open its ONNX file itself \
             to pass tensors"
        ),
    }
}

/// Pools the tokens in `span` of one row, in which each token has `width` values. No tokens give zeros.
fn pool(mode: Pooling, row: &[f32], width: usize, span: Range<usize>) -> Vec<f32> {
    let token = |at: usize| &row[at * width..][..width];
    let weighted_sum = |weight: &dyn Fn(usize) -> f32, divisor: f32| {
        let mut sum = vec![0.0; width];
        for at in span.clone() {
            let weight = weight(at);
            sum.iter_mut().zip(token(at)).for_each(|(sum, value)| *sum += weight * value);
        }
        sum.into_iter().map(|sum| sum / divisor).collect()
    };
    match mode {
        _ if span.is_empty() => vec![0.0; width],
        Pooling::Cls => token(span.start).to_vec(),
        Pooling::LastToken => token(span.end - 1).to_vec(),
        Pooling::Max => span.map(token).fold(vec![f32::NEG_INFINITY; width], |mut most, values| {
            most.iter_mut().zip(values).for_each(|(most, &value)| *most = most.max(value));
            most
        }),
        Pooling::Mean => weighted_sum(&|_| 1.0, span.len() as f32),
        Pooling::MeanSqrtLen => weighted_sum(&|_| 1.0, (span.len() as f32).sqrt()),
        Pooling::WeightedMean => {
            weighted_sum(&|at| (at + 1) as f32, span.clone().map(|at| at + 1).sum::<usize>() as f32)
        }
    }
}
