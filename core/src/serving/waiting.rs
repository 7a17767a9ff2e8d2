//! The jobs that wait in a queue. Every operation is quick however many there are, because it holds the queue's lock.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::job::Job;

/// How many jobs one search looks at. Without a limit, a long queue of jobs that fit into no batch would be
/// searched to its end once for each of them.
const SEARCH_LIMIT: usize = 1024;

/// Jobs by their serial numbers, which is oldest first. A cancel or a deadline may remove any of them.
#[derive(Default)]
pub(super) struct WaitingJobs {
    jobs: BTreeMap<u64, Arc<Job>>,
    rows: usize,
}

impl WaitingJobs {
    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    /// The rows of all the jobs that can be batched.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn insert(&mut self, job: Arc<Job>) {
        self.rows += job.rows();
        self.jobs.insert(job.serial, job);
    }

    pub fn remove(&mut self, serial: u64) -> Option<Arc<Job>> {
        self.jobs.remove(&serial).inspect(|job| self.rows -= job.rows())
    }

    pub fn pop_oldest(&mut self) -> Option<Arc<Job>> {
        self.jobs.pop_first().map(|(_, job)| job).inspect(|job| self.rows -= job.rows())
    }

    /// Removes the oldest job that `fits`, among the next [`SEARCH_LIMIT`] after the serial number `after`.
    pub fn remove_next(&mut self, after: u64, fits: impl Fn(&Job) -> bool) -> Option<Arc<Job>> {
        let (&serial, _) = self.jobs.range(after + 1..).take(SEARCH_LIMIT).find(|(_, job)| fits(job))?;
        self.remove(serial)
    }
}
