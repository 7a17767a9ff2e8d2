//! The stage that builds a classifier's maps from its scores, in place of ONNX's ZipMap operator.
//!
//! ONNX Runtime's API copies each map three times to hand it over, which takes several times as long as the
//! model. So the engine gives the scores as one tensor even without `dense_maps`, and the maps are made here.

use std::sync::Arc;

use super::Stage;
use crate::engine::{Control, Description, Engine, Feed, Results};
use crate::error::{Result, bail};
use crate::format::FormatInfo;
use crate::{Blob, DType, Labels, Type};

/// A builder for each output port that holds scores.
pub(super) struct ClassMaps(Vec<(usize, MapBuilder)>);

impl ClassMaps {
    /// `None` unless the format has taken ZipMap nodes out of the graph.
    pub fn new(engine: &Description, format: &FormatInfo) -> Option<Self> {
        let outputs = engine.outputs.iter().enumerate();
        let builders =
            outputs.filter_map(|(port, spec)| Some((port, MapBuilder::new(format.labels.get(&spec.name)?))));
        format.defers_maps.then(|| Self(builders.collect()))
    }
}

impl Stage for ClassMaps {
    fn rewrite(&self, description: &mut Description) {
        self.0.iter().for_each(|(port, builder)| description.outputs[*port].ty = builder.ty());
    }

    fn run(
        &self,
        inner: &dyn Engine,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<()> {
        inner.run(inputs, outputs, control, results)?;
        for (port, builder) in &self.0 {
            if let Some(at) = outputs.iter().position(|asked| asked == port) {
                results[at] = builder.build(&results[at])?;
            }
        }
        Ok(())
    }

    fn leaves_alone(&self, _: &[(usize, Blob)], outputs: &[(usize, Blob)]) -> bool {
        outputs.iter().all(|(asked, _)| self.0.iter().all(|(port, _)| port != asked))
    }
}

struct MapBuilder {
    /// Sorted, as the keys of the runtime's maps are.
    keys: Arc<Labels>,
    /// The column of the scores for each key.
    columns: Vec<usize>,
}

impl MapBuilder {
    fn new(labels: &Labels) -> Self {
        fn sort<T: Ord + Clone>(labels: &[T]) -> (Vec<T>, Vec<usize>) {
            let sorted: std::collections::BTreeMap<T, usize> = labels.iter().cloned().zip(0..).collect();
            sorted.into_iter().unzip()
        }
        match labels {
            Labels::Integers(labels) => {
                let (keys, columns) = sort(labels);
                Self { keys: Labels::Integers(keys).into(), columns }
            }
            Labels::Strings(labels) => {
                let (keys, columns) = sort(labels);
                Self { keys: Labels::Strings(keys).into(), columns }
            }
        }
    }

    /// The type of what [`Self::build`] makes.
    fn ty(&self) -> Type {
        let key = if matches!(*self.keys, Labels::Integers(_)) { DType::Int64 } else { DType::String };
        Type::Sequence(Type::Map(key, Type::Tensor(DType::Float32, None).into()).into())
    }

    /// A map for each row of `float32[rows, classes]`.
    fn build(&self, scores: &Blob) -> Result<Blob> {
        let Some(&classes) =
            scores.shape().get(1).filter(|&&classes| self.columns.iter().all(|&at| at < classes as usize))
        else {
            bail!(Engine, "a classifier's scores are {scores}, which does not fit its labels");
        };
        if self.columns.is_empty() {
            bail!(Engine, "a classifier has no labels");
        }
        let is_sorted = self.columns.iter().copied().eq(0..classes as usize);
        if is_sorted && scores.shape().len() == 2 && scores.dtype() == Some(DType::Float32) {
            return Ok(Blob::class_maps(self.keys.clone(), scores.clone()));
        }
        let elements = scores.elements::<f32>()?;
        let rows = elements.chunks(classes as usize);
        let shape = [rows.len() as i64, self.columns.len() as i64];
        let sorted = rows.flat_map(|row| self.columns.iter().map(|&column| row[column])).collect();
        Ok(Blob::class_maps(self.keys.clone(), Blob::from_vec(&shape, sorted)?))
    }
}
