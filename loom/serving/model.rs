//! A stand-in for a model, which doubles each row. Two special values make it fail or block.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Blob;
use crate::engine::{Control, Feed, Results};
use crate::error::{Result, bail};
use crate::options::QueueOptions;
use crate::sync::{Condvar, Mutex, wait_until};

/// A run with this row fails.
pub const FAILING: i32 = -1;
/// A run with this row goes on until it is stopped, or until [`Model::unblock`].
pub const BLOCKING: i32 = 100;

pub type Feeds = Vec<Feed>;
pub type Positions = Vec<usize>;

pub struct CheckedRun {
    pub feeds: Feeds,
    pub outputs: Positions,
    pub pinned: Option<std::sync::Arc<Model>>,
}

#[derive(Default)]
pub struct Model {
    pub info: ModelInfo,
    /// The most rows that one run has had. It is not `loom`'s atomic, because it plays no part in any race.
    pub largest_run: AtomicUsize,
    is_unblocked: Mutex<bool>,
    changed: Condvar,
}

impl Model {
    pub fn run(&self, feeds: &mut Feeds, _outputs: &Positions, control: Control<'_>) -> Result<Results> {
        let rows = &feeds[0].blob.values;
        let is_stopped = || control.interrupt.is_some_and(|interrupt| interrupt.reason().is_some());
        let work = || {
            self.largest_run.fetch_max(rows.len(), Relaxed);
            let may_end = |&is_unblocked: &bool| is_unblocked || is_stopped();
            if rows.contains(&FAILING)
                || rows.contains(&BLOCKING)
                    && !*wait_until(&self.changed, self.is_unblocked.lock(), None, may_end)
            {
                bail!(Engine, "the run failed or was stopped");
            }
            Ok(vec![Blob::new(rows.iter().map(|value| 2 * value).collect())])
        };
        let wake = || {
            let _lock = self.is_unblocked.lock();
            self.changed.notify_all();
        };
        match control.interrupt {
            Some(interrupt) => interrupt.guard(&wake, work),
            None => work(),
        }
    }

    pub fn unblock(&self) {
        *self.is_unblocked.lock() = true;
        self.changed.notify_all();
    }
}

#[derive(Default)]
pub struct ModelInfo {
    pub config: Config,
    pub format: Format,
    pub inputs: Inputs,
    pub probes: Probes,
    pub engine: String,
    pub rows: RowIndependence,
    pub threads: usize,
    pub generation: u64,
}

#[derive(Default)]
pub struct Config {
    pub queue: QueueOptions,
    pub log_threshold: u8,
}

#[derive(Default)]
pub struct Format {
    pub is_loop_free: bool,
    pub optional_inputs_have_rows: bool,
}

#[derive(Default)]
pub struct Inputs {
    pub list: [Spec; 1],
}

#[derive(Default)]
pub struct Spec {
    pub optional: bool,
}

#[derive(Default, PartialEq)]
pub enum RowIndependence {
    #[default]
    Independent,
    Unknown,
}

/// Never reaches a verdict, so every batch of a model with unknown rows is probed.
#[derive(Default)]
pub struct Probes;

impl Probes {
    pub fn disagreement(&self) -> Option<&str> {
        None
    }

    pub fn trusts(&self, _feeds: &Feeds, _outputs: &Positions) -> bool {
        false
    }

    pub fn note_agreement(&self, _feeds: &Feeds, _outputs: &Positions) {}

    pub fn note_disagreement(&self, _reason: &str) -> bool {
        false
    }
}

pub struct JointRun;

impl JointRun {
    pub fn new(_model: &Model, _outputs: &Positions, _rows: usize, results: Result<Results>) -> Option<Self> {
        results.ok().map(|_| Self)
    }

    pub fn disagreement(&self, _rows: Range<usize>, _alone: &Results) -> Result<Option<String>> {
        Ok(None)
    }
}
