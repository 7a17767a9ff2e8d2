//! The terminate switch of run options, which stops every run that uses them.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::limits::Stop;
use crate::Status;
use crate::error::{Result, bail};
use crate::sync::Mutex;

#[derive(Default)]
pub(super) struct TerminateSwitch(Mutex<State>);

#[derive(Default)]
struct State {
    is_on: bool,
    runs: BTreeMap<u64, Weak<dyn Stop>>,
    last_key: u64,
}

/// While this lives, the switch can stop a run.
pub(super) struct Subscription {
    switch: Arc<TerminateSwitch>,
    key: u64,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.switch.0.lock().runs.remove(&self.key);
    }
}

impl TerminateSwitch {
    pub fn is_on(&self) -> bool {
        self.0.lock().is_on
    }

    pub fn set(&self, is_on: bool) {
        let mut state = self.0.lock();
        state.is_on = is_on;
        if is_on {
            let runs: Vec<_> = state.runs.values().filter_map(Weak::upgrade).collect();
            // A run that stops drops its subscription, which takes this lock.
            drop(state);
            runs.iter().for_each(|run| run.stop(Status::Cancelled));
        }
    }

    /// Has `run` stopped when the switch is turned on. Fails if it is on already.
    pub fn subscribe(self: &Arc<Self>, run: Weak<dyn Stop>) -> Result<Subscription> {
        let mut state = self.0.lock();
        if state.is_on {
            bail!(Cancelled, "the run options are terminated; set terminate to false to use them again");
        }
        state.last_key += 1;
        let key = state.last_key;
        state.runs.insert(key, run);
        Ok(Subscription { switch: self.clone(), key })
    }
}
