//! The `isolated` option: an engine that runs another engine in a worker process, and replaces it when it dies.

mod client;
mod lane;
mod process;
pub(crate) mod wire;
mod worker;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Condvar};
use std::time::Duration;

pub use worker::worker_main;

use self::client::{CANCEL_CHECK, Client, Failure};
use self::process::Launcher;
use self::wire::Order;
use super::{Control, Description, Engine, Feed, Results};
use crate::error::{Error, Result};
use crate::format::Code;
use crate::interrupt::Interrupt;
use crate::options::SessionConfig;
use crate::sync::{Mutex, wait_until};
use crate::sys;

/// A host and its worker must be of one version, so their messages need no compatibility.
const VERSION: &str = env!("CARGO_PKG_VERSION");
const MAX_LOG_BYTES: usize = 64 << 10;
/// The exit code of a worker that could not start a thread.
const NO_THREAD: i32 = 3;

/// The first restart is at once. Each further one without a good run in between waits twice as long.
const FIRST_BACK_OFF: Duration = Duration::from_millis(20);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(5);
/// How many workers in a row a call tries, when each dies before the call reaches it.
const ATTEMPTS: usize = 3;

struct Isolated {
    description: Description,
    supervisor: Arc<Supervisor>,
}

struct Supervisor {
    launcher: Launcher,
    load: Order,
    /// Restarts since the last run that a worker answered.
    restarts: AtomicU32,
    /// The outputs of the latest runs that a worker was killed over. It may only have been cutting the graph to
    /// them, which no run with so short a timeout would ever get done, so a new worker does that first.
    stuck_on: Mutex<Vec<Vec<usize>>>,
    state: Mutex<State>,
    changed: Condvar,
}

enum State {
    Ready(Arc<Client>),
    Starting,
    Failed(Error),
    Closed,
}

pub(super) fn open(code: &Code, config: &SessionConfig) -> Result<Box<dyn Engine>> {
    let load = Order::Load {
        code: code.clone(),
        session: Box::new(config.clone()),
        process: crate::options::process::entries_for_worker(),
    };
    let launcher = Launcher::new();
    let (client, description) =
        Client::start(&launcher, &load).map_err(|error| match config.worker_memory {
            None => error,
            // Under a tight cap, anything can fail in any way.
            Some(cap) => error.context(format_args!("worker_memory is {cap} bytes, which may be too few")),
        })?;
    let state = Mutex::new(State::Ready(Arc::new(client)));
    let (restarts, stuck_on, changed) = Default::default();
    let supervisor = Arc::new(Supervisor { launcher, load, restarts, stuck_on, state, changed });
    Ok(Box::new(Isolated { description: Description { survives_fork: false, ..description }, supervisor }))
}

impl Supervisor {
    /// A worker that was alive a moment ago. A restart runs on a thread of its own, so that it gets done even
    /// if each caller's deadline is shorter than a load.
    fn client(self: &Arc<Self>, interrupt: Option<&Interrupt>) -> Result<Arc<Client>> {
        let mut state = self.state.lock();
        match &*state {
            State::Ready(client) if !client.is_gone() => return Ok(client.clone()),
            State::Starting => {}
            _ => {
                let supervisor = self.clone();
                sys::spawn("ferrule-restart", move || supervisor.restart())?;
                *state = State::Starting;
            }
        }
        loop {
            state = wait_until(&self.changed, state, interrupt.map(|_| CANCEL_CHECK), |state| {
                !matches!(state, State::Starting)
            });
            match &*state {
                State::Ready(client) => return Ok(client.clone()),
                State::Failed(error) => return Err(error.clone()),
                _ => interrupt.map_or(Ok(()), Interrupt::check)?,
            }
        }
    }

    fn note_stuck(&self, outputs: &[usize]) {
        let mut stuck_on = self.stuck_on.lock();
        stuck_on.retain(|other| other != outputs);
        stuck_on.insert(0, outputs.to_vec());
        stuck_on.truncate(super::prune::MAX_PRUNED_GRAPHS);
    }

    fn restart(&self) {
        let back_off = match self.restarts.fetch_add(1, Ordering::Relaxed) {
            0 => Duration::ZERO,
            count => (FIRST_BACK_OFF * (1 << (count - 1).min(16))).min(LONGEST_BACK_OFF),
        };
        let is_closed = |state: &State| matches!(state, State::Closed);
        if is_closed(&wait_until(&self.changed, self.state.lock(), Some(back_off), is_closed)) {
            return;
        }
        let started = Client::start(&self.launcher, &self.load).inspect(|(client, _)| {
            let stuck_on = self.stuck_on.lock().clone();
            for outputs in stuck_on {
                if client.tell(&Order::Prepare { outputs: outputs.clone() }).is_err() {
                    // It may kill each new worker. The run that needs it will meet the failure, and report it.
                    self.stuck_on.lock().retain(|other| *other != outputs);
                }
            }
        });
        let mut state = self.state.lock();
        if !is_closed(&state) {
            *state = match started {
                Ok((client, _)) => State::Ready(Arc::new(client)),
                Err(error) => State::Failed(crate::error::error!(
                    WorkerDied,
                    "a new worker could not load the model: {error}"
                )),
            };
            self.changed.notify_all();
        }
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
        let mut attempts = 1;
        loop {
            control.interrupt.map_or(Ok(()), Interrupt::check)?;
            let client = self.supervisor.client(control.interrupt)?;
            match client.run(inputs, outputs, control) {
                Ok(blobs) => {
                    self.supervisor.restarts.store(0, Ordering::Relaxed);
                    results.extend(blobs);
                    return Ok(());
                }
                Err(Failure::Blameless(_)) if client.was_stuck() => {}
                Err(Failure::Blameless(_)) if attempts < ATTEMPTS => attempts += 1,
                Err(failure) => {
                    if client.was_stuck() {
                        self.supervisor.note_stuck(outputs);
                    }
                    return Err(failure.into());
                }
            }
        }
    }

    fn end_profiling(&self) -> Result<()> {
        self.supervisor.client(None)?.tell(&Order::EndProfiling)
    }
}

impl Drop for Isolated {
    fn drop(&mut self) {
        let last = std::mem::replace(&mut *self.supervisor.state.lock(), State::Closed);
        self.supervisor.changed.notify_all();
        drop(last);
    }
}
