//! Replaying the test cases that a package carries.

use super::{Request, Session};
use crate::error::{Result, bail};
use crate::format::TestCase;
use crate::spec::compare::difference;
use crate::{Cell, Outputs, Table};

impl Session {
    /// Replays the test cases of the session's package, and gives how many passed: 0 if it has none. It also
    /// fails if the package's image transform does not fit its model.
    pub fn check(&self) -> Result<usize> {
        let info = self.0.info.load_full();
        if let Some(fault) = info.format.image_fault.as_ref().filter(|_| info.is_declared) {
            return Err(fault.clone());
        }
        for case in &info.format.tests {
            for ((name, expected), found) in case.outputs.iter().zip(&self.replay(case)?) {
                if let Some(difference) = difference(expected, found, case.tolerance)? {
                    bail!(BadModel, "test case \"{}\": output \"{name}\": {difference}", case.name);
                }
            }
        }
        Ok(info.format.tests.len())
    }

    /// Runs a test case for the outputs that it expects or, if it has none, for all.
    pub(crate) fn replay(&self, case: &TestCase) -> Result<Outputs> {
        let mut request = Request::new();
        case.inputs.iter().for_each(|(name, blob)| _ = request.input(name.as_str(), blob.clone()));
        if !case.row.is_empty() {
            let mut table = Table::new(1);
            case.row
                .iter()
                .try_for_each(|(column, text)| table.push_cells(column, [Cell::Text(text.as_bytes())]))?;
            request.table(&table);
        }
        if !case.outputs.is_empty() {
            request.outputs(case.outputs.iter().map(|(name, _)| name.as_str()));
        }
        self.execute(&request).map_err(|error| error.context(format_args!("test case \"{}\"", case.name)))
    }
}
