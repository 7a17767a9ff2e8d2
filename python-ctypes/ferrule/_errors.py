"""One exception class for each status of the C ABI."""

import concurrent.futures
from typing import ClassVar

from . import _abi


class Error(Exception):
    """The base of all that Ferrule raises."""

    status: ClassVar[int] = _abi.FERRULE_INTERNAL
    """The status code of the C ABI."""

    index: int | None = None
    """The position of the image or of the table's row at fault."""
    detail: str | None = None
    """For an error with an `index`, the message without its leading "image 3: " or "row 3: "."""
    column: str | None = None
    """The name of the table's column at fault, or of one that the table lacks."""
    input: str | None = None
    """The name of the input at fault."""
    output: str | None = None
    """The name of the output at fault."""
    file: str | None = None
    """The path of the file at fault."""
    option: str | None = None
    """The key of the option at fault, or of the one that would supply what is missing."""


class ArgumentError(Error, ValueError, TypeError):
    """An argument or option is malformed, unknown or of the wrong type."""

    status = _abi.FERRULE_BAD_ARGUMENT


class ClosedError(Error):
    """The object, or the session behind it, was closed."""

    status = _abi.FERRULE_CLOSED


class SpecError(Error, ValueError):
    """A value does not fit the model's specs."""

    status = _abi.FERRULE_SPEC_MISMATCH


class NotFoundError(Error):
    """A file, library or named thing does not exist."""

    status = _abi.FERRULE_NOT_FOUND


class ModelError(Error):
    """The model is damaged, invalid or not a model."""

    status = _abi.FERRULE_BAD_MODEL


class UnsupportedError(Error):
    """The request is valid, but this build or engine cannot serve it."""

    status = _abi.FERRULE_UNSUPPORTED


class LimitError(Error):
    """A stated limit was exceeded."""

    status = _abi.FERRULE_LIMIT


class OutOfMemoryError(Error, MemoryError):
    """Memory could not be allocated."""

    status = _abi.FERRULE_OUT_OF_MEMORY


class BufferTooSmallError(Error):
    """The caller's buffer is too small."""

    status = _abi.FERRULE_BUFFER_TOO_SMALL


class IoError(Error, OSError):
    """Reading or writing a file failed."""

    status = _abi.FERRULE_IO


class BusyError(Error):
    """Another call is using the object."""

    status = _abi.FERRULE_BUSY


class DeadlineError(Error, TimeoutError):
    """The timeout passed."""

    status = _abi.FERRULE_DEADLINE


class CancelledError(Error, concurrent.futures.CancelledError):
    """The run was cancelled or terminated."""

    status = _abi.FERRULE_CANCELLED


class OverloadedError(Error):
    """The session's queue is full."""

    status = _abi.FERRULE_OVERLOADED


class ForkedError(Error):
    """The object was made before a fork and cannot work in the child."""

    status = _abi.FERRULE_FORKED


class WorkerError(Error):
    """The worker process of an isolated session died."""

    status = _abi.FERRULE_WORKER_DIED


class EngineError(Error):
    """The engine failed while running the model."""

    status = _abi.FERRULE_ENGINE


class InternalError(Error):
    """A bug in Ferrule."""


BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()} | {_abi.FERRULE_BAD_HANDLE: ClosedError}


def with_fields(error: Error, **fields: object) -> Error:
    """Sets attributes such as `input`. They are in the instance's dict, which pickling keeps."""
    vars(error).update(fields)
    return error
