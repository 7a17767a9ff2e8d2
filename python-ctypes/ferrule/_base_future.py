"""A `concurrent.futures.Future` that has no lock for Ctrl-C or a fork to leave held.

The standard class is built on `threading.Condition`, which takes and releases its lock in Python code. A
`KeyboardInterrupt` raised in between leaves the lock held, and the thread that finishes futures then blocks
on it for good. Here each change of shared state is one operation on a dict or a deque, which is atomic.
"""

from __future__ import annotations

import collections
import concurrent.futures
import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures._base import CANCELLED, CANCELLED_AND_NOTIFIED, FINISHED, PENDING
from typing import Any, NamedTuple, TypeVar

from ._errors import CancelledError
from ._system import LONGEST_WAIT

T = TypeVar("T")


class _Outcome(NamedTuple):
    result: Any = None
    exception: BaseException | None = None


_CANCELLATION = _Outcome()


class _Event:
    """A `threading.Event` for one waiting thread, made of a lock that is held while the event is not set.

    `SimpleQueue.get` would not do: in Python 3.11 it blocks for good if its timeout passes as it starts.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.clear()

    def set(self) -> None:
        # Releasing fails if the event is already set.
        with contextlib.suppress(RuntimeError):
            self._lock.release()

    def clear(self) -> None:
        self._lock.acquire(blocking=False)

    def wait(self, timeout: float | None = None) -> None:
        end = time.monotonic() + (math.inf if timeout is None else timeout)
        while (left := end - time.monotonic()) > 0:
            if self._lock.acquire(timeout=min(left, LONGEST_WAIT)):
                return


class BaseFuture(concurrent.futures.Future[T]):
    """Any thread may wait for it or cancel it. One thread, which takes no signals, calls `_finish`."""

    def __init__(self) -> None:
        # Holds at most one entry, so that `setdefault` settles a race between `cancel` and `_finish`.
        self._outcome: dict[None, _Outcome] = {}
        self._is_finished = False
        self._callbacks: collections.deque[Callable[[Any], object]] = collections.deque()
        # The threads that are blocked in `result` or `exception`.
        self._events: set[_Event] = set()
        # For `_StandardWaiting`: the standard library's waiters, and the state that each thread is shown.
        self._standard_waiters: dict[Any, bool] = {}
        self._state_by_thread: dict[int, str] = {}

    def done(self) -> bool:
        return bool(self._outcome)

    def running(self) -> bool:
        return False

    def cancelled(self) -> bool:
        return self._outcome.get(None) is _CANCELLATION

    def cancel(self) -> bool:
        if not self._outcome and self._outcome.setdefault(None, _CANCELLATION) is _CANCELLATION:
            self._notify()
        return self.cancelled()

    def result(self, timeout: float | None = None) -> T:
        result: T
        result, exception = self._get_outcome(timeout)
        if exception is None:
            return result
        try:
            raise exception
        finally:
            # The traceback holds this frame, so these would form a reference cycle.
            del self, exception

    def exception(self, timeout: float | None = None) -> BaseException | None:
        return self._get_outcome(timeout).exception

    def add_done_callback(self, fn: Callable[[Any], object]) -> None:
        if self.done():
            self._call(fn)
            return
        self._callbacks.append(fn)
        if self.done():
            self._notify()

    def set_running_or_notify_cancel(self) -> bool:
        return not self.cancelled()

    def set_result(self, result: T) -> None:
        self._finish(_Outcome(result=result))

    def set_exception(self, exception: BaseException | None) -> None:
        self._finish(_Outcome(exception=exception))

    def __repr__(self) -> str:
        state = "cancelled" if self.cancelled() else "finished" if self.done() else "pending"
        return f"<{type(self).__name__} at {id(self):#x} state={state}>"

    def _block(self, timeout: float | None) -> None:
        """Returns when the future is done or the timeout has passed."""
        event = _Event()
        try:
            self._events.add(event)
            if not self.done():
                event.wait(timeout)
        finally:
            self._events.discard(event)

    def _get_outcome(self, timeout: float | None) -> _Outcome:
        if not self.done():
            self._block(timeout)
        if not self.done():
            raise concurrent.futures.TimeoutError
        if self.cancelled():
            raise CancelledError("the run was cancelled")
        return self._outcome[None]

    def _finish(self, outcome: _Outcome) -> None:
        """Ends the future, even a cancelled one. It also does what an interrupted `cancel` left undone."""
        self._outcome.setdefault(None, outcome)
        self._is_finished = True
        for waiter in self._standard_waiters.copy():
            self._notify_standard_waiter(waiter)
        self._notify()

    def _notify(self) -> None:
        for event in self._events.copy():
            event.set()
        while self._callbacks:
            try:
                callback = self._callbacks.popleft()
            except IndexError:
                # Another thread took the last one.
                return
            self._call(callback)

    def _call(self, callback: Callable[[Any], object]) -> None:
        try:
            callback(self)
        except Exception:
            logging.getLogger("concurrent.futures").exception("exception calling callback for %r", self)

    # The rest serves `concurrent.futures.wait` and `as_completed`, which use a future's private attributes.

    def _current_state(self) -> str:
        if not self.done():
            return PENDING
        if self.cancelled():
            return CANCELLED_AND_NOTIFIED if self._is_finished else CANCELLED
        return FINISHED

    def _notify_standard_waiter(self, waiter: Any) -> None:
        # Only the thread that removes a waiter notifies it.
        if not self._standard_waiters.pop(waiter, False):
            return
        if self.cancelled():
            waiter.add_cancelled(self)
        elif self._outcome[None].exception is None:
            waiter.add_result(self)
        else:
            waiter.add_exception(self)

    @property
    def _state(self) -> str:  # type: ignore[override]
        return self._state_by_thread.get(threading.get_ident()) or self._current_state()

    @property
    def _condition(self) -> _StandardWaiting:  # type: ignore[override]
        return _StandardWaiting(self)

    @property
    def _waiters(self) -> _StandardWaiting:  # type: ignore[override]
        return _StandardWaiting(self)


class _StandardWaiting:
    """Stands in for a future's `_condition` and `_waiters`.

    The standard library locks the futures, reads their states, appends a waiter to each and unlocks them. In
    place of a lock, `acquire` freezes the state that the calling thread reads, and `append` notifies the
    waiter of a future that has finished since.
    """

    def __init__(self, future: BaseFuture[Any]) -> None:
        self._future = future

    def acquire(self) -> None:
        self._future._state_by_thread[threading.get_ident()] = self._future._current_state()

    def release(self) -> None:
        self._future._state_by_thread.pop(threading.get_ident(), None)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass

    def append(self, waiter: Any) -> None:
        future = self._future
        if not isinstance(waiter.event, _Event):
            # Its own event has a `threading.Condition`, and nothing has used it yet.
            waiter.event = _Event()
        if future._state in (PENDING, CANCELLED):
            future._standard_waiters[waiter] = True
            if future._is_finished:
                future._notify_standard_waiter(waiter)

    def remove(self, waiter: Any) -> None:
        self._future._standard_waiters.pop(waiter, None)
