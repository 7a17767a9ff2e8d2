"""Process-wide options, versions and counters."""

from __future__ import annotations

import ctypes
import dataclasses
import os
import sys
from typing import TYPE_CHECKING, Any

from . import _abi, _ctrl_c, _future, _logs, _wheels
from ._keywords import ProcessKeywords
from ._library import absolute_path, call, get, get_text, lib
from ._options import flatten, items_of, to_text
from ._read import fetch

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The `plugins` process option, which `providers` adds to.
_plugins: list[str] = []


@dataclasses.dataclass(frozen=True)
class Counters:
    """What is alive in this process, for tests of leaks."""

    live_handles: int
    """Objects that are not closed or collected, and arrays over native memory."""
    live_bytes: int
    """The bytes that blobs own or have adopted."""
    arena_used_bytes: int
    """The bytes in the arena's large blocks that blobs, weights and runs use."""
    arena_idle_bytes: int
    """The bytes that the arena keeps for reuse, and that `trim` would return."""


def configure(**options: Unpack[ProcessKeywords]) -> None:
    """Sets process options."""
    for key, value in flatten(options).items():
        if key == "plugins":
            # They are registered again later, when a relative path could name another file.
            value = [_absolute_if_present(path) for path in items_of(value)]
        call(lib.ferrule_configure, *to_text("process", key, value))
        if key == "plugins":
            _plugins[:] = value


def _absolute_if_present(path: Any) -> Any:
    return absolute_path(path) if isinstance(path, str | os.PathLike) and os.path.exists(path) else path


def providers() -> list[str]:
    """The names that the `provider` option takes here, those of installed plugin wheels included."""
    configure(plugins=_wheels.with_plugins({"plugins": _plugins})["plugins"])
    return list(fetch(lib.ferrule_providers))


def runtime_version() -> str:
    """The version of ONNX Runtime, which this loads if need be."""
    return get_text(lib.ferrule_runtime_version)


def counters() -> Counters:
    """Counts the native objects and memory that are alive."""
    raw = _abi.ferrule_counters(ctypes.sizeof(_abi.ferrule_counters))
    call(lib.ferrule_read_counters, raw)
    raw.live_handles -= _future.own_handles() + _ctrl_c.own_handles()
    return Counters(*(getattr(raw, field.name) for field in dataclasses.fields(Counters)))


def trim() -> int:
    """Gives the arena's idle memory back to the system, and returns how many bytes that was."""
    return get(lib.ferrule_trim)


def start() -> str:
    """Sets up logging and the defaults for Python, and returns the library's version."""
    _logs.connect()
    configure(log_level="warning")
    if path := _wheels.tensorflow():
        configure(tensorflow=path)
    # In a program that embeds or bundles Python, this is no interpreter.
    if os.path.basename(sys.executable or "").lower().startswith("python"):
        configure(python=sys.executable)
    return get_text(lib.ferrule_version)
