"""Async runs. One daemon thread reads finished runs from an inbox, so no native thread ever enters Python."""

from __future__ import annotations

import concurrent.futures
import ctypes
import functools
import threading
import time
from collections.abc import Callable, Generator, Iterable
from typing import Any

from . import _abi
from ._base_future import BaseFuture
from ._errors import ForkedError
from ._handle import Scope
from ._library import call, failure, get, import_lock, lib, lib_with_gil
from ._output_views import OutputViews
from ._read import Outputs
from ._request import seconds_of
from ._system import register_at_fork

# These have no argtypes, which makes them quicker, so each argument must be a ctypes object.
_post = lib_with_gil["ferrule_future_post"]
_views = lib_with_gil["ferrule_future_views"]
_release = lib_with_gil["ferrule_future_release"]


class Receiver:
    """Reads the outputs of finished runs that asked for the same names. Only the dispatcher uses it."""

    def __init__(self, names: tuple[str, ...]) -> None:
        memory = bytearray(ctypes.sizeof(_abi.ferrule_view) * len(names))
        views = (_abi.ferrule_view * len(names)).from_buffer(memory)
        self._outputs, self._error = OutputViews(names, views[:], memory), _abi.ferrule_error()
        self._arguments = ctypes.byref(views), ctypes.c_size_t(len(names)), ctypes.byref(self._error)

    def receive(self, future: ctypes.c_uint64) -> Outputs:
        try:
            if status := _views(future, *self._arguments):
                raise failure(status, self._error)
            return self._outputs.read()
        except BaseException:
            self._outputs.release()
            raise


@functools.cache
def _awaiter() -> Callable[[Future], Generator[Any, None, Outputs]]:
    with import_lock:
        from ._asyncio import wait_for
    return wait_for


class Future(BaseFuture[Outputs]):
    """A submitted run. It can be awaited, and `cancel` also stops a run that has started."""

    _id = 0
    _handle: ctypes.c_uint64
    _receiver: Receiver
    _dispatcher: _Dispatcher
    # Keeps the session alive: dropping it would close it, and so fail the run.
    _session: object
    # Handles of its own to the caller's blobs, so that no DLPack deleter runs on an engine thread.
    _blobs: Scope
    _is_being_delivered = False

    def __init__(self) -> None:
        raise TypeError("a Future comes from Session.submit")

    def cancel(self) -> bool:
        try:
            return super().cancel()
        finally:
            # This does nothing to a run that has ended.
            lib.ferrule_future_cancel(self._id, None)

    def __await__(self) -> Generator[Any, None, Outputs]:
        return _awaiter()(self)

    def _block(self, timeout: float | None) -> None:
        timeout = seconds_of(timeout)
        if self._dispatcher is not _dispatcher:
            raise ForkedError("the run was submitted before a fork, and ends only in the parent")
        if _dispatcher.is_current_thread():
            _dispatcher.deliver_now([self], timeout)
        else:
            super()._block(timeout)

    def _collect(self) -> None:
        """Takes the outputs or the error of a run that has ended."""
        outcome: Outputs | Exception | None = None
        try:
            if not self.cancelled():
                outcome = self._receiver.receive(self._handle)
        except Exception as error:
            outcome = error.with_traceback(None)
        _release(self._handle, None)
        # Its buffers need not live as long as the future.
        del self._receiver
        self._blobs.clear()
        if isinstance(outcome, Outputs):
            self.set_result(outcome)
        else:
            self.set_exception(outcome)


