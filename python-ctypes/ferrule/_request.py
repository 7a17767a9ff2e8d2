"""Builds the request struct that the C ABI takes for a run."""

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
from ._table import TableLike, is_table, table_of
from ._write import named_blob

Inputs = Mapping[str, Any]


def check_mapping(values: object, what: str) -> None:
    if not isinstance(values, Mapping):
        raise ArgumentError(f"{what} must be a dict of names to values, not {type(values).__name__}")


def names_of(outputs: Iterable[str] | None) -> tuple[str, ...]:
    """The names of the outputs that were asked for. An empty tuple means all outputs."""
    if outputs is None:
        return ()
    return (outputs,) if isinstance(outputs, str) else tuple(outputs)


def c_names(names: Iterable[str], what: str) -> Any:
    return c_array(ctypes.c_char_p, [c_text(name, what) for name in names])


def seconds_of(timeout: float | None) -> float | None:
    """Checks a timeout. None stands for no limit."""
    if timeout is None:
        return None
    try:
        seconds = float(timeout)
    except (TypeError, ValueError):
        seconds = math.nan
    if math.isnan(seconds):
        raise ArgumentError(f"the timeout is {timeout!r}; give a number of seconds, or None for no limit")
    return None if seconds == math.inf else seconds


def c_timeout(seconds: float | None) -> float:
    """To the library a timeout of 0 means no limit, while in Python 0 or less has already passed."""
    return 0.0 if seconds is None else max(seconds, 1e-9)


def blobs_of(inputs: Inputs, specs: Mapping[str, TensorSpec], scope: Scope) -> dict[str, int]:
    check_mapping(inputs, "inputs")
    return {name: named_blob("input", name, value, specs.get(name), scope) for name, value in inputs.items()}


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
        timeout=c_timeout(seconds_of(timeout)),
    )


def table_request(
    table: TableLike,
    session: int,
    scope: Scope,
    outputs: tuple[str, ...] = (),
    timeout: float | None = None,
    options: RunOptions | None = None,
) -> _abi.ferrule_request:
    what = request({}, outputs, timeout, options)
    what.table = table_of(table, session, scope)
    return what


def sample_request(
    sample: Inputs | TableLike, specs: Mapping[str, TensorSpec], scope: Scope
) -> _abi.ferrule_request:
    """The request for sample inputs, which are a table or a dict."""
    if is_table(sample):
        return table_request(sample, 0, scope)
    return request(blobs_of(sample, specs, scope))
