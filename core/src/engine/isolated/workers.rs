//! Several workers with the same model, each of which takes one run at a time.

use std::collections::VecDeque;

use super::Isolated;
use super::process::Launcher;
use super::semaphore::Semaphore;
use crate::engine::{Control, Description, Engine, Feed, Results};
use crate::error::{Error, Result};
use crate::format::Code;
use crate::options::SessionConfig;
use crate::sync::Mutex;
use crate::{Status, sys};

struct Workers {
    workers: Vec<Isolated>,
    /// Indices into `workers`. Runs take the last, whose caches are warmest.
    idle: Mutex<VecDeque<usize>>,
    /// A permit for each idle worker.
    permits: Semaphore,
}

/// Starts `count` workers side by side.
pub(in crate::engine) fn open_workers(
    launcher: &Launcher,
    count: usize,
    code: &Code,
    config: &SessionConfig,
) -> Result<Box<dyn Engine>> {
    let start = || {
        let (launcher, code, config) = (launcher.clone(), code.clone(), config.clone());
        let (sender, receiver) = std::sync::mpsc::channel();
        let thread =
            sys::spawn("ferrule-start", move || _ = sender.send(Isolated::start(launcher, &code, &config)))?;
        Ok((thread, receiver))
    };
    let starting: Vec<Result<_>> = (1..count).map(|_| start()).collect();
    let mut outcomes = vec![Isolated::start(launcher.clone(), code, config)];
    // Every start is awaited, so that a failed open leaves no worker behind.
    outcomes.extend(starting.into_iter().map(|started| {
        let (thread, receiver) = started?;
        thread.join().map_err(|panic| Error::from_panic(&*panic))?;
        receiver.recv().expect("the thread has sent its outcome")
    }));
    Ok(Box::new(Workers {
        workers: outcomes.into_iter().collect::<Result<_>>()?,
        idle: Mutex::new((0..count).collect()),
        permits: Semaphore::new(count),
    }))
}

impl Engine for Workers {
    fn description(&self) -> &Description {
        self.workers[0].description()
    }

    fn run(
        &self,
        inputs: &[Feed],
        outputs: &[usize],
        control: Control<'_>,
        results: &mut Results,
    ) -> Result<()> {
        let _permit = self.permits.acquire(control.interrupt)?;
        let index = self.idle.lock().pop_back().expect("a permit stands for an idle worker");
        let outcome = self.workers[index].run(inputs, outputs, control, results);
        match outcome.as_ref().map_err(Error::status) {
            // This worker may need a restart, so runs prefer the others.
            Err(Status::WorkerDied | Status::Deadline | Status::Cancelled) => {
                self.idle.lock().push_front(index)
            }
            _ => self.idle.lock().push_back(index),
        }
        outcome
    }
}
