//! Dynamic batching: which runs can be joined along axis 0, and running them so.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::Shared;
use super::job::{Group, Job, Outcomes};
use super::waiting::WaitingJobs;
use crate::blob::{ReadGuard, rows};
use crate::engine::{BUILTIN, Control, Feed, Results, RunSettings};
use crate::error::{Error, Result};
use crate::model::{CheckedRun, Feeds, JointRun, Model};
use crate::{Blob, RowIndependence, log};

/// The built-in engine takes this many rows at nearly its best speed.
const FULL_SPEED_ROWS: usize = 128;

/// How a run fits into a batch.
pub(super) struct BatchShape {
    pub rows: usize,
    /// For each input, the complement of its position, which no size equals, and then its dims after the
    /// first. Runs are joined only if these are equal. A run that is pinned to a model adds its generation.
    key: SmallVec<[i64; 12]>,
}

pub(super) fn rows_of(feeds: &[Feed]) -> usize {
    feeds.first().and_then(|feed| rows::count(&feed.blob)).unwrap_or(0)
}

/// Whether a run has so many rows that joining it with others would only add copies.
#[inline]
pub(super) fn is_fast_alone(model: &Model, feeds: &[Feed]) -> bool {
    rows_of(feeds) >= FULL_SPEED_ROWS && model.info.engine == BUILTIN
}

impl BatchShape {
    /// `None` for a run that is fast alone, whose inputs disagree on their rows, or that overrides a default, and
    /// for every run of a model that has failed a probe.
    pub fn of(model: &Model, run: &CheckedRun) -> Option<Self> {
        if model.info.probes.disagreement().is_some() || is_fast_alone(model, &run.feeds) {
            return None;
        }
        let rows = rows_of(&run.feeds);
        let mut key = SmallVec::new();
        for feed in by_position(&run.feeds) {
            let (&first, others) = feed.blob.shape().split_first()?;
            let replaces_default = model.info.inputs.list[feed.position].optional
                && !model.info.format.optional_inputs_have_rows;
            if first != rows as i64 || rows == 0 || replaces_default {
                return None;
            }
            key.push(!(feed.position as i64));
            key.extend_from_slice(others);
        }
        if let Some(pinned) = &run.pinned {
            key.extend([i64::MIN, pinned.info.generation as i64]);
        }
        Some(Self { rows, key })
    }
}

fn by_position(feeds: &[Feed]) -> SmallVec<[&Feed; 4]> {
    let mut sorted: SmallVec<[&Feed; 4]> = feeds.iter().collect();
    sorted.sort_unstable_by_key(|feed| feed.position);
    sorted
}

fn settings_agree(a: Option<&RunSettings>, b: Option<&RunSettings>) -> bool {
    let same = |a: &RunSettings, b: &RunSettings| a.config == b.config && a.adapters == b.adapters;
    match (a, b) {
        (Some(a), Some(b)) => std::ptr::eq(a, b) || same(a, b),
        _ => a.is_none() && b.is_none(),
    }
}

/// Takes the oldest job, and later ones that fit into a batch with it, up to `most_jobs`.
pub(super) fn take(waiting: &mut WaitingJobs, max_batch: usize, most_jobs: usize) -> Vec<Arc<Job>> {
    let Some(first) = waiting.pop_oldest() else { return Vec::new() };
    let mut jobs = vec![first.clone()];
    if let Some(lead) = &first.shape {
        let mut room = max_batch.saturating_sub(lead.rows);
        let mut after = first.serial;
        while room > 0
            && jobs.len() < most_jobs
            && let Some(job) = waiting.remove_next(after, |job| {
                job.outputs == first.outputs
                    && settings_agree(job.settings.as_deref(), first.settings.as_deref())
                    && job.shape.as_ref().is_some_and(|shape| shape.rows <= room && shape.key == lead.key)
            })
        {
            room -= job.rows();
            after = job.serial;
            jobs.push(job);
        }
    }
    jobs
}

/// Runs jobs that [`take`] put together. Jobs that end at the same moment are returned, for the caller to finish.
/// The others are finished here, whatever happens.
pub(super) fn execute<'a>(shared: &Shared, jobs: &'a [Arc<Job>], is_batching: bool) -> Outcomes<'a> {
    let claimed: Vec<(&Job, Feeds)> = jobs.iter().filter_map(|job| Some((&**job, job.claim()?))).collect();
    // A job that another thread claimed, in order to fail it, is finished by that thread, which has its inputs.
    let own_jobs: SmallVec<[&Job; 8]> = claimed.iter().map(|(job, _)| *job).collect();
    let run = move || {
        let current = shared.current()?;
        let pinned = claimed.first().and_then(|(job, _)| job.pinned_model());
        let model = pinned.as_ref().unwrap_or(&current);
        let may_join = claimed.len() > 1 && model.info.probes.disagreement().is_none();
        if let Some(Ok(joined)) = may_join.then(|| join(&claimed)) {
            let jobs = claimed.into_iter().map(|(job, _)| job).collect();
            return Ok(Batch { model, shared, jobs, joined }.run());
        }
        let mut last = Outcomes::new();
        for (job, mut feeds) in claimed {
            Job::finish_all(std::mem::take(&mut last));
            let (rows, start) = (rows_of(&feeds), Instant::now());
            let mut run = || model.run(&mut feeds, &job.outputs, job.control());
            let results = if is_batching { record(shared, rows, run) } else { run() };
            last.push((
                job,
                results.inspect(|_| shared.note_lone_run(&feeds, &job.outputs, start.elapsed())),
            ));
        }
        Ok(last)
    };
    let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
    outcome.unwrap_or_else(|error| own_jobs.iter().map(|&job| (job, Err(error.clone()))).collect())
}

