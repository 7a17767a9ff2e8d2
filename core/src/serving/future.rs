//! The caller's side of an async run, and the ways to hear that it is done.

use std::sync::Arc;
use std::time::Duration;

use super::job::Job;
use super::limits::Stop;
use super::{Inbox, callbacks};
use crate::error::{Result, bail};
use crate::sys::ForkEpoch;
use crate::{Outputs, Status};

/// A run that was submitted. Dropping it does not cancel the run.
pub struct Future(pub(super) Arc<Job>);

/// Refuses an object that a forked child inherited, because the threads that would complete it are gone.
pub(super) fn check_process(epoch: ForkEpoch, noun: &str) -> Result<()> {
    if !epoch.is_current() {
        bail!(Forked, "the {noun} belongs to the process that this one was forked from");
    }
    Ok(())
}

impl Future {
    fn job(&self) -> Result<&Job> {
        check_process(self.0.queue.epoch, "future").map(|()| &*self.0)
    }

    /// How many outputs the run gives.
    pub fn output_count(&self) -> usize {
        self.0.outputs.len()
    }

    /// Whether the run has succeeded or failed, after waiting for at most `timeout`; `None` is no limit.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<bool> {
        Ok(self.job()?.wait(timeout))
    }

    /// Waits for the run to end, and gives its outputs or its error.
    pub fn outputs(&self) -> Result<Outputs> {
        self.job()?.result(false).map(Outputs)
    }

    /// Stops the run, which then ends with the cancelled status unless it was done already.
    pub fn cancel(&self) {
        self.job().iter().for_each(|job| job.stop(Status::Cancelled));
    }

    /// Calls `callback` once the run is done, on a thread that runs only callbacks, one at a time.
    pub fn on_done(&self, callback: impl FnOnce() + Send + 'static) -> Result<()> {
        let (job, sender) = (self.job()?, callbacks::sender()?);
        job.listen(Box::new(move || _ = sender.send(Box::new(callback))));
        Ok(())
    }

    /// Puts `tag` into `inbox` once the run is done.
    pub fn post(&self, inbox: &Inbox, tag: u64) -> Result<()> {
        let deliver = inbox.delivery(tag)?;
        self.job()?.listen(Box::new(deliver));
        Ok(())
    }
}
