//! Requests: what to run, and within which limits.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use crate::error::{Result, bail};
use crate::model::{CheckedRun, Model, Positions};
use crate::serving::Limits;
use crate::{Blob, Key, RunOptions, Table};

/// The inputs of a run, the outputs that it asks for, its options and its timeout.
#[derive(Clone, Default)]
pub struct Request<'a> {
    pub(super) inputs: SmallVec<[(Key<'a>, Blob); 3]>,
    pub(super) outputs: Option<SmallVec<[Key<'a>; 3]>>,
    pub(super) limits: Limits,
    table: Option<Table>,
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

    /// Takes the inputs from the columns of a table, apart from those that [`Self::input`] adds.
    pub fn table(&mut self, table: &Table) -> &mut Self {
        self.table = Some(table.clone());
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

    /// Replaces the table, if there is one, with the inputs that `model` makes of it for `run`.
    #[inline]
    pub(super) fn convert_table(&mut self, model: &Arc<Model>, run: &mut CheckedRun) -> Result<()> {
        let Some(table) = self.table.take() else { return Ok(()) };
        let (info, start) = (&model.info, self.limits.timeout.map(|_| Instant::now()));
        let given: Result<Positions> =
            self.inputs.iter().map(|(key, _)| key.position_in(&info.inputs, 0)).collect();
        let tensors = info.columns.convert(&table, &given?)?;
        self.inputs.extend(tensors.into_iter().map(|(position, blob)| (Key::Position(position), blob)));
        run.pinned = info.columns.has_features().then(|| model.clone());
        if let Some((timeout, start)) = self.limits.timeout.as_mut().zip(start) {
            let Some(left) = timeout.checked_sub(start.elapsed()) else {
                bail!(Deadline, "the timeout passed while the table was converted");
            };
            *timeout = left;
        }
        Ok(())
    }

    /// Checks the request into `run`, and gives the limits that are left for it.
    pub(super) fn check(&self, model: &Arc<Model>, run: &mut CheckedRun) -> Result<Cow<'_, Limits>> {
        if self.table.is_none() {
            model.check(self.inputs.iter().cloned(), self.outputs.as_deref(), run)?;
            return Ok(Cow::Borrowed(&self.limits));
        }
        let mut request = self.clone();
        request.convert_table(model, run)?;
        model.check(request.inputs.into_iter(), request.outputs.as_deref(), run)?;
        Ok(Cow::Owned(request.limits))
    }

    /// For bound calls and streams, which work on the caller's own tensors.
    pub(super) fn refuse_table(&self) -> Result<()> {
        if self.table.is_some() {
            bail!(Unsupported, "a bound call or a stream takes tensors, not a table");
        }
        Ok(())
    }
}
