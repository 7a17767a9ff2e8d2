//! The true shape of an output, which may not be the one that its exporter declared.

use crate::Dim;

/// What a graph, or a trial run, shows of one output's shape.
pub(crate) struct OutputShape {
    pub dims: Vec<InferredDim>,
    /// What the file declares, if `dims` contradict it.
    pub wrong_declaration: Option<Vec<Dim>>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum InferredDim {
    Unknown,
    Size(i64),
    /// The size of an axis of an input, by the engine's name for it.
    OfInput {
        name: String,
        axis: usize,
    },
    /// It is not the same in every run.
    Varies,
}

impl OutputShape {
    /// `declared` with the true dims in it, or `None` if nothing contradicts it. Only a rank or a fixed size
    /// can be contradicted. `input_dims` gives the dims of an input.
    pub fn correct(
        &self,
        declared: &[Dim],
        input_dims: impl Fn(&str) -> Option<Vec<Dim>>,
    ) -> Option<Vec<Dim>> {
        let resolve = |dim: &InferredDim| match dim {
            InferredDim::Unknown => None,
            InferredDim::Size(size) => Some(Dim::Size(*size)),
            InferredDim::OfInput { name, axis } => {
                Some(input_dims(name).and_then(|dims| dims.get(*axis).cloned()).unwrap_or(Dim::Any))
            }
            InferredDim::Varies => Some(Dim::Any),
        };
        let actual = self.dims.iter().map(resolve);
        if declared.len() != self.dims.len() {
            return Some(actual.map(|dim| dim.unwrap_or(Dim::Any)).collect());
        }
        let choose = |(declared, actual): (&Dim, Option<Dim>)| match (declared, actual) {
            (Dim::Size(_), Some(actual)) => actual,
            _ => declared.clone(),
        };
        Some(declared.iter().zip(actual).map(choose).collect::<Vec<_>>()).filter(|dims| dims != declared)
    }
}
