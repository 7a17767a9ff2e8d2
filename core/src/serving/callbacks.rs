//! The one thread that runs callers' code, so that a slow callback delays neither runs nor deadlines.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};

use crate::error::Result;
use crate::sync::Mutex;
use crate::sys::{self, PerProcess};

type Callback = Box<dyn FnOnce() + Send>;

/// Sends callbacks to the thread, which is started at the first call.
pub(super) fn sender() -> Result<Sender<Callback>> {
    static SENDER: PerProcess<Mutex<Option<Sender<Callback>>>> = PerProcess::new();
    let mut started = SENDER.get_or_init(Mutex::default).lock();
    if let Some(sender) = &*started {
        return Ok(sender.clone());
    }
    let (sender, callbacks) = mpsc::channel::<Callback>();
    let serve = move || callbacks.iter().for_each(|callback| _ = catch_unwind(AssertUnwindSafe(callback)));
    sys::spawn("ferrule-notify", serve)?;
    Ok(started.insert(sender).clone())
}

/// If the thread cannot be started, `value` is dropped here instead.
pub(super) fn drop_on_callback_thread(value: impl Send + 'static) {
    _ = sender().map(|sender| sender.send(Box::new(move || drop(value))));
}
