//! The `isolated` option: an engine that runs another engine in a worker process, and replaces it when it dies.
//!
//! A run takes a permit from the [`semaphore`], gets the current worker from the [`supervisor`], and has its
//! [`client`] send the request on a [`channel`] from the worker's [`pool`]. [`worker`] is the other end.
//!
//! A run that does not stop at its deadline is *stuck*. Its caller returns at once, and its worker is *retired*:
//! it takes no new calls, and is killed when its other runs have ended.

mod channel;
mod client;
mod interpreter;
mod pool;
mod process;
mod semaphore;
mod snapshot;
mod supervisor;
mod timeouts;
pub(crate) mod wire;
mod worker;
mod workers;

use std::sync::Arc;

pub(super) use interpreter::{Calls, Interpreter, worker_folder};
pub(super) use process::Launcher;
pub use worker::worker_main;
pub(super) use workers::open_workers;

use self::client::Failure;
use self::process::KillReason;
use self::semaphore::Semaphore;
use self::snapshot::Snapshot;
use self::supervisor::Supervisor;
use self::wire::Request;
use super::{Control, Description, Engine, Feed, Results};
use crate::error::Result;
use crate::format::Code;
use crate::interrupt::Interrupt;
use crate::options::SessionConfig;
use crate::sync::Mutex;
use crate::sys;

/// A host and its worker must be of one version, so their messages need no compatibility.
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The exit code of a worker that was started wrongly, or got a message that it cannot read.
const EXIT_BAD_PROTOCOL: i32 = 2;
/// The exit code of a worker that had no descriptors left for a new channel.
const EXIT_NO_DESCRIPTORS: i32 = 3;

/// How many workers a run tries, when each is lost through no fault of that run.
const MAX_ATTEMPTS: usize = 4;
/// How many runs may be in the workers at once, unless the machine or `concurrency` calls for more. Each needs a
/// channel, which is two descriptors in each process and a thread in the worker.
const DEFAULT_MAX_RUNS: usize = 32;

struct Isolated {
    description: Description,
    supervisor: Arc<Supervisor>,
    runs: Semaphore,
    /// Held during `end_profiling`, so that its callers need only one channel among them.
    ending_trace: Mutex<()>,
}

pub(super) fn open(code: &Code, config: &SessionConfig) -> Result<Box<dyn Engine>> {
    Ok(Box::new(Isolated::start(Launcher::new(), code, config)?))
}

impl Isolated {
    fn start(launcher: Launcher, code: &Code, config: &SessionConfig) -> Result<Self> {
        let (supervisor, description) =
            Supervisor::start(launcher, Snapshot::new(code, config)).map_err(|error| {
                match config.worker_memory {
                    None => error,
                    // Under a tight cap, anything can fail in any way.
                    Some(cap) => {
                        error.context(format_args!("worker_memory is {cap} bytes, which may be too few"))
                    }
                }
            })?;
        let max_runs =
            DEFAULT_MAX_RUNS.max(2 * sys::usable_cpus()).max(config.queue.concurrency.unwrap_or(0));
        Ok(Self {
            description: Description { survives_fork: false, ..description },
            supervisor,
            runs: Semaphore::new(max_runs),
            ending_trace: Mutex::default(),
        })
    }

    fn run_once(
        &self,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<(), Failure> {
        control.interrupt.map_or(Ok(()), Interrupt::check)?;
        let client = self.supervisor.client(control.interrupt)?;
        let outcome = client.run(inputs, outputs, control);
        if let Err(Failure::Stuck(_)) = outcome {
            self.supervisor.note_stuck(outputs);
            // Other providers take one run at a time, so the worker's other runs are all waiting for this one.
            if self.description.providers.iter().any(|provider| provider != "cpu") {
                client.process.kill(KillReason::StuckRun);
            }
        }
        results.extend(outcome?);
        self.supervisor.note_success();
        Ok(())
    }
}

impl Engine for Isolated {
    fn description(&self) -> &Description {
        &self.description
    }

    fn run(
        &self,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<()> {
        let _permit = self.runs.acquire(control.interrupt)?;
        let mut attempts = 1;
        loop {
            match self.run_once(inputs, outputs, control, results) {
                Err(Failure::Retryable(_)) if attempts < MAX_ATTEMPTS => attempts += 1,
                Err(Failure::Retryable(error)) => {
                    return Err(error.context(format_args!("the run tried {attempts} workers")));
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    fn end_profiling(&self) -> Result<()> {
        let _one_at_a_time = self.ending_trace.lock();
        self.supervisor.client(None)?.request(&Request::EndProfiling, timeouts::LONGEST_REQUEST)?;
        self.supervisor.snapshot.note_trace_written();
        Ok(())
    }
}

impl Drop for Isolated {
    fn drop(&mut self) {
        self.supervisor.close();
    }
}
