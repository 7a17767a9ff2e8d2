//! The caller's side of an async run, and the ways to hear that it is done.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, mpsc};
use std::time::Duration;

use super::job::Job;
use super::limits::Stop;
use crate::error::{Result, bail};
use crate::sync::{Mutex, wait_until};
use crate::sys::{self, ForkEpoch, PerProcess};
use crate::{Outputs, Status};

/// A run that was submitted. Dropping it does not cancel the run.
pub struct Future(pub(super) Arc<Job>);

fn check_process(epoch: ForkEpoch, noun: &str) -> Result<()> {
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

    /// Whether the run has ended, well or badly, after waiting for at most `timeout`; `None` is for ever.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<bool> {
        Ok(self.job()?.wait(timeout))
    }

    /// Waits for the run to end, and gives what a blocking run would have.
    pub fn outputs(&self) -> Result<Outputs> {
        self.job()?.result(false).map(Outputs)
    }

    /// Stops the run, which then ends with the cancelled status unless it was done already.
    pub fn cancel(&self) {
        self.job().iter().for_each(|job| job.stop(Status::Cancelled));
    }

    /// Has `callback` called once the run is done, on a thread that runs only callbacks, one at a time.
    pub fn on_done(&self, callback: impl FnOnce() + Send + 'static) -> Result<()> {
        let (job, notifier) = (self.job()?, notifier()?);
        job.listen(Box::new(move || _ = notifier.send(Box::new(callback))));
        Ok(())
    }

    /// Has `tag` put into `inbox` once the run is done.
    pub fn post(&self, inbox: &Inbox, tag: u64) -> Result<()> {
        check_process(inbox.0.epoch, "inbox")?;
        let inbox = inbox.0.clone();
        self.job()?.listen(Box::new(move || {
            inbox.state.lock().tags.push_back(tag);
            inbox.changed.notify_one();
        }));
        Ok(())
    }
}

type Callback = Box<dyn FnOnce() + Send>;

/// Drops `value` on the thread of callbacks.
pub(super) fn drop_elsewhere(value: impl Send + 'static) {
    _ = notifier().map(|notifier| notifier.send(Box::new(move || drop(value))));
}

fn notifier() -> Result<mpsc::Sender<Callback>> {
    static NOTIFIER: PerProcess<Mutex<Option<mpsc::Sender<Callback>>>> = PerProcess::new();
    let mut notifier = NOTIFIER.get_or_init(Mutex::default).lock();
    if let Some(sender) = &*notifier {
        return Ok(sender.clone());
    }
    let (sender, callbacks) = mpsc::channel::<Callback>();
    let serve = move || callbacks.iter().for_each(|callback| _ = catch_unwind(AssertUnwindSafe(callback)));
    sys::spawn("ferrule-notify", serve)?;
    Ok(notifier.insert(sender).clone())
}

/// The tags of finished futures, so that one thread can wait for many.
pub struct Inbox(Arc<Mailbox>);

struct Mailbox {
    state: Mutex<Mail>,
    changed: Condvar,
    epoch: ForkEpoch,
}

#[derive(Default)]
struct Mail {
    tags: VecDeque<u64>,
    is_closed: bool,
}

impl Default for Inbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Inbox {
    /// An empty inbox.
    pub fn new() -> Self {
        Self(Arc::new(Mailbox {
            state: Mutex::default(),
            changed: Condvar::new(),
            epoch: ForkEpoch::current(),
        }))
    }

    /// Up to `most` tags, oldest first, after waiting at most `timeout` for the first; `None` is for ever.
    pub fn take(&self, timeout: Option<Duration>, most: usize) -> Result<Vec<u64>> {
        check_process(self.0.epoch, "inbox")?;
        let has_news = |mail: &Mail| mail.is_closed || !mail.tags.is_empty();
        let mut mail = wait_until(&self.0.changed, self.0.state.lock(), timeout, has_news);
        let count = mail.tags.len().min(most);
        Ok(mail.tags.drain(..count).collect())
    }

    /// Wakes whoever waits, and makes later calls of [`Self::take`] return at once.
    pub fn close(&self) {
        if self.0.epoch.is_current() {
            self.0.state.lock().is_closed = true;
            self.0.changed.notify_all();
        }
    }
}
