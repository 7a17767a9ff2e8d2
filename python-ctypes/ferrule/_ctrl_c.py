"""Lets Ctrl-C stop a blocking run on the main thread.

Python runs no signal handler during a native call, so there are two ways. Both stop the run through private
run options, which no other run uses.

- With Python's default handler, the run stays on the main thread, which is far cheaper. Python writes each
  signal to its wake-up descriptor. During the run that is a socket, and a watcher thread that reads it
  terminates the run. Python then raises `KeyboardInterrupt` as the native call returns.
- If the host has its own handler or wake-up descriptor, the run moves to a new thread. The main thread waits
  and runs the host's handlers, and terminates the run if one of them raises.
"""

import _thread
import contextlib
import functools
import selectors
import signal
import socket
import threading
from collections.abc import Callable

from ._errors import CancelledError, Error
from ._read import Outputs
from ._request import seconds_of
from ._run_options import RunOptions
from ._system import register_at_fork

_MAX_DELAY = 0.05
"""The seconds for which a run may keep Python from seeing Ctrl-C."""

Attempt = Callable[[RunOptions | None], Outputs]

_set_wakeup_fd = functools.partial(signal.set_wakeup_fd, warn_on_full_buffer=False)


class _Watcher:
    """The socket that signals are written to, and the thread that reads it."""

    def __init__(self) -> None:
        self.options: RunOptions | None = None
        """The private options of the run under way."""
        source, sink = socket.socketpair()
        sink.setblocking(False)
        self.descriptor = sink.detach()
        # Waiting in a selector rather than in `read` lets other green threads run. It is made here, so that
        # every descriptor is open by the time the first run returns.
        self.selector = selectors.DefaultSelector()
        thread = threading.Thread(target=self._serve, args=(source,), name="ferrule-ctrl-c", daemon=True)
        thread.start()
        self.is_native_thread = thread.native_id != threading.get_native_id()
        """False for a green thread, which cannot run during a native call."""

    def _serve(self, source: socket.socket) -> None:
        with contextlib.suppress(OSError), source, self.selector as selector:
            selector.register(source, selectors.EVENT_READ)
            while selector.select() and (signals := source.recv(64)):
                if signal.SIGINT in signals:
                    self._terminate()

    def _terminate(self) -> None:
        if options := self.options:
            options._try_to_terminate()


# The private options of runs whose caller gave none.
_default_options: RunOptions | None = None
_inherited_options: list[RunOptions] = []
_watcher: _Watcher | None = None
_can_watch = True


def _after_fork() -> None:
    global _watcher, _default_options
    watcher, _watcher = _watcher, None
    if _default_options:
        # A thread of the parent may have held their native lock, so the child neither uses nor frees them.
        _inherited_options.append(_default_options)
        _default_options = None
    if watcher and watcher.options:
        # Another thread forked during a watched run. The child's signals must not go to the parent's socket.
        previous = signal.set_wakeup_fd(-1)
        if previous != watcher.descriptor:
            signal.set_wakeup_fd(previous)


register_at_fork(after_in_child=_after_fork)


def own_handles() -> int:
    """How many handles this module keeps for as long as the process lives."""
    return len(_inherited_options) + bool(_default_options)


def could_delay_ctrl_c(timeout: float | None) -> bool:
    """Whether a run with this timeout, made on this thread, needs `run`. One without a timeout never does."""
    if timeout is None or threading.get_ident() != threading.main_thread().ident:
        return False
    seconds = seconds_of(timeout)
    return seconds is None or seconds > _MAX_DELAY


def run(attempt: Attempt, options: RunOptions | None) -> Outputs:
    """Calls `attempt` with run options that act as `options` do, and that Ctrl-C also terminates."""
    global _default_options
    if options is not None:
        RunOptions._id_of(options, "options")
        terminations = options._terminations
    while True:
        if options is None:
            private = _default_options = _default_options or RunOptions()
        else:
            private = options._private_copy()
        try:
            return _run_watched(attempt, private) or _run_on_new_thread(attempt, private)
        except CancelledError:
            if options is not None and (options.terminate or options._terminations != terminations):
                raise
            # A new Ctrl-C would have been raised instead, so an earlier one left the options terminated.
            private.terminate = False
        except BaseException as error:
            if options is None and not isinstance(error, Error):
                # Ctrl-C or a signal handler may have terminated them.
                private.terminate = False
            raise


def _run_watched(attempt: Attempt, private: RunOptions) -> Outputs | None:
    """Runs on this thread. Returns None, without running, if signals cannot be watched."""
    global _watcher, _can_watch
    if not _can_watch or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return None
    if _watcher is None:
        try:
            _watcher = _Watcher()
        except (OSError, RuntimeError) as error:
            if isinstance(error.__context__, KeyboardInterrupt):
                # Interrupting `Thread.start` can make it fail to release a lock that it does not hold.
                raise error.__context__ from None
            _can_watch = False
            return None
    # A signal handler may start a run while another is under way.
    watcher, outer_options = _watcher, _watcher.options
    previous: list[int] = []
    try:
        watcher.options = private
        try:
            # `extend` stores the old descriptor before Ctrl-C can be raised, which an assignment would not.
            previous.extend(map(_set_wakeup_fd, (watcher.descriptor,)))
        except ValueError:
            # Python takes signals on another thread.
            return None
        # An event loop that has the descriptor would miss signals, so it is never borrowed again.
        _can_watch = watcher.is_native_thread and previous[0] in (-1, watcher.descriptor)
        return attempt(private) if _can_watch else None
    finally:
        try:
            if previous:
                signal.set_wakeup_fd(previous[0])
        finally:
            watcher.options = outer_options


def _run_on_new_thread(attempt: Attempt, private: RunOptions) -> Outputs:
    # `threading.Thread` is not used, because Ctrl-C can break the locking in its `start` and `join`.
    outcome: list[Outputs | BaseException] = []
    running = _thread.allocate_lock()
    running.acquire()

    def work() -> None:
        try:
            outcome.append(attempt(private))
        except BaseException as error:
            outcome.append(error)
        running.release()

    def wait() -> None:
        # A signal that another thread receives does not end a wait, so each wait is short.
        while not outcome:
            running.acquire(True, _MAX_DELAY)

    threads: list[int] = []
    try:
        with contextlib.suppress(RuntimeError):
            threads.extend(map(_thread.start_new_thread, (work,), ((),)))
        if not threads:
            # No thread can start, so Ctrl-C waits for the end of the run.
            work()
        wait()
    except BaseException:
        if threads:
            private._try_to_terminate()
            # The caller may write to its inputs once this returns.
            wait()
        raise
    if isinstance(outcome[0], Outputs):
        return outcome[0]
    # Popped, so that the traceback, which holds this frame, forms no reference cycle.
    raise outcome.pop()  # type: ignore[misc]