class _Dispatcher:
    """The thread that gives each future its result and runs its callbacks."""

    def __init__(self) -> None:
        self.inbox = ctypes.c_uint64()
        self.pending: dict[int, Future] = {}
        self.is_started = False
        self._thread_id = 0
        # Reentrant, because a signal handler may submit a run.
        self._start_lock = threading.RLock()
        self._serving_lock = threading.Lock()

    def start(self) -> None:
        with self._start_lock:
            if not self.inbox:
                call(lib.ferrule_inbox_new, self.inbox)
            if not self.is_started:
                threading.Thread(target=self._serve, name="ferrule-futures", daemon=True).start()
                self.is_started = True

    def is_current_thread(self) -> bool:
        return threading.get_ident() == self._thread_id

    def deliver_now(self, futures: list[Future], timeout: float | None) -> None:
        """Waits for these futures on the dispatcher's own thread, where a callback has asked for them."""
        start, done = time.monotonic(), ctypes.c_int32()
        for future in futures:
            if not future._is_being_delivered:
                left = -1 if timeout is None else max(start + timeout - time.monotonic(), 0)
                call(lib.ferrule_future_wait, future._id, left, done)
                if done:
                    self._deliver(future._id)

    def _deliver(self, handle: int) -> None:
        future = self.pending.get(handle)
        if future and not future._is_being_delivered:
            future._is_being_delivered = True
            try:
                future._collect()
            finally:
                # Removed last, or `drain` could miss a future that is not yet done.
                del self.pending[handle]
                future._session = None

    def _serve(self) -> None:
        # If Ctrl-C interrupted `start`, the next call started a second thread. Only one of them serves.
        if not self._serving_lock.acquire(blocking=False):
            return
        self._thread_id = threading.get_ident()
        tags = (ctypes.c_uint64 * 256)()
        while True:
            for tag in tags[: get(lib.ferrule_inbox_take, self.inbox, -1, tags, len(tags))]:
                try:
                    self._deliver(tag)
                except BaseException as error:
                    # A callback that calls sys.exit must not strand every later future.
                    report = (type(error), error, error.__traceback__, threading.current_thread())
                    threading.excepthook(threading.ExceptHookArgs(report))
                if self is not _dispatcher:
                    # A callback forked, and this is the child. The other futures belong to the parent.
                    return


_dispatcher = _Dispatcher()
_inherited_inboxes = 0


def _after_fork() -> None:
    global _dispatcher, _inherited_inboxes
    _dispatcher, _inherited_inboxes = _Dispatcher(), own_handles()


register_at_fork(after_in_child=_after_fork)


def own_handles() -> int:
    """How many handles this module keeps for as long as the process lives."""
    return _inherited_inboxes + bool(_dispatcher.inbox)


def submit(
    session: Any, function: Any, arguments: tuple[Any, ...], receiver: Receiver, blobs: Iterable[int]
) -> Future:
    """Queues a run with `function`. `blobs` are the caller's own among the inputs."""
    dispatcher = _dispatcher
    if not dispatcher.is_started:
        dispatcher.start()
    future = Future.__new__(Future)
    BaseFuture.__init__(future)
    future._receiver, future._dispatcher = receiver, dispatcher
    future._session, future._blobs = session, Scope()
    handle = future._handle = ctypes.c_uint64()
    error = _abi.ferrule_error()
    error_pointer = ctypes.byref(error)
    try:
        for blob in blobs:
            future._blobs.blob(lib.ferrule_blob_retain, blob)
        if status := function(*arguments, ctypes.byref(handle), error_pointer):
            raise failure(status, error)
    except BaseException:
        lib.ferrule_future_cancel(handle, None)
        raise
    finally:
        # Python raises KeyboardInterrupt only around calls and loops, so a queued run is always posted.
        if handle.value:
            future._id = handle.value
            dispatcher.pending[future._id] = future
            if status := _post(handle, dispatcher.inbox, handle, error_pointer):
                future.cancel()
                dispatcher._deliver(future._id)
                raise failure(status, error)
        else:
            future._blobs.clear()
    return future


def drain(session: Any, timeout: float | None) -> None:
    """Waits on the Python futures, because Ctrl-C cannot interrupt the native wait."""
    timeout, is_dispatcher = seconds_of(timeout), _dispatcher.is_current_thread()
    futures = [future for future in list(_dispatcher.pending.values()) if future._session is session]
    if is_dispatcher:
        _dispatcher.deliver_now(futures, timeout)
    if concurrent.futures.wait(futures, 0 if is_dispatcher else timeout).not_done or session.closed:
        # This raises the right error, unless the runs have ended by now and only await delivery.
        call(lib.ferrule_session_drain, session._id, 0)
        if is_dispatcher:
            _dispatcher.deliver_now(futures, None)
        concurrent.futures.wait(futures)
