//! Finding out by experiment whether a model's rows are independent.

use std::ops::Range;

use super::{CheckedRun, Feeds, Model};
use crate::RowIndependence;
use crate::blob::{ReadGuard, rows};
use crate::engine::{Control, Feed};
use crate::error::Result;
use crate::spec::compare::difference;

const PROBED_ROWS: usize = 4;
/// Kernels round differently for different batch sizes.
const TOLERANCE: f64 = 1e-3;

impl Model {
    /// Runs a few rows of `sample` alone and together. `None` if the sample cannot tell.
    pub fn probe_rows(&self, sample: &CheckedRun, control: Control<'_>) -> Result<Option<RowIndependence>> {
        let count = sample.feeds.iter().map(|feed| rows::count(&feed.blob)).min().flatten().unwrap_or(0);
        let count = count.min(PROBED_ROWS);
        let run = |range: Range<usize>| {
            let slice = |feed: &Feed| {
                let blob = ReadGuard::new(rows::slice(&feed.blob, range.clone())?)?;
                Ok(Feed { position: feed.position, port: feed.port, blob })
            };
            self.run(
                &mut sample.feeds.iter().map(slice).collect::<Result<Feeds>>()?,
                &sample.outputs,
                control,
            )
        };
        if count < 2 {
            return Ok(None);
        }
        let together = run(0..count)?;
        for row in 0..count {
            for ((alone, all), &position) in run(row..row + 1)?.iter().zip(&together).zip(&sample.outputs) {
                if rows::count(all) != Some(count)
                    || difference(alone, &rows::slice(all, row..row + 1)?, TOLERANCE)?.is_some()
                {
                    let name = &self.info.outputs.list[position].name;
                    let reason = format!("output \"{name}\", which differs when rows run together");
                    return Ok(Some(RowIndependence::Dependent(reason)));
                }
            }
        }
        Ok(Some(RowIndependence::Independent))
    }
}
