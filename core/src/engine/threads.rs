//! Threads that are started before an engine needs them.
//!
//! ONNX Runtime hangs when only some threads of a pool can start. Starting all of them first turns a limit on
//! threads or on memory into an error.

use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use crate::error::Result;
use crate::sys;

type Task = Box<dyn FnOnce() + Send>;

/// Idle threads. Those that get no task end when this is dropped.
pub(super) struct ThreadReserve(Vec<(Sender<Task>, JoinHandle<()>)>);

impl ThreadReserve {
    pub fn new(count: usize) -> Result<Self> {
        let mut reserve = Self(Vec::new());
        for started in 0..count {
            let (sender, receiver) = mpsc::channel::<Task>();
            let thread = sys::spawn("ferrule-engine", move || receiver.recv().map_or((), |task| task()));
            let thread = thread.map_err(|error| {
                let advice = format!(
                    "; the engine needs {count} more and got {started}, so lower the option \"threads\", or \
                     raise the limit on threads or memory"
                );
                error.followed_by(advice).with_option("threads")
            })?;
            reserve.0.push((sender, thread));
        }
        Ok(reserve)
    }

    /// Runs `task` on an idle thread, or on a new one if none is left.
    pub fn run(&mut self, task: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
        let Some((sender, thread)) = self.0.pop() else { return sys::spawn("ferrule-engine", task) };
        _ = sender.send(Box::new(task));
        Ok(thread)
    }
}

impl Drop for ThreadReserve {
    fn drop(&mut self) {
        for (sender, thread) in self.0.drain(..) {
            drop(sender);
            _ = thread.join();
        }
    }
}
