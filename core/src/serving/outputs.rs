//! The outputs of a run.

use std::ops::Deref;

use crate::Blob;
use crate::engine::Results;

/// The outputs of a run, in the order in which they were asked for. It derefs to a slice.
#[derive(Clone, Debug)]
pub struct Outputs(pub(crate) Results);

impl Outputs {
    /// The generation of the model that made them: 1 at open, and one more after each reload.
    pub fn generation(&self) -> u64 {
        self.first().map_or(0, Blob::generation)
    }
}

impl Deref for Outputs {
    type Target = [Blob];

    #[inline]
    fn deref(&self) -> &[Blob] {
        &self.0
    }
}

impl IntoIterator for Outputs {
    type Item = Blob;
    type IntoIter = <Results as IntoIterator>::IntoIter;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Outputs {
    type Item = &'a Blob;
    type IntoIter = std::slice::Iter<'a, Blob>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
