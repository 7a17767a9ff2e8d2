"""What to run, as the C ABI takes it."""

import ctypes
import math
from collections.abc import Iterable, Mapping
from typing import Any

from . import _abi
from ._errors import ArgumentError
from ._handle import Scope
from ._library import c_array, c_text
from ._run_options import RunOptions
from ._spec import TensorSpec
from ._write import named_blob

Inputs = Mapping[str, Any]


def check_mapping(values: object, what: str) -> None:
    if not isinstance(values, Mapping):
        raise ArgumentError(f"{what} must be a dict of names to values, not {type(values).__name__}")


def names_of(outputs: Iterable[str] | None) -> tuple[str, ...]:
    """The outputs that were asked for. None of them means all."""
    if outputs is None:
        return ()
    return (outputs,) if isinstance(outputs, str) else tuple(outputs)


def c_names(names: Iterable[str], what: str) -> Any:
    return c_array(ctypes.c_char_p, [c_text(name, what) for name in names])


def c_timeout(timeout: float | None) -> float:
    """To the library 0 is no limit, while in Python 0 or less is a budget that is spent."""
    if timeout is None or timeout == math.inf:
        return 0.0
    return max(float(timeout), 1e-9)


def blobs_of(inputs: Inputs, specs: Mapping[str, TensorSpec], scope: Scope) -> dict[str, int]:
    check_mapping(inputs, "inputs")
    return {
        name: named_blob(f'input "{name}"', value, specs.get(name), scope) for name, value in inputs.items()
    }


def request(
    blobs: Mapping[str, int],
    outputs: tuple[str, ...] = (),
    timeout: float | None = None,
    options: RunOptions | None = None,
) -> _abi.ferrule_request:
    return _abi.ferrule_request(
        struct_size=ctypes.sizeof(_abi.ferrule_request),
        input_names=c_names(blobs, "an input's name"),
        inputs=c_array(ctypes.c_uint64, blobs.values()),
        input_count=len(blobs),
        output_names=c_names(outputs, "an output's name") if outputs else None,
        output_count=len(outputs),
        options=RunOptions._id_of(options, "options"),
        timeout=c_timeout(timeout),
    )
