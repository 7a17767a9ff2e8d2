//! Finding out by experiment whether a model's rows are independent, where the graph cannot tell.
//!
//! A probe runs the same rows together and alone, and compares the results. The rows are callers' own,
//! because a model may refuse made-up ones.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{CheckedRun, Feeds, Model};
use crate::blob::{ReadGuard, rows};
use crate::engine::{Control, Feed, Results};
use crate::error::{Error, Result};
use crate::{Blob, DType, Dim, Kind, RowIndependence, Status};

/// How many batches must agree before one is trusted.
const PROBED_BATCHES: u64 = 4;
/// How many different rows of a sample are probed, and among how many they are looked for.
const PROBED_ROWS: usize = 8;
const SEARCHED_ROWS: usize = 1024;
/// How many elements of a result are enough to tell their typical magnitude.
const MEASURED_ELEMENTS: usize = 4096;

/// What probes have shown of one model. It takes no lock, so a forked child can use it.
pub(crate) struct ProbeRecord {
    /// The reason of the first disagreement, after which no runs are joined.
    disagreement: OnceLock<String>,
    /// For each output, the batches that agreed or were trusted. Equal rows can agree in a model that mixes
    /// rows, so batches of equal rows have a count of their own, at index 0, which vouches for no others.
    batches: Vec<[AtomicU64; 2]>,
}

impl ProbeRecord {
    pub fn new(output_count: usize) -> Self {
        Self {
            disagreement: OnceLock::new(),
            batches: (0..output_count).map(|_| Default::default()).collect(),
        }
    }

    pub fn disagreement(&self) -> Option<&String> {
        self.disagreement.get()
    }

    fn counts(&self, outputs: &[usize], rows_differ: bool) -> impl Iterator<Item = &AtomicU64> {
        outputs.iter().map(move |&position| &self.batches[position][usize::from(rows_differ)])
    }

    /// Whether a batch needs no probe. If so, it is counted. A model may mix only some rows, so the 8th,
    /// 16th, 32nd batch and so on are probed too, at a cost that fades.
    pub fn trusts(&self, joined: &[Feed], outputs: &[usize]) -> bool {
        let least = |rows_differ| self.counts(outputs, rows_differ).map(|n| n.load(Ordering::Relaxed)).min();
        let rows_differ = least(true) >= Some(PROBED_BATCHES) || has_different_rows(joined);
        let is_trusted =
            least(rows_differ).is_some_and(|n| n >= PROBED_BATCHES && !(n + 1).is_power_of_two());
        if is_trusted {
            self.count(outputs, rows_differ);
        }
        is_trusted
    }

    pub fn note_agreement(&self, joined: &[Feed], outputs: &[usize]) {
        self.count(outputs, has_different_rows(joined));
    }

    fn count(&self, outputs: &[usize], rows_differ: bool) {
        self.counts(outputs, rows_differ).for_each(|count| _ = count.fetch_add(1, Ordering::Relaxed));
    }

    /// Returns whether it is the first.
    pub fn note_disagreement(&self, reason: &str) -> bool {
        self.disagreement.set(reason.into()).is_ok()
    }
}

/// The results of rows that ran together, to compare with those of the same rows alone.
pub(crate) struct JointRun<'a> {
    model: &'a Model,
    outputs: &'a [usize],
    rows: usize,
    /// Each result with the typical magnitude of its elements.
    results: Result<Vec<(Blob, f64)>>,
}

impl<'a> JointRun<'a> {
    /// `None` if the run failed for a cause that says nothing of the model, such as a deadline.
    pub fn new(
        model: &'a Model,
        outputs: &'a [usize],
        rows: usize,
        results: Result<Results>,
    ) -> Option<Self> {
        let measure = |blob: Blob| typical_magnitude(&blob).ok().map(|magnitude| (blob, magnitude));
        let results = match results {
            Ok(results) => Ok(results.into_iter().map(measure).collect::<Option<_>>()?),
            Err(error) => Err(Some(error).filter(is_refusal)?),
        };
        Some(Self { model, outputs, rows, results })
    }

