//! What a session makes of a table, for callers that want to know before a run.

use super::Session;
use crate::error::Result;
use crate::{Blob, ColumnMatch, Table};

impl Session {
    /// The names of the columns that the model looks for: its feature names, or else its required inputs.
    pub fn column_names(&self) -> Vec<String> {
        self.0.info.load().columns.names()
    }

    /// The columns of `table` that a run would use, in the order of each input's features. It needs no rows,
    /// except to tell that a column of cells holds lists.
    pub fn match_columns(&self, table: &Table) -> Result<Vec<ColumnMatch>> {
        self.0.info.load().columns.describe_matches(table)
    }

    /// The tensors that a run would make of `table`, by the names of their inputs.
    pub fn convert_table(&self, table: &Table) -> Result<Vec<(String, Blob)>> {
        let info = self.0.info.load_full();
        let tensors = info.columns.convert(table, &[])?.into_iter();
        Ok(tensors.map(|(position, blob)| (info.inputs.list[position].name.clone(), blob)).collect())
    }
}
