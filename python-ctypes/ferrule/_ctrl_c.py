"""Lets Ctrl-C stop a run on the main thread, which costs far less than handing the run to another.

Python's own handler writes each signal to a wake-up descriptor. During such a run that is a pipe, and the
thread that reads it terminates the run. Python then raises `KeyboardInterrupt` as the native call returns.
"""

import contextlib
import os
import selectors
import signal
import threading
from collections.abc import Callable

from ._errors import CancelledError
from ._future import SLICE
from ._read import Outputs
from ._run_options import RunOptions


class _Watcher:
    def __init__(self) -> None:
        source, self.descriptor = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
        thread = threading.Thread(target=self._serve, args=(source,), name="ferrule-ctrl-c", daemon=True)
        thread.start()
        if thread.native_id == threading.get_native_id():
            raise RuntimeError("a green thread cannot run during a native call")
        self.options = RunOptions()

    def watch(self, attempt: Callable[[RunOptions], Outputs]) -> Outputs:
        while True:
            try:
                return attempt(self.options)
            except CancelledError:
                # A new Ctrl-C would have been raised instead, so this is the trace of an earlier one.
                self.options.terminate = False
            except KeyboardInterrupt:
                self.options.terminate = False
                raise

    def _serve(self, source: int) -> None:
        # Waiting in a selector rather than in `read` lets other green threads run.
        with contextlib.suppress(OSError), selectors.DefaultSelector() as selector:
            selector.register(source, selectors.EVENT_READ)
            while selector.select() and (signals := os.read(source, 64)):
                if signal.SIGINT in signals:
                    self.options.terminate = True


# One for each process from this one back, because a forked child has the handle but not the thread.
_watchers: list[_Watcher] = []
_watcher: _Watcher | None = None
_cannot_watch = False


def _after_fork() -> None:
    global _watcher
    _watcher = None


os.register_at_fork(after_in_child=_after_fork)


def own_handles() -> int:
    """The handles that this module keeps for as long as the process lives."""
    return len(_watchers)


def is_unheeded(timeout: float, options: RunOptions | None) -> bool:
    """Whether such a run, on this thread, could keep Ctrl-C waiting."""
    is_watched = _watcher is not None and options is _watcher.options
    return timeout > SLICE and not is_watched and threading.get_ident() == threading.main_thread().ident


def run(attempt: Callable[[RunOptions], Outputs]) -> Outputs | None:
    """Calls `attempt` with options that Ctrl-C terminates, unless the host handles signals in its own way."""
    global _watcher, _cannot_watch
    if _cannot_watch or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return None
    previous = None
    try:
        # No real thread may be able to start, or this may not be the one that Python takes signals on.
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            if _watcher is None:
                _watchers.append(_watcher := _Watcher())
            previous = signal.set_wakeup_fd(_watcher.descriptor, warn_on_full_buffer=False)
            # Ctrl-C just after that call leaves the descriptor in place.
            previous = -1 if previous == _watcher.descriptor else previous
        # An event loop that has the descriptor would miss signals, so it is never borrowed again.
        _cannot_watch = previous != -1
        return None if _cannot_watch or _watcher is None else _watcher.watch(attempt)
    finally:
        if previous is not None:
            signal.set_wakeup_fd(previous)
