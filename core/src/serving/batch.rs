//! Dynamic batching: which models and runs can be joined along axis 0, and running them so.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use smallvec::SmallVec;

use super::Shared;
use super::job::{Group, Job};
use super::waiting::WaitingJobs;
use crate::blob::{ReadGuard, rows};
use crate::engine::{Control, Feed, Results, RunSettings};
use crate::error::{Error, Result, bail, error};
use crate::model::{CheckedRun, Feeds, Model, ModelInfo};
use crate::{Blob, Dim, RowIndependence, Type};

/// Refuses a model whose runs cannot be joined, with the reason.
pub(crate) fn check_model(info: &ModelInfo) -> Result<()> {
    let mixer = match &info.rows {
        RowIndependence::Independent => None,
        RowIndependence::Dependent(reason) => Some(reason.clone()),
        RowIndependence::Unknown(_) => misplaced_batch(info),
    };
    if let Some(mixer) = mixer {
        bail!(
            Unsupported,
            "max_batch: one caller's results would depend on the others' rows, because of {mixer}; \
             set assume_independent_rows to batch anyway"
        );
    }
    let inputs = info.inputs.list.iter().filter(|spec| !spec.optional).map(|spec| ("input", spec));
    if inputs.clone().next().is_none() {
        bail!(Unsupported, "max_batch: the model has no input to join");
    }
    for (noun, spec) in inputs.chain(info.outputs.list.iter().map(|spec| ("output", spec))) {
        let reason = match &spec.ty {
            Type::Tensor(dtype, _) if dtype.is_packed() => "its elements share bytes",
            Type::Tensor(_, Some(dims)) => match dims.first() {
                None => "it has no axis 0",
                Some(Dim::Size(_)) => "its axis 0 has a fixed size",
                Some(_) => continue,
            },
            // The rows of outputs are checked in every batch.
            Type::Tensor(_, None) if noun == "output" => continue,
            Type::Sequence(element) if noun == "output" && matches!(**element, Type::Map(..)) => continue,
            Type::Tensor(_, None) => "its rank is unknown",
            _ => "it is not a dense tensor",
        };
        bail!(
            Unsupported,
            "max_batch: {noun} \"{}\" is {} and cannot be batched: {reason}",
            spec.name,
            spec.ty
        );
    }
    Ok(())
}

/// Describes an output that has a value for each input row on another axis than its first.
fn misplaced_batch(info: &ModelInfo) -> Option<String> {
    let firsts =
        info.inputs.list.iter().filter(|spec| !spec.optional).filter_map(|spec| spec.ty.dims()?.first());
    let batches: Vec<&Dim> = firsts.filter(|dim| matches!(dim, Dim::Symbol(_))).collect();
    info.outputs.list.iter().find_map(|spec| {
        let dim = spec.ty.dims()?.iter().skip(1).find(|dim| batches.contains(dim))?;
        Some(format!(
            "output \"{}\", {}, in which the inputs' rows ({dim}) are not axis 0",
            spec.name, spec.ty
        ))
    })
}

/// How a run fits into a batch.
pub(super) struct BatchShape {
    rows: usize,
    /// Its inputs' positions and their dims after the first. Runs are joined only if these are equal.
    outline: SmallVec<[i64; 12]>,
}

pub(super) fn rows_of(feeds: &[Feed]) -> usize {
    feeds.first().and_then(|feed| rows::count(&feed.blob)).unwrap_or(0)
}

impl BatchShape {
    /// `None` for a run whose inputs disagree on their rows, or that overrides a default.
    pub fn of(model: &Model, work: &CheckedRun) -> Option<Self> {
        let rows = rows_of(&work.feeds);
        let mut outline = SmallVec::new();
        for feed in by_position(&work.feeds) {
            let (&first, others) = feed.blob.shape().split_first()?;
            if first != rows as i64 || rows == 0 || model.info.inputs.list[feed.position].optional {
                return None;
            }
            outline.push(!(feed.position as i64));
            outline.extend_from_slice(others);
        }
        Some(Self { rows, outline })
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
                    && job
                        .shape
                        .as_ref()
                        .is_some_and(|shape| shape.rows <= room && shape.outline == lead.outline)
            })
        {
            room -= job.shape.as_ref().map_or(0, |shape| shape.rows);
            after = job.serial;
            jobs.push(job);
        }
    }
    jobs
}

/// Runs jobs that [`take`] put together, and finishes each of them whatever happens.
pub(super) fn execute(shared: &Shared, jobs: Vec<Arc<Job>>, is_batching: bool) {
    let run = || {
        let claimed: Vec<(&Job, Feeds)> =
            jobs.iter().filter_map(|job| Some((&**job, job.claim()?))).collect();
        let model = shared.current()?;
        if is_batching && !claimed.is_empty() {
            shared.stats.note_batch(claimed.iter().map(|(_, feeds)| rows_of(feeds)).sum());
        }
        match (claimed.len() > 1).then(|| join(&claimed)) {
            Some(Ok(joined)) => run_joined(&model, claimed.into_iter().map(|(job, _)| job).collect(), joined),
            _ => {
                for (job, mut feeds) in claimed {
                    let result = model.run(&mut feeds, &job.outputs, job.control());
                    drop(feeds);
                    job.finish(result);
                }
            }
        }
        Ok(())
    };
    if let Err(error) =
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
    {
        jobs.iter().for_each(|job| job.finish(Err(Error::clone(&error))));
    }
}

fn like(feed: &Feed, blob: Blob) -> Result<Feed> {
    Ok(Feed { position: feed.position, port: feed.port, blob: ReadGuard::new(blob)? })
}

fn join(claimed: &[(&Job, Feeds)]) -> Result<Feeds> {
    let sorted: Vec<_> = claimed.iter().map(|(_, feeds)| by_position(feeds)).collect();
    let join_input = |at: usize| {
        like(sorted[0][at], rows::join(&sorted.iter().map(|feeds| &*feeds[at].blob).collect::<Vec<_>>())?)
    };
    (0..sorted[0].len()).map(join_input).collect()
}

fn run_joined(model: &Model, jobs: Vec<&Job>, mut joined: Feeds) {
    let run_for = |members: &[&Job], feeds: &mut Feeds| {
        let group = Group::new(members, !model.info.format.is_loop_free);
        members.iter().for_each(|job| job.join(&group));
        let control = Control { settings: members[0].settings.as_deref(), interrupt: Some(&group.interrupt) };
        model.run(feeds, &members[0].outputs, control)
    };
    let total = rows_of(&joined);
    let batch = run_for(&jobs, &mut joined).and_then(|results| {
        let has_all_rows = results.iter().all(|blob| rows::count(blob) == Some(total));
        if has_all_rows {
            Ok(results)
        } else {
            Err(error!(Engine, "an output does not have a row for each input row"))
        }
    });
    let mut start = 0;
    for job in jobs {
        let own = start..start + job.shape.as_ref().map_or(0, |shape| shape.rows);
        start = own.end;
        let result: Result<Results> = match &batch {
            Ok(results) => results.iter().map(|blob| rows::slice(blob, own.clone())).collect(),
            // The fault may be any one caller's, so each runs again alone.
            Err(_) => {
                let feeds = joined.iter().map(|feed| like(feed, rows::slice(&feed.blob, own.clone())?));
                feeds.collect::<Result<Feeds>>().and_then(|mut feeds| run_for(&[job], &mut feeds))
            }
        };
        job.finish(result);
    }
}
