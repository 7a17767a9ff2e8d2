//! Keeping a forked child usable, whatever the parent's other threads were doing.
//!
//! A child has only the thread that forked, so a lock that another thread held stays locked for ever. Ferrule's
//! global locks are therefore taken before each fork and released after it ([`GlobalMutex`]). An engine's own
//! locks are out of reach, so a fork waits until no thread is in code that takes them ([`postpone_forks`]).

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::Condvar;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use crate::error::{Result, bail};
use crate::sync::{Mutex, MutexGuard, wait_until};

/// How long a fork waits for loads to end. After that it goes ahead, and the child cannot load models.
const MAX_FORK_DELAY: Duration = Duration::from_secs(60);

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Identifies a process among its ancestors and descendants, more cheaply than `getpid`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct ForkEpoch(u32);

impl ForkEpoch {
    pub fn current() -> Self {
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// False in a child that was forked after this value was made.
    #[inline]
    pub fn is_current(self) -> bool {
        self == Self::current()
    }
}

/// A mutex of any type.
trait AnyMutex: Sync {
    fn hold(&'static self) -> Box<dyn Any>;
}

impl<T: Send> AnyMutex for Mutex<T> {
    fn hold(&'static self) -> Box<dyn Any> {
        Box::new(self.lock())
    }
}

struct State {
    mutexes: Vec<&'static dyn AnyMutex>,
    /// The threads that hold a [`ForkDelay`].
    delaying_threads: usize,
    waiting_forks: usize,
    /// Whether this process is the child of a fork that could not wait any longer.
    has_inherited_locks: bool,
}

static STATE: Mutex<State> = Mutex::new(State {
    mutexes: Vec::new(),
    delaying_threads: 0,
    waiting_forks: 0,
    has_inherited_locks: false,
});
static CHANGED: Condvar = Condvar::new();
/// A fork takes this after every other lock, so a thread may start while any of them is held.
static THREAD_START: Mutex<()> = Mutex::new(());

type HeldLocks = (MutexGuard<'static, State>, Vec<Box<dyn Any>>);

thread_local! {
    /// How many [`ForkDelay`]s this thread holds.
    static DELAYS: Cell<usize> = const { Cell::new(0) };
    /// The locks that this thread holds while it forks.
    static HELD: RefCell<Option<HeldLocks>> = const { RefCell::new(None) };
}

/// Remembers that one static mutex is on the list of those that are held across a fork.
#[derive(Default)]
pub struct ForkRegistration(AtomicBool);

impl ForkRegistration {
    /// A mutex that is not on the list yet.
    pub const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    /// Puts `mutex` on the list. Call it before each lock. The mutex must be held only briefly, and never
    /// while another on the list is taken.
    #[inline]
    pub fn ensure<T: Send>(&self, mutex: &'static Mutex<T>) {
        if !self.0.load(Ordering::Acquire) {
            self.register(mutex);
        }
    }

    #[cold]
    fn register(&self, mutex: &'static dyn AnyMutex) {
        let mut state = STATE.lock();
        if !self.0.load(Ordering::Relaxed) {
            state.mutexes.push(mutex);
            self.0.store(true, Ordering::Release);
        }
    }
}

/// A static mutex that a forked child always finds unlocked. Hold it only briefly, and take no other meanwhile.
pub(crate) struct GlobalMutex<T>(Mutex<T>, ForkRegistration);

impl<T: Send> GlobalMutex<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value), ForkRegistration::new())
    }

    #[inline]
    pub fn lock(&'static self) -> MutexGuard<'static, T> {
        self.1.ensure(&self.0);
        self.0.lock()
    }
}

/// Makes forks by other threads wait until it is dropped.
pub struct ForkDelay(PhantomData<*const ()>);

/// For slow work that takes global locks, an engine's included. Calls may nest.
pub fn postpone_forks() -> Result<ForkDelay> {
    if DELAYS.get() == 0 {
        // Forks go first, or threads that take turns at loading would keep them waiting.
        let mut state = wait_until(&CHANGED, STATE.lock(), None, |state| state.waiting_forks == 0);
        if state.has_inherited_locks {
            bail!(
                Forked,
                "this process was forked during a load that took over {} s, so it may have inherited the \
                 engine's locks; set \"isolated\", or fork after the load",
                MAX_FORK_DELAY.as_secs()
            );
        }
        state.delaying_threads += 1;
    }
    DELAYS.set(DELAYS.get() + 1);
    Ok(ForkDelay(PhantomData))
}

impl Drop for ForkDelay {
    fn drop(&mut self) {
        DELAYS.set(DELAYS.get() - 1);
        if DELAYS.get() == 0 {
            STATE.lock().delaying_threads -= 1;
            CHANGED.notify_all();
        }
    }
}

/// Calls `start`, which starts a thread, while no fork is under way. glibc cleans a stack for reuse in several steps,
/// and a child that was forked between them would free the stack's thread-local storage twice.
pub(crate) fn between_forks<T>(start: impl FnOnce() -> T) -> T {
    let _no_fork = THREAD_START.lock();
    start()
}

/// 1 if the thread that forks is itself in a load, as in a log callback. It cannot wait for itself.
fn own_delays() -> usize {
    DELAYS.get().min(1)
}

pub(super) extern "C" fn before_fork() {
    let mut state = STATE.lock();
    state.waiting_forks += 1;
    state = wait_until(&CHANGED, state, Some(MAX_FORK_DELAY), |state| state.delaying_threads == own_delays());
    state.waiting_forks -= 1;
    let mut guards: Vec<_> = state.mutexes.iter().map(|mutex| mutex.hold()).collect();
    guards.push(THREAD_START.hold());
    _ = HELD.try_with(|held| held.replace(Some((state, guards))));
}

pub(super) extern "C" fn after_fork_in_parent() {
    _ = HELD.try_with(RefCell::take);
    CHANGED.notify_all();
}

pub(super) extern "C" fn after_fork_in_child() {
    FORKS.fetch_add(1, Ordering::Relaxed);
    if let Ok(Some((mut state, _guards))) = HELD.try_with(RefCell::take) {
        state.has_inherited_locks |= state.delaying_threads > own_delays();
        (state.delaying_threads, state.waiting_forks) = (own_delays(), 0);
    }
}
