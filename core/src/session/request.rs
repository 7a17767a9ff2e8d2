//! Requests: what to run, and within which limits.

use std::time::Duration;

use smallvec::SmallVec;

use crate::serving::Limits;

use crate::{Blob, Key, RunOptions};

/// The inputs of a run, the outputs that it asks for, its options and its timeout.
#[derive(Clone, Default)]
pub struct Request<'a> {
    pub(super) inputs: SmallVec<[(Key<'a>, Blob); 3]>,
    pub(super) outputs: Option<SmallVec<[Key<'a>; 3]>>,
    pub(super) limits: Limits,
}

impl<'a> Request<'a> {
    /// A request with no inputs yet, for all outputs.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input.
    #[inline]
    pub fn input(&mut self, key: impl Into<Key<'a>>, blob: Blob) -> &mut Self {
        self.inputs.push((key.into(), blob));
        self
    }

    /// Asks for these outputs, after any that were asked for before, instead of for all.
    #[inline]
    pub fn outputs<K: Into<Key<'a>>>(&mut self, keys: impl IntoIterator<Item = K>) -> &mut Self {
        self.outputs.get_or_insert_default().extend(keys.into_iter().map(Into::into));
        self
    }

    /// Uses these run options.
    pub fn options(&mut self, options: &RunOptions) -> &mut Self {
        self.limits.options = Some(options.clone());
        self
    }

    /// Stops the run with the deadline status after this long, time in a queue included.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.limits.timeout = Some(timeout);
        self
    }

    /// How many outputs were asked for; `None` for all.
    #[doc(hidden)]
    #[inline]
    pub fn output_count(&self) -> Option<usize> {
        self.outputs.as_ref().map(SmallVec::len)
    }
}
