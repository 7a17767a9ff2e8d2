"""The lifetime of native objects."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from . import _abi
from ._errors import ArgumentError, failure
from ._library import get, lib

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
    def _id_of(cls, value: object, what: str) -> int:
        """The id of an argument, or zero for None."""
        if value is None:
            return 0
        if not isinstance(value, cls):
            raise ArgumentError(f"{what} must be a ferrule.{cls.__name__}, not {type(value).__name__}")
        return value._id

    @property
    def closed(self) -> bool:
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

    def __del__(self) -> None:
        if not self._closed:
            self._release(self._id, None)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"a ferrule.{type(self).__name__} cannot be pickled or copied")


class Scope:
    """Temporary blobs, and the Python objects whose memory they borrow, for the length of a `with`."""

    __slots__ = ("blobs", "detaches", "kept", "outwaits")

    def __init__(self, *, detaches: bool = False, outwaits: bool = False) -> None:
        self.blobs: list[int] = []
        self.kept: list[object] = []
        self.detaches = detaches
        """Whether a submitted run outlasts the scope, and so must share no other library's memory."""
        self.outwaits = outwaits
        """Whether the scope lasts until a submitted run ends, which then needs no copy of its inputs."""

    def blob(self, function: Any, *arguments: object) -> int:
        """Calls a function that makes a blob."""
        handle = get(function, *arguments)
        self.blobs.append(handle)
        return handle

    def __enter__(self) -> Self:
        return self

    def clear(self, *exception: object) -> None:
        while self.blobs:
            lib.ferrule_blob_release(self.blobs.pop(), None)
        self.kept = []

    __exit__ = clear
