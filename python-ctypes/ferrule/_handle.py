"""The lifetime of native objects."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any, ClassVar

from . import _abi
from ._errors import ArgumentError
from ._library import call, failure, lib

if TYPE_CHECKING:
    from typing_extensions import Self


class Handle:
    """Gives `close`, `with` and finalization to an object that owns one handle.

    The id stays after `close`. The library refuses a stale id, so no lock is needed against other threads.
    """

    _release: ClassVar[Any]
    _id = 0
    _closed = False

    @classmethod
    def _own(cls, handle: int) -> Self:
        self = cls.__new__(cls)
        self._id = handle
        return self

    @classmethod
    def _from_call(cls, function: Any, *arguments: object) -> Self:
        """A new object that owns the handle which `function` makes."""
        self = cls.__new__(cls)
        self._create(function, *arguments)
        return self

    def _create(self, function: Any, *arguments: object) -> None:
        handle = ctypes.c_uint64()
        try:
            call(function, *arguments, handle)
        finally:
            # Ctrl-C during the call is raised as it returns, and must not leak what the call made.
            self._id = handle.value

    @classmethod
    def _id_of(cls, value: object, what: str) -> int:
        """The id of an argument, or zero for None."""
        if value is None:
            return 0
        if not isinstance(value, cls):
            raise ArgumentError(f"{what} must be a ferrule.{cls.__name__}, not {type(value).__name__}")
        return value._id

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._closed

    def close(self) -> None:
        """Frees the object once no call is using it. It may be called again, and from any thread."""
        error = _abi.ferrule_error()
        status = self._release(self._id, error)
        if status not in (_abi.FERRULE_OK, _abi.FERRULE_BAD_HANDLE):
            raise failure(status, error)
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} closed>" if self._closed else self._describe()

    def _describe(self) -> str:
        """The repr of an open object."""
        return f"<{type(self).__name__}>"

    def __del__(self) -> None:
        if not self._closed:
            self._release(self._id, None)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"a ferrule.{type(self).__name__} cannot be pickled or copied")


class Scope:
    """Temporary blobs, and the Python objects whose memory they borrow, for the length of a `with`."""

    __slots__ = ("blobs", "copies_dlpack", "kept")

    def __init__(self, *, copies_dlpack: bool = False) -> None:
        self.blobs: list[int] = []
        self.kept: list[object] = []
        self.copies_dlpack = copies_dlpack
        """For a submitted run, which outlasts the scope and so must not share another library's memory."""

    def blob(self, function: Any, *arguments: object) -> int:
        """Calls a function that makes a blob, which the scope then owns."""
        handle, error = ctypes.c_uint64(), _abi.ferrule_error()
        try:
            if status := function(*arguments, handle, error):
                raise failure(status, error)
        finally:
            self.blobs.append(handle.value)
        return handle.value

    def __enter__(self) -> Self:
        return self

    def clear(self, *exception: object) -> None:
        while self.blobs:
            lib.ferrule_blob_release(self.blobs.pop(), None)
        self.kept = []

    __exit__ = clear
