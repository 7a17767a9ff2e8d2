//! The host's channels to one worker, and the count of the calls that use them.

use std::sync::{Arc, Weak};

use bytes::Bytes;

use super::channel::Channel;
use super::wire::Settings;
use crate::engine::RunSettings;
use crate::options::RunConfig;
use crate::sync::Mutex;
use crate::sys::Socket;

/// Only [`MAX_LARGE_IDLE`] idle channels keep more shared memory than this.
const LARGE_MEMORY: usize = 1 << 20;
const MAX_LARGE_IDLE: usize = 4;

/// The host's end of a channel.
pub(super) struct PooledChannel {
    pub id: u64,
    pub channel: Channel,
    /// The run options and adapters that the worker remembers for this channel.
    pub sent_settings: Option<(RunConfig, Vec<Bytes>)>,
}

impl PooledChannel {
    /// What to send so that the worker uses `settings`.
    pub fn settings_to_send(&mut self, settings: &RunSettings) -> Settings {
        let same_adapters = |sent: &[Bytes]| {
            sent.iter().map(|bytes| bytes.as_ptr()).eq(settings.adapters.iter().map(|bytes| bytes.as_ptr()))
        };
        if self.sent_settings.as_ref().is_some_and(|sent| sent.0 == settings.config && same_adapters(&sent.1))
        {
            return Settings::Unchanged;
        }
        self.sent_settings = Some((settings.config.clone(), settings.adapters.clone()));
        Settings::New(settings.config.clone(), settings.adapters.clone())
    }

    fn is_large(&self) -> bool {
        self.channel.memory.size() > LARGE_MEMORY
    }
}

#[derive(Default)]
pub(super) struct ChannelPool(Mutex<State>);

#[derive(Default)]
struct State {
    /// The most recently used comes last.
    idle: Vec<PooledChannel>,
    /// How many of `idle`, from its start, no call has taken since the last [`ChannelPool::shrink`].
    unused: usize,
    /// The sockets of all channels, idle or not.
    sockets: Vec<Weak<Socket>>,
    calls: usize,
    is_retired: bool,
    is_closed: bool,
}

/// The worker takes no new calls.
pub(super) struct Retired;

impl ChannelPool {
    /// Counts a call, and gives it an idle channel if there is one.
    pub fn begin_call(&self) -> Result<Option<PooledChannel>, Retired> {
        let mut state = self.0.lock();
        if state.is_retired {
            return Err(Retired);
        }
        state.calls += 1;
        let channel = state.idle.pop();
        state.unused = state.unused.min(state.idle.len());
        Ok(channel)
    }

    /// Takes back a channel that can be used again. True if that was the last call on a retired worker.
    pub fn end_call(&self, mut channel: Option<PooledChannel>) -> bool {
        let mut state = self.0.lock();
        state.calls -= 1;
        let has_room = |channel: &mut PooledChannel| {
            !channel.is_large() || state.idle.iter().filter(|idle| idle.is_large()).count() < MAX_LARGE_IDLE
        };
        if !state.is_retired
            && let Some(channel) = channel.take_if(has_room)
        {
            state.idle.push(channel);
        }
        state.is_retired && state.calls == 0
    }

    /// Makes [`Self::close`] apply to a new channel.
    pub fn register(&self, channel: &Channel) {
        let mut state = self.0.lock();
        state.sockets.retain(|socket| socket.strong_count() > 0);
        state.sockets.push(Arc::downgrade(&channel.socket));
        if state.is_closed {
            channel.socket.shut_down();
        }
    }

    /// Closes the channels that were not used since the last time, but keeps one. Their threads in the worker end.
    pub fn shrink(&self) {
        let mut state = self.0.lock();
        let count = state.unused.min(state.idle.len().saturating_sub(1));
        let _closed: Vec<_> = state.idle.drain(..count).collect();
        state.unused = state.idle.len();
        // Unmapping can be slow, so it is done without the lock.
        drop(state);
    }

    /// Refuses new calls.
    pub fn retire(&self) {
        self.0.lock().is_retired = true;
    }

    pub fn is_retired(&self) -> bool {
        self.0.lock().is_retired
    }

    /// Refuses new calls, and ends the wait of every call. The worker's death alone would not, if a forked child
    /// holds a copy of its end of a socket.
    pub fn close(&self) {
        let mut state = self.0.lock();
        (state.is_retired, state.is_closed) = (true, true);
        state.sockets.drain(..).filter_map(|socket| socket.upgrade()).for_each(|socket| socket.shut_down());
        drop(state);
        self.close_idle();
    }

    pub fn close_idle(&self) {
        let _closed = std::mem::take(&mut self.0.lock().idle);
    }
}
