"""The hot path: a blocking run in one native call.

A plan is the array of views for one choice of input and output names, and serves one run at a time. It
remembers the last run. When small tensors come again with the same shapes, as they do in a service, all that
is left to do is to copy them in, call, and copy the results out.
"""

import ctypes
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy import ndarray

from . import _abi
from ._dtypes import Array, code_of, dtype_of, is_plain
from ._errors import SpecError, failure
from ._handle import Scope
from ._library import c_text, get, lib
from ._read import SMALL, Outputs, shape_of, value_of
from ._request import Inputs, c_timeout, check_mapping
from ._run_options import RunOptions
from ._spec import TensorSpec
from ._tensors import laid_out
from ._write import about, named_blob

# Without argtypes ctypes converts nothing, which is most of what a call costs. The arguments are made once.
_run_views = lib["ferrule_session_run_views"]
_integer = ctypes.c_uint64.from_param
_double = ctypes.c_double.from_param

_STAGED = 2048
"""Up to this many bytes, copying an input costs less than asking NumPy for its address."""


class _Input:
    __slots__ = ("dtype", "memory", "name", "shape", "spec", "stage", "view")

    def __init__(self, name: str, spec: TensorSpec | None, view: _abi.ferrule_view) -> None:
        self.name, self.spec, self.view = name, spec, view
        self.memory: Array | None = None
        # While `shape` is set, the view describes `stage`, and an array of this shape and dtype fits there.
        self.shape: tuple[int, ...] | None = None
        self.dtype: np.dtype[Any] | None = None
        self.stage: Any = None

    def describe(self, value: Any, scope: Scope) -> None:
        view, self.shape = self.view, None
        try:
            code = code_of(value.dtype) if type(value) is ndarray else _abi.FERRULE_STRING
        except SpecError as error:
            raise about(f'input "{self.name}"', error) from None
        if not is_plain(code) or value.ndim > _abi.FERRULE_VIEW_RANK:
            view.blob = named_blob(f'input "{self.name}"', value, self.spec, scope)
            return
        shape, size = value.shape, value.nbytes
        view.blob, view.dtype, view.size, view.rank = 0, code, size, len(shape)
        view.shape[: len(shape)] = shape
        if size > _STAGED:
            value = laid_out(value, code)
            scope.kept.append(value)
            view.data = value.ctypes.data
            return
        if self.memory is None:
            self.memory = np.empty(_STAGED, np.uint8)
        self.stage = ndarray(shape, dtype_of(code), self.memory)
        self.stage[...] = value
        view.data = ctypes.addressof(ctypes.c_char.from_buffer(self.memory.data))
        self.shape, self.dtype = shape, value.dtype


class _Output:
    __slots__ = ("memory", "name", "view")

    def __init__(self, name: str, view: _abi.ferrule_view) -> None:
        self.name, self.view = name, view
        self.memory: Array | None = None

    def take(self) -> Any:
        """The value of an output that came as a handle. A small tensor gets a buffer for next time."""
        view = self.view
        if view.size <= SMALL and view.kind == _abi.FERRULE_KIND_TENSOR and is_plain(view.dtype):
            self.memory = np.empty(min(2 * view.size + 64, SMALL), np.uint8)
            view.buffer, view.capacity = self.memory.ctypes.data, self.memory.size
        value = value_of(view)
        self.release()
        return value

    def release(self) -> None:
        lib.ferrule_blob_release(self.view.blob, None)
        self.view.blob = 0


class Plan:
    __slots__ = ("arguments", "call", "error", "generation", "inputs", "memory", "outputs", "results", "seen")

    def __init__(
        self, session: int, inputs: tuple[str, ...], outputs: tuple[str, ...], specs: Mapping[str, TensorSpec]
    ) -> None:
        array = _abi.ferrule_view * (len(inputs) + len(outputs))
        self.memory = bytearray(ctypes.sizeof(array))
        views = array.from_buffer(self.memory)
        sides = [_abi.FERRULE_INPUTS] * len(inputs) + [_abi.FERRULE_OUTPUTS] * len(outputs)
        for view, side, name in zip(views, sides, inputs + outputs, strict=True):
            view.position = get(lib.ferrule_session_position, session, side, c_text(name, "a name"))
        self.inputs = [_Input(name, specs.get(name), views[at]) for at, name in enumerate(inputs)]
        self.outputs = [_Output(name, views[at]) for at, name in enumerate(outputs, len(inputs))]
        self.error = _abi.ferrule_error()
        self.arguments = (
            _integer(session),
            ctypes.byref(views),
            _integer(len(inputs)),
            _integer(len(outputs)),
        )
        self.call = functools.partial(_run_views, *self.arguments, None, _double(0), ctypes.byref(self.error))
        # While the views equal `seen`, every output was copied to its array in `results`.
        self.seen = b""
        self.results: list[tuple[str, Array]] = []
        self.generation = 0

    def run(self, inputs: Inputs, timeout: float | None, options: RunOptions | None) -> Outputs:
        scope = None
        try:
            for slot in self.inputs:
                value = inputs[slot.name]
                if type(value) is ndarray and value.shape == slot.shape and value.dtype is slot.dtype:
                    slot.stage[...] = value
                else:
                    scope = scope or Scope()
                    slot.describe(value, scope)
            if timeout is None and options is None:
                status = self.call()
            else:
                limits = _integer(RunOptions._id_of(options, "options")), _double(c_timeout(timeout))
                status = _run_views(*self.arguments, *limits, ctypes.byref(self.error))
            if status:
                raise failure(status, self.error)
            if self.memory != self.seen:
                return self._collect()
            outputs = Outputs()
            outputs.generation = self.generation
            for name, result in self.results:
                outputs[name] = result.copy()
            return outputs
        except BaseException:
            # Ctrl-C during a run is raised as the call returns, with its outputs not yet taken.
            for output in self.outputs:
                output.release()
            check_mapping(inputs, "inputs")
            raise
        finally:
            if scope:
                scope.__exit__()

    def _collect(self) -> Outputs:
        outputs, self.results = Outputs(), []
        for output in self.outputs:
            view = output.view
            if view.blob:
                outputs[output.name] = output.take()
            else:
                result = ndarray(shape_of(view), dtype_of(view.dtype), output.memory)
                self.results.append((output.name, result))
                outputs[output.name] = result.copy()
            self.generation = view.generation
        outputs.generation = self.generation
        self.seen = bytes(self.memory) if len(self.results) == len(self.outputs) else b""
        return outputs
