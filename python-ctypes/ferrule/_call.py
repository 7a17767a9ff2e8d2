"""Runs whose buffers are bound once."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable

import numpy as np

from . import _abi
from ._dtypes import code_of, is_plain
from ._errors import ArgumentError, BusyError, with_fields
from ._handle import Handle, Scope
from ._library import c_array, failure, get, lib
from ._request import Inputs, check_mapping, request
from ._run_options import RunOptions
from ._tensors import laid_out
from ._write import BlobHandle, named_blob

# Without argtypes, so that ctypes converts nothing.
_call_run = lib["ferrule_call_run"]


class BoundCall(Handle):
    """A run on fixed buffers, from `Session.bind` or `Stream.bind`. Calling it runs the model."""

    _release = lib.ferrule_call_release
    _run: Callable[[], int]
    _error: _abi.ferrule_error
    # The names of its inputs and outputs.
    _signature: str

    def __init__(self) -> None:
        raise TypeError("a BoundCall comes from Session.bind or Stream.bind")

    def __call__(self) -> None:
        """Runs on what the buffers hold now. A second thread that calls meanwhile gets `BusyError`."""
        if status := self._run():
            # Both threads share one error struct, so the second must not read its message from there.
            if status == _abi.FERRULE_BUSY:
                raise BusyError("another call is using this bound call or one of its buffers")
            raise failure(status, self._error)

    @property
    def generation(self) -> int:
        """The generation of the model that made the latest results; 0 before the first call."""
        return get(lib.ferrule_call_generation, self._id)

    def close(self) -> None:
        super().close()
        self._prepare_run(None)

    def _describe(self) -> str:
        return f"<BoundCall {self._signature}>"

    def _prepare_run(self, kept: object) -> None:
        """Builds the native call once. `kept` is what must stay alive while it can run."""
        run = functools.partial(_call_run, ctypes.c_uint64.from_param(self._id), ctypes.byref(self._error))
        # A running call holds `run`, so the buffers outlive it even if another thread closes.
        vars(run)["kept"] = kept
        self._run = run


def bind(
    function: object,
    owner: Handle,
    inputs: Inputs,
    outputs: Inputs,
    timeout: float | None,
    options: RunOptions | None,
) -> BoundCall:
    """Binds buffers with `function`, the bind function of `owner`, which is a session or a stream."""
    with Scope() as scope:
        sources, targets = _buffers("input", inputs, scope), _buffers("output", outputs, scope)
        what = request(sources, tuple(targets), timeout, options)
        handles = c_array(ctypes.c_uint64, targets.values())
        bound = BoundCall._from_call(function, owner._id, what, handles, len(targets))
        bound._error = _abi.ferrule_error()
        bound._signature = f"{', '.join(inputs)} -> {', '.join(outputs)}"
        bound._prepare_run((owner, scope.kept))
        return bound


def _buffers(side: str, values: Inputs, scope: Scope) -> dict[str, int]:
    check_mapping(values, f"{side}s")
    for name, value in values.items():
        if reason := _why_not_bindable(value):
            raise with_fields(ArgumentError(f'{side} "{name}": {reason}'), **{side: name})
    return {name: named_blob(side, name, value, None, scope) for name, value in values.items()}


def _why_not_bindable(value: object) -> str | None:
    if isinstance(value, BlobHandle):
        return None
    if not isinstance(value, np.ndarray):
        return f"a bound buffer is a NumPy array or a Blob, not {type(value).__name__}"
    code = code_of(value.dtype)
    if not is_plain(code):
        return f"an array of dtype {value.dtype} would need converting at every call"
    if laid_out(value, code) is not value:
        return (
            "the array would need converting at every call; bind one that is C-contiguous, aligned and in "
            "native byte order"
        )
    return None