    /// Says how the results of some `rows` differ from `alone`, to complete "because of ...".
    pub fn disagreement(&self, rows: Range<usize>, alone: &[Blob]) -> Result<Option<String>> {
        let results = match &self.results {
            Ok(results) => results,
            Err(error) => return Ok(Some(format!("rows that run alone, but fail together ({error})"))),
        };
        for (((together, magnitude), alone), &position) in results.iter().zip(alone).zip(self.outputs) {
            if rows::count(together) != Some(self.rows)
                || !agree(alone, &rows::slice(together, rows.clone())?, *magnitude)?
            {
                let name = &self.model.info.outputs.list[position].name;
                return Ok(Some(format!("output \"{name}\", which differs when rows run together")));
            }
        }
        Ok(None)
    }
}

impl Model {
    /// Probes a few rows of `sample`. `None` if it has fewer than two different rows, or they do not run.
    pub fn probe_rows(&self, sample: &CheckedRun, control: Control<'_>) -> Result<Option<RowIndependence>> {
        match self.compare_rows(sample, control) {
            Err(error) if is_refusal(&error) || error.status() == Status::Unsupported => Ok(None),
            outcome => outcome,
        }
    }

    fn compare_rows(&self, sample: &CheckedRun, control: Control<'_>) -> Result<Option<RowIndependence>> {
        let spec = |feed: &Feed| &self.info.inputs.list[feed.position];
        // Scalars, and values that replace a default, are the same for every row.
        let has_rows = |feed: &Feed| {
            !feed.blob.shape().is_empty() && feed.blob.kind() == Kind::Tensor && !spec(feed).optional
        };
        let columns: Vec<&Feed> = sample.feeds.iter().filter(|feed| has_rows(feed)).collect();
        let blobs: Vec<&Blob> = columns.iter().map(|feed| &*feed.blob).collect();
        let Some(total) = common_row_count(&blobs) else { return Ok(None) };
        let different = different_rows(&blobs, total.min(SEARCHED_ROWS), PROBED_ROWS)?;
        if different.len() < 2 {
            return Ok(None);
        }
        let run = |chosen: &[usize]| {
            let pick = |feed: &Feed| {
                let blob = if has_rows(feed) { pick_rows(&feed.blob, chosen)? } else { feed.blob.clone() };
                Ok(Feed { position: feed.position, port: feed.port, blob: ReadGuard::new(blob)? })
            };
            self.run(&mut sample.feeds.iter().map(pick).collect::<Result<Feeds>>()?, &sample.outputs, control)
        };
        // In a model with a fixed batch size, a row is alone when it fills the batch with copies of itself.
        let is_fixed = columns.iter().any(|feed| matches!(spec(feed).ty.dims(), Some([Dim::Size(_), ..])));
        let (together, copies) = if is_fixed { (total, total) } else { (different.len(), 1) };
        let chosen: Vec<usize> = different.iter().copied().cycle().take(together).collect();
        let joint = JointRun::new(self, &sample.outputs, together, run(&chosen));
        control.interrupt.map_or(Ok(()), |interrupt| interrupt.check())?;
        let Some(joint) = joint else { return Ok(None) };
        // Every row runs, because one that fails alone would explain why they fail together.
        let mut disagreement = None;
        for (place, &row) in different.iter().enumerate() {
            let mut alone = run(&vec![row; copies])?;
            for result in alone.iter_mut().filter(|result| is_fixed && rows::count(result) == Some(copies)) {
                *result = rows::slice(result, 0..1)?;
            }
            disagreement = disagreement.or(joint.disagreement(place..place + 1, &alone)?);
        }
        disagreement.iter().for_each(|reason| _ = self.info.probes.note_disagreement(reason));
        Ok(Some(disagreement.map_or(RowIndependence::Independent, RowIndependence::Dependent)))
    }
}

/// Whether the model itself failed on its inputs.
fn is_refusal(error: &Error) -> bool {
    matches!(error.status(), Status::Engine | Status::SpecMismatch)
}

fn common_row_count(blobs: &[&Blob]) -> Option<usize> {
    let count = rows::count(blobs.first()?)?;
    blobs.iter().all(|blob| rows::count(blob) == Some(count)).then_some(count)
}