/// Does one run of the engine under `max_batch`, and records its rows and its time.
pub(super) fn record(shared: &Shared, rows: usize, run: impl FnOnce() -> Result<Results>) -> Result<Results> {
    shared.stats.note_batch(rows);
    let start = Instant::now();
    run().inspect(|_| shared.policy.note_run_time(start.elapsed()))
}

fn with_blob(feed: &Feed, blob: Blob) -> Result<Feed> {
    Ok(Feed { position: feed.position, port: feed.port, blob: ReadGuard::new(blob)? })
}

fn join(claimed: &[(&Job, Feeds)]) -> Result<Feeds> {
    let sorted: Vec<_> = claimed.iter().map(|(_, feeds)| by_position(feeds)).collect();
    let join_input = |at: usize| {
        with_blob(
            sorted[0][at],
            rows::join(&sorted.iter().map(|feeds| &*feeds[at].blob).collect::<Vec<_>>())?,
        )
    };
    (0..sorted[0].len()).map(join_input).collect()
}

/// Jobs whose inputs have been copied into one set.
struct Batch<'a, 'm> {
    model: &'m Model,
    shared: &'m Shared,
    jobs: Vec<&'a Job>,
    joined: Feeds,
}

impl<'a> Batch<'a, '_> {
    fn run(mut self) -> Outcomes<'a> {
        let (info, total) = (&self.model.info, rows_of(&self.joined));
        let is_trusted = info.rows == RowIndependence::Independent
            || info.probes.trusts(&self.joined, &self.jobs[0].outputs);
        let mut run = || run_for(self.model, &self.jobs, &mut self.joined);
        if !is_trusted {
            let together = run();
            self.probe(together);
            return Outcomes::new();
        }
        match record(self.shared, total, run) {
            Ok(results) if results.iter().all(|blob| rows::count(blob) == Some(total)) => {
                let split =
                    |own: Range<usize>| results.iter().map(|blob| rows::slice(blob, own.clone())).collect();
                self.members().map(|(job, own)| (job, split(own))).collect()
            }
            _ => {
                // The fault may be any one caller's, so each runs again alone.
                self.members().for_each(|(job, own)| job.finish(self.run_alone(job, own)));
                Outcomes::new()
            }
        }
    }

    /// Each job with its rows.
    fn members(&self) -> impl Iterator<Item = (&'a Job, Range<usize>)> {
        self.jobs.iter().scan(0, |end, &job| {
            let start = *end;
            *end += job.rows();
            Some((job, start..*end))
        })
    }

    fn run_alone(&self, job: &Job, own: Range<usize>) -> Result<Results> {
        let feeds = self.joined.iter().map(|feed| with_blob(feed, rows::slice(&feed.blob, own.clone())?));
        run_for(self.model, &[job], &mut feeds.collect::<Result<Feeds>>()?)
    }

    /// Gives each job the results of a run of its own, and compares them with those of the batch.
    fn probe(&self, together: Result<Results>) {
        let (outputs, total) = (&self.jobs[0].outputs, rows_of(&self.joined));
        // It becomes `None` when a job fails alone, because the batch then proves nothing.
        let mut joint = JointRun::new(self.model, outputs, total, together);
        let mut disagreement = None;
        for (job, own) in self.members() {
            let alone = self.run_alone(job, own.clone());
            match joint
                .as_ref()
                .zip(alone.as_ref().ok())
                .map(|(joint, alone)| joint.disagreement(own.clone(), alone))
            {
                Some(Ok(found)) => disagreement = disagreement.or(found),
                _ => joint = None,
            }
            // Before the last job ends, so that whoever has waited for them all finds the verdict.
            if own.end == total {
                self.conclude(joint.is_some(), disagreement.as_deref());
            }
            job.finish(alone);
        }
    }

    fn conclude(&self, is_conclusive: bool, disagreement: Option<&str>) {
        let info = &self.model.info;
        match disagreement {
            None if is_conclusive => {
                info.probes.note_agreement(&self.joined, &self.jobs[0].outputs);
                return self.shared.stats.note_batch(rows_of(&self.joined));
            }
            Some(reason) if is_conclusive && info.probes.note_disagreement(reason) => {
                let message = format!("max_batch: this model's runs will not be joined, because of {reason}");
                log::warn(info.config.log_threshold, message);
            }
            _ => {}
        }
        self.members().for_each(|(_, own)| self.shared.stats.note_batch(own.len()));
    }
}

/// One run of the engine for `members`, each of whom can leave at any time.
fn run_for(model: &Model, members: &[&Job], feeds: &mut Feeds) -> Result<Results> {
    let group = Group::new(members, !model.info.format.is_loop_free);
    members.iter().for_each(|job| job.join(&group));
    let control = Control { settings: members[0].settings.as_deref(), interrupt: Some(&group.interrupt) };
    model.run(feeds, &members[0].outputs, control)
}
