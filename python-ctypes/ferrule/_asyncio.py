"""Awaiting futures. It is imported on first use, because importing `asyncio` is slow."""

import asyncio
import collections
import concurrent.futures
import weakref
from collections.abc import Generator
from typing import Any, TypeVar

T = TypeVar("T")


class _Waker:
    """Wakes one event loop once for all the futures that end together, where `wrap_future` would for each."""

    def __init__(self) -> None:
        self._waiters: collections.deque[asyncio.Future[None]] = collections.deque()
        self._is_scheduled = False

    def wake(self, waiter: asyncio.Future[None]) -> None:
        """Any thread may call this."""
        self._waiters.append(waiter)
        if not self._is_scheduled:
            self._is_scheduled = True
            try:
                waiter.get_loop().call_soon_threadsafe(self._resume_all)
            except BaseException:
                self._is_scheduled = False
                if not waiter.get_loop().is_closed():
                    raise
                self._waiters.clear()

    def _resume_all(self) -> None:
        self._is_scheduled = False
        while self._waiters:
            waiter = self._waiters.popleft()
            if not waiter.done():
                waiter.set_result(None)


_wakers: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Waker] = weakref.WeakKeyDictionary()


def wait_for(future: concurrent.futures.Future[T]) -> Generator[Any, None, T]:
    """The body of `await future`. Cancelling either the task or the future cancels the other."""
    loop = asyncio.get_running_loop()
    waker = _wakers.get(loop) or _wakers.setdefault(loop, _Waker())
    waiter = loop.create_future()
    future.add_done_callback(lambda _: waker.wake(waiter))
    try:
        yield from waiter
    except asyncio.CancelledError:
        future.cancel()
        raise
    if future.cancelled():
        raise asyncio.CancelledError
    return future.result()
