//! Collecting an output of the graph from the groups in which the texts ran.

use std::collections::BTreeMap;

use crate::blob::rows;
use crate::error::{Result, bail};
use crate::{Blob, DType, Dim, Spec};

pub(super) struct Gathered<'a> {
    spec: &'a Spec,
    /// By their positions in the caller's batch.
    rows: BTreeMap<usize, Blob>,
}

impl<'a> Gathered<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        Self { spec, rows: BTreeMap::new() }
    }

    /// Takes the first rows of `blob` as those at `positions`. A graph with a fixed batch size gives more.
    pub fn add(&mut self, blob: &Blob, positions: &[usize]) -> Result<()> {
        if rows::count(blob).is_none_or(|count| count < positions.len()) {
            bail!(Engine, "the model gave {blob} as \"{}\" for {} texts", self.spec.name, positions.len());
        }
        for (row, &position) in positions.iter().enumerate() {
            self.rows.insert(position, rows::slice(blob, row..row + 1)?);
        }
        Ok(())
    }

    pub fn join(self) -> Result<Blob> {
        if !self.rows.is_empty() {
            return rows::join(&self.rows.values().collect::<Vec<_>>());
        }
        let size = |dim: &Dim| if let Dim::Size(size) = dim { *size } else { 0 };
        let row_shape = self.spec.ty.dims().unwrap_or_default().iter().skip(1).map(size);
        let shape: Vec<i64> = [0].into_iter().chain(row_shape).collect();
        Blob::zeros(self.spec.ty.dtype().unwrap_or(DType::Float32), &shape)
    }
}