fn pick_rows(blob: &Blob, chosen: &[usize]) -> Result<Blob> {
    let picked: Vec<Blob> =
        chosen.iter().map(|&row| rows::slice(blob, row..row + 1)).collect::<Result<_>>()?;
    rows::join(&picked.iter().collect::<Vec<_>>())
}

/// Up to `most` of the first `count` rows, of which no two are equal in all of `blobs`.
fn different_rows(blobs: &[&Blob], count: usize, most: usize) -> Result<Vec<usize>> {
    let mut found: Vec<(usize, Vec<Blob>)> = Vec::new();
    for row in 0..count {
        let values: Vec<Blob> =
            blobs.iter().map(|blob| rows::slice(blob, row..row + 1)).collect::<Result<_>>()?;
        let equals =
            |other: &[Blob]| other.iter().zip(&values).all(|(a, b)| a.same_elements(b).unwrap_or(true));
        if !found.iter().any(|(_, other)| equals(other)) {
            found.push((row, values));
        }
        if found.len() == most {
            break;
        }
    }
    Ok(found.into_iter().map(|(row, _)| row).collect())
}

fn has_different_rows(joined: &[Feed]) -> bool {
    let blobs: Vec<&Blob> = joined.iter().map(|feed| &*feed.blob).collect();
    let found = different_rows(&blobs, common_row_count(&blobs).unwrap_or(0), 2);
    !found.is_ok_and(|found| found.len() < 2)
}

/// The relative error that rounding can explain in a tensor; `None` unless it holds floats. Kernels sum in
/// another order for another batch size, and a deep model adds up those differences.
fn tolerance(tensor: &Blob) -> Option<f64> {
    match tensor.dtype()? {
        DType::Float32 | DType::Float64 => Some(1e-4),
        DType::Float16 => Some(1e-2),
        dtype => dtype.name().contains("float").then_some(1e-1),
    }
}

/// The floats in a value of any kind.
fn floats(blob: &Blob) -> Result<Vec<f64>> {
    match blob.kind() {
        Kind::Tensor if tolerance(blob).is_some() => {
            Ok(blob.cast(DType::Float64)?.elements::<f64>()?.to_vec())
        }
        _ => Ok(blob.parts().iter().map(floats).collect::<Result<Vec<_>>>()?.concat()),
    }
}

/// The median magnitude of the first rows' floats, without zeros. An element near 0 is a difference of such
/// numbers, and has their rounding errors.
fn typical_magnitude(blob: &Blob) -> Result<f64> {
    let Some(count @ 1..) = rows::count(blob) else { return Ok(0.0) };
    let enough = MEASURED_ELEMENTS.div_ceil((blob.count() / count).max(1)).min(count);
    let mut magnitudes = floats(&rows::slice(blob, 0..enough)?)?;
    magnitudes.retain(|value| value.is_normal());
    magnitudes.iter_mut().for_each(|value| *value = value.abs());
    let middle = magnitudes.len() / 2;
    Ok(if magnitudes.is_empty() { 0.0 } else { *magnitudes.select_nth_unstable_by(middle, f64::total_cmp).1 })
}

/// Whether floats are equal within rounding, and all else exactly.
fn agree(alone: &Blob, together: &Blob, typical_magnitude: f64) -> Result<bool> {
    let outline = |blob: &Blob| (blob.kind(), blob.dtype(), blob.shape().to_vec(), blob.parts().len());
    if outline(alone) != outline(together) {
        return Ok(false);
    }
    if alone.kind() != Kind::Tensor {
        let mut parts = alone.parts().iter().zip(together.parts());
        return parts.try_fold(true, |all, (a, b)| Ok(all && agree(a, b, typical_magnitude)?));
    }
    let is_same = alone.same_elements(together)?;
    let Some(tolerance) = tolerance(alone).filter(|_| !is_same) else { return Ok(is_same) };
    let is_close = |(a, b): (f64, f64)| {
        let is_near = a.is_finite() && (a - b).abs() <= tolerance * (a.abs() + typical_magnitude);
        is_near || a == b || (a.is_nan() && b.is_nan())
    };
    Ok(floats(alone)?.into_iter().zip(floats(together)?).all(is_close))
}
