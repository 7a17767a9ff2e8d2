"""Lets Ctrl-C stop a run on the main thread, which costs far less than handing the run to another.

Python's own handler writes each signal to a wake-up descriptor. During such a run that is a pipe, and the
thread that reads it terminates the run. Python then raises `KeyboardInterrupt` as the native call returns.
"""

import contextlib
import os
import signal
import threading
from collections.abc import Callable

from ._errors import CancelledError
from ._future import SLICE
from ._read import Outputs
from ._run_options import RunOptions


class _Watcher:
    def __init__(self) -> None:
        self.options = RunOptions()
        source, self.descriptor = os.pipe2(os.O_CLOEXEC)
        os.set_blocking(self.descriptor, False)
        threading.Thread(target=self._serve, args=(source,), name="ferrule-ctrl-c", daemon=True).start()

    def _serve(self, source: int) -> None:
        with contextlib.suppress(OSError):
            while signals := os.read(source, 64):
                if signal.SIGINT in signals:
                    self.options.terminate = True


# One for each process from this one back, because a forked child has the handle but not the thread.
_watchers: list[_Watcher] = []
_watcher: _Watcher | None = None
_is_descriptor_taken = False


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
    global _watcher, _is_descriptor_taken
    if _is_descriptor_taken or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return None
    if _watcher is None:
        _watchers.append(_watcher := _Watcher())
    watcher, previous = _watcher, -1
    try:
        previous = signal.set_wakeup_fd(watcher.descriptor, warn_on_full_buffer=False)
        # An event loop that has the descriptor would miss signals, so it is never borrowed again.
        _is_descriptor_taken = previous != -1
        while not _is_descriptor_taken:
            try:
                return attempt(watcher.options)
            except CancelledError:
                # A new Ctrl-C would have been raised instead, so this is the trace of an earlier one.
                watcher.options.terminate = False
        return None
    except KeyboardInterrupt:
        watcher.options.terminate = False
        raise
    finally:
        signal.set_wakeup_fd(previous)
