"""Async runs. One daemon thread hears of their ends from an inbox, so no native thread ever enters Python."""

from __future__ import annotations

import concurrent.futures
import ctypes
import os
import threading
import time
from collections.abc import Generator
from typing import Any

from . import _abi
from ._errors import CancelledError, ForkedError
from ._handle import Scope
from ._library import call, get, lib
from ._read import Outputs, fetch_outputs

SLICE = 0.05
"""The seconds for which a native wait may keep Python from seeing Ctrl-C."""


class Future(concurrent.futures.Future[Outputs]):
    """A submitted run. It can be awaited, and `cancel` also stops a run that has started."""

    _id: int
    _names: tuple[str, ...]
    _process: int
    # Dropping the session would close it, and so fail the run.
    _session: object
    # Its own handles to the caller's blobs, so that no DLPack deleter runs on an engine thread.
    _blobs: Scope
    _is_claimed = False

    def __init__(self) -> None:
        raise TypeError("a Future comes from Session.submit")

    def cancel(self) -> bool:
        cancelled = super().cancel()
        if cancelled:
            lib.ferrule_future_cancel(self._id, None)
        return cancelled

    def result(self, timeout: float | None = None) -> Outputs:
        timeout = self._prepare_wait(timeout)
        try:
            return super().result(timeout)
        except concurrent.futures.CancelledError:
            if self.cancelled():
                raise CancelledError("the run was cancelled") from None
            raise

    def exception(self, timeout: float | None = None) -> BaseException | None:
        return super().exception(self._prepare_wait(timeout))

    def __await__(self) -> Generator[Any, None, Outputs]:
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def _prepare_wait(self, timeout: float | None) -> float | None:
        """Sees to the two cases where no other thread will deliver the result. Returns the time left."""
        if self._process != os.getpid() and not self.done():
            raise ForkedError("the run was submitted before a fork, and ends only in the parent")
        if threading.current_thread() is not _courier.thread or self.done():
            return timeout
        _courier.fetch([self], timeout)
        return 0

    def _settle(self) -> None:
        outcome: Outputs | Exception | None = None
        try:
            if not self.cancelled():
                outcome = fetch_outputs(self._names, lib.ferrule_future_outputs, self._id)
        except Exception as error:
            outcome = error.with_traceback(None)
        lib.ferrule_future_release(self._id, None)
        self._blobs.clear()
        if self.set_running_or_notify_cancel():
            if isinstance(outcome, Outputs):
                self.set_result(outcome)
            else:
                self.set_exception(outcome)


class _Courier:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.thread: threading.Thread | None = None
        self.inbox = 0
        self.pending: dict[int, Future] = {}

    def watch(self, future: Future) -> None:
        if self.thread is None:
            self._start()
        self.pending[future._id] = future
        call(lib.ferrule_future_post, future._id, self.inbox, future._id)

    def deliver(self, handle: int) -> None:
        future = self.pending.get(handle)
        if future and not future._is_claimed:
            future._is_claimed = True
            try:
                future._settle()
            finally:
                # Only now, or `drain` could miss a future that is not yet done.
                del self.pending[handle]
                future._session = None

    def fetch(self, futures: list[Future], timeout: float | None) -> None:
        """Delivers these out of turn, for a callback that waits for them on the courier's own thread."""
        start = time.monotonic()
        for future in futures:
            left = -1 if timeout is None else max(start + timeout - time.monotonic(), 0)
            if not future._is_claimed and _wait(future._id, left):
                self.deliver(future._id)

    def _start(self) -> None:
        with self.lock:
            if self.thread is None:
                self.inbox = self.inbox or get(lib.ferrule_inbox_new)
                thread = threading.Thread(target=self._serve, name="ferrule-futures", daemon=True)
                thread.start()
                self.thread = thread

    def _serve(self) -> None:
        tags = (ctypes.c_uint64 * 256)()
        while True:
            for tag in tags[: get(lib.ferrule_inbox_take, self.inbox, -1, tags, len(tags))]:
                try:
                    self.deliver(tag)
                except BaseException as error:
                    # A callback that calls sys.exit must not strand every later future.
                    report = (type(error), error, error.__traceback__, self.thread)
                    threading.excepthook(threading.ExceptHookArgs(report))


_courier = _Courier()
_inherited_inboxes = 0


def _after_fork() -> None:
    global _courier, _inherited_inboxes
    _courier, _inherited_inboxes = _Courier(), own_handles()


os.register_at_fork(after_in_child=_after_fork)


def own_handles() -> int:
    """The handles that this module keeps for as long as the process lives."""
    return _inherited_inboxes + bool(_courier.inbox)


def _wait(handle: int, seconds: float) -> bool:
    done = ctypes.c_int32()
    call(lib.ferrule_future_wait, handle, seconds, done)
    return bool(done.value)


def submit(session: Any, request: _abi.ferrule_request, names: tuple[str, ...], shared: list[int]) -> Future:
    future = Future.__new__(Future)
    super(Future, future).__init__()
    future._names, future._process, future._session = names, os.getpid(), session
    future._id, future._blobs = 0, Scope()
    try:
        for handle in shared:
            future._blobs.blob(lib.ferrule_blob_retain, handle)
        future._id = get(lib.ferrule_session_submit, session._id, request)
        _courier.watch(future)
    except BaseException:
        _courier.pending.pop(future._id, None)
        future.cancel()
        lib.ferrule_future_release(future._id, None)
        future._blobs.clear()
        raise
    return future


def drain(session: Any, timeout: float | None) -> None:
    """Waits for the futures themselves, which Ctrl-C can interrupt, unlike the native wait."""
    futures = [future for future in list(_courier.pending.values()) if future._session is session]
    is_courier = threading.current_thread() is _courier.thread
    if is_courier:
        _courier.fetch(futures, timeout)
    if concurrent.futures.wait(futures, 0 if is_courier else timeout).not_done or session.closed:
        # This raises the right error, unless the runs have ended by now and only await delivery.
        call(lib.ferrule_session_drain, session._id, 0)
        if is_courier:
            _courier.fetch(futures, None)
        concurrent.futures.wait(futures)


def run_interruptibly(session: int, request: _abi.ferrule_request, names: tuple[str, ...]) -> Outputs:
    """Runs on another thread, so that this one can take signals. It outlasts all use of the inputs."""
    handle = ctypes.c_uint64()
    try:
        call(lib.ferrule_session_submit, session, request, handle)
        while not _wait(handle.value, SLICE):
            pass
        return fetch_outputs(names, lib.ferrule_future_outputs, handle)
    except BaseException:
        try:
            lib.ferrule_future_cancel(handle, None)
        finally:
            lib.ferrule_future_wait(handle, -1, ctypes.c_int32(), None)
        raise
    finally:
        lib.ferrule_future_release(handle, None)
