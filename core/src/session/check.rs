//! Replaying the test cases that a package carries.

use super::{Request, Session};
use crate::error::{Result, bail};
use crate::spec::compare::difference;

impl Session {
    /// Replays the test cases of the session's package, and gives how many passed: 0 if it has none.
    pub fn check(&self) -> Result<usize> {
        let info = self.0.info.load_full();
        for case in &info.format.tests {
            let mut request = Request::new();
            case.inputs.iter().for_each(|(name, blob)| _ = request.input(name.as_str(), blob.clone()));
            request.outputs(case.outputs.iter().map(|(name, _)| name.as_str()));
            let results = self
                .execute(&request)
                .map_err(|error| error.context(format_args!("test case \"{}\"", case.name)))?;
            for ((name, expected), found) in case.outputs.iter().zip(&results) {
                if let Some(difference) = difference(expected, found, case.tolerance)? {
                    bail!(BadModel, "test case \"{}\": output \"{name}\": {difference}", case.name);
                }
            }
        }
        Ok(info.format.tests.len())
    }
}
