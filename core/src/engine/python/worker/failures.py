"""Turning exceptions into Ferrule's errors."""

from __future__ import annotations

import os
import sys
import traceback
from pathlib import Path

# The C ABI cuts a message at 2 KiB, which would lose the innermost frames. So a long one loses its middle
# here, and leaves room for what callers put before it.
HEAD_BYTES, TAIL_BYTES = 600, 1100


class Refusal(Exception):
    """A failure whose message says all, so that it needs no traceback. `status` is a variant of `Status`."""

    def __init__(self, status: str, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.status, self.option = status, option


def describe(error: BaseException, folder: Path, is_loading: bool) -> dict[str, str | None]:
    """The fields of the error for an exception. Paths in `folder` become places in the package."""
    if isinstance(error, Refusal):
        status, message, option = error.status, str(error), error.option
    elif isinstance(error, ModuleNotFoundError) and error.name:
        status, option = "NotFound" if is_loading else "Engine", "python"
        message = (
            f'the interpreter "{sys.executable}" has no module "{error.name}"; install it there with pip, or '
            f'set the option "python" to an interpreter that has it\n{format_traceback(error)}'
        )
    else:
        status, option = "OutOfMemory" if is_out_of_memory(error) else "Engine", None
        message = f"the model raised {summary(error)}\n{format_traceback(error)}"
    text = (
        message.replace(f"{folder}{os.sep}", "")
        .rstrip()
        .replace("\0", "\\0")
        .encode(errors="backslashreplace")
    )
    if len(text) > HEAD_BYTES + TAIL_BYTES:
        text = text[:HEAD_BYTES] + b"\n...\n" + text[-TAIL_BYTES:]
    return {"status": status, "message": text.decode(errors="ignore"), "option": option}


def is_out_of_memory(error: BaseException) -> bool:
    # PyTorch has a class for this only on a GPU.
    is_of_pytorch = type(error).__name__ == "OutOfMemoryError" or "DefaultCPUAllocator: " in summary(error)
    return isinstance(error, MemoryError) or is_of_pytorch


def summary(error: BaseException) -> str:
    """The exception's class and message, in one line."""
    lines = [line for line in traceback.format_exception_only(type(error), error) if not line.startswith(" ")]
    lines = lines[0].strip().splitlines()
    # TorchScript puts its own traceback first, and the cause last.
    return lines[-1] if "TorchScript interpreter" in lines[0] else lines[0]


def format_traceback(error: BaseException) -> str:
    """The traceback as Python prints it, without the frames of the worker and of `import`."""
    report, hidden = (
        traceback.TracebackException.from_exception(error),
        (os.path.dirname(__file__), "<frozen"),
    )
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(hidden)]
    text = "".join(report.format())
    # One line alone would only repeat the summary.
    return text if text.count("\n") > 1 else ""
