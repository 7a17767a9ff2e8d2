//! Made-up inputs for a decoder with a key-value cache, whose sizes must agree with each other.

use ferrule_core::{Blob, DType, Dim, Result, Spec, Type};

use super::{Sizes, given_shape};
use crate::inputs::Named;

/// The input by which a merged Hugging Face export chooses between its first step and the later ones.
const CACHE_SWITCH: &str = "use_cache_branch";
const MASK: &str = "attention_mask";

/// An input that holds earlier steps, and that an output gives back longer.
struct Cache<'a> {
    input: &'a Spec,
    /// The axis that grows.
    axis: usize,
    /// The position of the output, and its dim on that axis.
    output: usize,
    grown: &'a Dim,
}

pub struct Decoder<'a> {
    caches: Vec<Cache<'a>>,
    /// The input whose axis 1 counts the tokens of this step.
    tokens: &'a Spec,
}

fn dims(spec: &Spec) -> &[Dim] {
    spec.ty.dims().unwrap_or_default()
}

fn is_past_length(dim: &Dim) -> bool {
    matches!(dim, Dim::Symbol(symbol) if symbol.contains("past"))
}

fn is_named_as_cache(spec: &Spec) -> bool {
    let name = spec.name.to_lowercase();
    name.contains("past") || name.contains("cache") || dims(spec).iter().any(is_past_length)
}

impl<'a> Cache<'a> {
    /// Looks for an output that could be `input` after a step. `steady_dims` are known not to grow.
    fn find(input: &'a Spec, outputs: &'a [Spec], steady_dims: &[&Dim]) -> Option<Self> {
        let candidates = outputs.iter().enumerate();
        let mut candidates =
            candidates.filter(|(_, output)| input.accepts(output) && dims(output).len() == dims(input).len());
        candidates.find_map(|(position, output)| {
            let grows = |&axis: &usize| match &dims(input)[axis] {
                // Where the export has no telling symbols, the names have to do.
                Dim::Any => is_named_as_cache(input),
                dim => is_past_length(dim) || input.grows_into(output, axis, steady_dims),
            };
            let axis = (1..dims(input).len()).rfind(grows)?;
            Some(Self { input, axis, output: position, grown: &dims(output)[axis] })
        })
    }

    fn length_dim(&self) -> &'a Dim {
        &dims(self.input)[self.axis]
    }

    fn length(&self, sizes: &Sizes<'_>, given: &Named) -> i64 {
        let given = given_shape(given, self.input).get(self.axis).copied();
        given.or(sizes.exact(self.length_dim())).or(sizes.default).unwrap_or(0)
    }
}

impl<'a> Decoder<'a> {
    /// `None` unless the model seems to have a cache, and also an input for the new tokens.
    pub fn recognize(inputs: &'a [Spec], outputs: &'a [Spec]) -> Option<Self> {
        // A symbol that an output repeats does not grow, and nor does one of an input that no output could feed.
        let unfed = inputs.iter().filter(|input| !outputs.iter().any(|output| input.accepts(output)));
        let steady_dims: Vec<&Dim> = outputs.iter().chain(unfed).flat_map(dims).collect();
        let candidates = inputs.iter().filter(|input| !input.name.ends_with("mask"));
        let mut caches: Vec<_> =
            candidates.clone().filter_map(|input| Cache::find(input, outputs, &steady_dims)).collect();
        if caches.iter().any(|cache| is_named_as_cache(cache.input)) {
            caches.retain(|cache| is_named_as_cache(cache.input));
        }
        let is_cache = |spec: &Spec| caches.iter().any(|cache| cache.input.name == spec.name);
        let others = candidates.filter(|input| !is_cache(input) && !input.optional);
        // An encoder's states are not this step's tokens.
        let tokens = others.min_by_key(|input| (dims(input).len() < 2, input.name.starts_with("encoder")))?;
        (!caches.is_empty()).then_some(Self { caches, tokens })
    }

    /// Whether a run gave back a cache with something in it, as a decoder's step does.
    pub fn filled_a_cache(&self, results: &[Blob]) -> bool {
        self.caches.iter().any(|cache| results[cache.output].count() > 0)
    }

    /// A value for one input. Unless the user chose otherwise, the caches are empty, as in the first step.
    pub fn make_input(&self, spec: &Spec, sizes: &Sizes<'_>, given: &Named) -> Result<Blob> {
        let past = self.caches[0].length(sizes, given);
        let Type::Tensor(dtype, Some(own_dims)) = &spec.ty else {
            return spec.ty.sample(&|dim| sizes.get(dim));
        };
        let mut shape: Vec<i64> = own_dims.iter().map(|dim| sizes.get(dim)).collect();
        if spec.name == CACHE_SWITCH && *dtype == DType::Bool && past == 0 {
            return Blob::zeros(DType::Bool, &shape);
        }
        if let Some(cache) = self.caches.iter().find(|cache| cache.input.name == spec.name) {
            shape[cache.axis] = cache.length(sizes, given);
        } else {
            let given_tokens = given_shape(given, self.tokens).get(1).copied();
            let tokens = given_tokens.or(dims(self.tokens).get(1).map(|dim| sizes.get(dim))).unwrap_or(1);
            for (axis, dim) in own_dims.iter().enumerate().skip(1) {
                if sizes.exact(dim).is_none() && self.spans_all_tokens(spec, axis) {
                    shape[axis] = past.saturating_add(tokens);
                }
            }
        }
        Type::Tensor(*dtype, Some(shape.into_iter().map(Dim::Size).collect())).sample(&|_| 1)
    }

    /// Whether an axis covers the cached tokens and the new ones together, as that of an attention mask does.
    fn spans_all_tokens(&self, spec: &Spec, axis: usize) -> bool {
        let dim = &dims(spec)[axis];
        let is_symbol = matches!(dim, Dim::Symbol(_));
        if is_symbol && dims(self.tokens).contains(dim) {
            return false;
        }
        let is_mask_length = spec.name == MASK && axis == dims(spec).len() - 1;
        is_mask_length || is_symbol && self.caches.iter().any(|cache| cache.grown == dim)
    }
}
