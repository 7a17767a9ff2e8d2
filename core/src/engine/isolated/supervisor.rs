//! Keeps a session supplied with a worker: starts the first, and replaces one that has died or is retired.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Condvar};
use std::time::{Duration, Instant};

use super::client::{Client, Failure};
use super::process::{KillReason, Launcher, Process};
use super::snapshot::Snapshot;
use super::timeouts::{CANCEL_POLL_INTERVAL, LONGEST_REQUEST, restart_timeout};
use super::wire::Request;
use crate::engine::Description;
use crate::engine::prune::MAX_PRUNED_GRAPHS;
use crate::error::{Error, Result, error};
use crate::interrupt::Interrupt;
use crate::sync::{Mutex, wait_until};
use crate::{Status, sys};

/// Each worker holds a copy of the model, so a session has at most this many, the retired ones included.
const MAX_WORKERS: usize = 2;

/// The first restart is at once. Each further one without a good run in between waits twice as long.
const FIRST_BACK_OFF: Duration = Duration::from_millis(20);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(5);

pub(super) struct Supervisor {
    launcher: Launcher,
    pub snapshot: Snapshot,
    /// Restarts since the last run that succeeded.
    restarts: AtomicU32,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// The outcome of the latest start.
    current: Result<Arc<Client>, Failure>,
    finished_restarts: u64,
    is_restarting: bool,
    is_closed: bool,
    /// The workers that may be alive: the current one, the retired ones, and one that is starting.
    workers: Vec<Arc<Process>>,
    load_timeout: Duration,
    /// The outputs of the latest stuck runs. Such a run may only have been pruning the graph to them, which no
    /// run with so short a timeout would ever finish, so a new worker does that before it takes calls.
    stuck_outputs: Vec<Vec<usize>>,
}

impl Supervisor {
    pub fn start(launcher: Launcher, snapshot: Snapshot) -> Result<(Arc<Self>, Description)> {
        let start = Instant::now();
        let client = Client::new(launcher.start()?);
        let description = snapshot.load_first(|request| client.load(request, LONGEST_REQUEST))?;
        let state = Mutex::new(State {
            workers: vec![client.process.clone()],
            current: Ok(Arc::new(client)),
            finished_restarts: 0,
            is_restarting: false,
            is_closed: false,
            load_timeout: restart_timeout(start.elapsed()),
            stuck_outputs: Vec::new(),
        });
        let (restarts, changed) = Default::default();
        Ok((Arc::new(Self { launcher, snapshot, restarts, state, changed }), description))
    }

    /// A worker that took calls a moment ago. A restart runs on a thread of its own, so that it gets done even
    /// if each caller's deadline is shorter than a load.
    pub fn client(self: &Arc<Self>, interrupt: Option<&Interrupt>) -> Result<Arc<Client>, Failure> {
        let mut state = self.state.lock();
        if let Ok(client) = &state.current
            && !client.process.channels.is_retired()
        {
            return Ok(client.clone());
        }
        if !state.is_restarting {
            let supervisor = self.clone();
            sys::spawn("ferrule-restart", move || supervisor.restart())?;
            state.is_restarting = true;
        }
        let before = state.finished_restarts;
        let has_finished = |state: &State| state.finished_restarts != before;
        while !has_finished(&state) {
            interrupt.map_or(Ok(()), Interrupt::check)?;
            state = wait_until(&self.changed, state, interrupt.map(|_| CANCEL_POLL_INTERVAL), has_finished);
        }
        state.current.clone()
    }

    pub fn note_success(&self) {
        self.restarts.store(0, Ordering::Relaxed);
    }

    pub fn note_stuck(&self, outputs: &[usize]) {
        let stuck_outputs = &mut self.state.lock().stuck_outputs;
        stuck_outputs.retain(|other| other != outputs);
        stuck_outputs.insert(0, outputs.to_vec());
        stuck_outputs.truncate(MAX_PRUNED_GRAPHS);
    }

    /// Ends every worker. The current one exits by itself, to write its trace; any other is killed.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let current = std::mem::replace(&mut state.current, Err(closed()));
        let workers = std::mem::take(&mut state.workers);
        drop(state);
        self.changed.notify_all();
        for worker in workers {
            if !current.as_ref().is_ok_and(|client| Arc::ptr_eq(&client.process, &worker)) {
                worker.kill(KillReason::SessionClosed);
                worker.reap(Duration::ZERO);
            }
        }
    }

    /// The body of the restart thread.
    fn restart(&self) {
        let started = self.start_replacement().map(Arc::new);
        let mut state = self.state.lock();
        let _previous = (!state.is_closed).then(|| std::mem::replace(&mut state.current, started));
        state.is_restarting = false;
        state.finished_restarts += 1;
        drop(state);
        self.changed.notify_all();
    }

    fn start_replacement(&self) -> Result<Client, Failure> {
        self.wait_before_restart()?;
        let client = Client::new(self.launcher.start().map_err(restart_error)?);
        let mut state = self.state.lock();
        if state.is_closed {
            client.process.kill(KillReason::SessionClosed);
        }
        state.workers.push(client.process.clone());
        let timeout = state.load_timeout;
        drop(state);

        if let Err(failure) = self.snapshot.load_again(|request| client.load(request, timeout)) {
            if client.process.kill_reason() == Some(KillReason::TooSlow(timeout)) {
                // The first load may have been quick only thanks to a cache that has since gone.
                self.state.lock().load_timeout = (timeout * 2).min(LONGEST_REQUEST);
            }
            return Err(match failure {
                Failure::Retryable(error) => Failure::Retryable(restart_error(error)),
                other => restart_error(other.into()).into(),
            });
        }
        let stuck_outputs = self.state.lock().stuck_outputs.clone();
        for outputs in stuck_outputs {
            if client.request(&Request::Prepare { outputs: outputs.clone() }, LONGEST_REQUEST).is_err() {
                // It may kill each new worker. The run that needs it will meet the failure, and report it.
                self.state.lock().stuck_outputs.retain(|other| *other != outputs);
            }
        }
        Ok(client)
    }

    /// Backs off, and then waits until there is room for another worker. A retired one is killed in the end.
    fn wait_before_restart(&self) -> Result<(), Failure> {
        let mut pause = match self.restarts.fetch_add(1, Ordering::Relaxed) {
            0 => Duration::ZERO,
            count => (FIRST_BACK_OFF * (1 << (count - 1).min(16))).min(LONGEST_BACK_OFF),
        };
        let mut state = self.state.lock();
        loop {
            state = wait_until(&self.changed, state, Some(pause), |state| state.is_closed);
            if state.is_closed {
                return Err(closed());
            }
            state.workers.retain(|worker| worker.is_alive());
            if state.workers.len() < MAX_WORKERS {
                return Ok(());
            }
            pause = CANCEL_POLL_INTERVAL;
        }
    }
}

fn closed() -> Failure {
    error!(WorkerDied, "the session is closed").into()
}

fn restart_error(error: Error) -> Error {
    let status = if error.status() == Status::Limit { Status::Limit } else { Status::WorkerDied };
    error.context("a new worker could not load the model").with_status(status)
}
