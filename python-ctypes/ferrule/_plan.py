"""The hot path: a blocking run in one native call.

A plan holds the `ferrule_view` array for one choice of input and output names, and serves one run at a time.
It caches the views of the shapes that it has seen. When small tensors come again with such a shape, as they
do in a service, a run only copies them into staging buffers, makes the call, and copies the results out.
"""

import ctypes
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy import ndarray

from . import _abi
from ._dtypes import Array, address_of, code_of, dtype_of, is_plain
from ._errors import SpecError
from ._handle import Scope
from ._library import c_text, failure, get, lib
from ._read import SMALL, Outputs, SharedMemory, shape_of, value_of
from ._request import Inputs, c_timeout, check_mapping, seconds_of
from ._run_options import RunOptions
from ._spec import TensorSpec
from ._tensors import laid_out
from ._write import named_blob, with_name

# Converting arguments is most of the cost of a ctypes call. So this function has no argtypes, and its
# arguments are converted once.
_run_views = lib["ferrule_session_run_views"]
_integer = ctypes.c_uint64.from_param
_double = ctypes.c_double.from_param

_MAX_STAGED_BYTES = 32 * 1024
"""Up to this many bytes, copying an input costs less than asking NumPy for its address."""
_MAX_SHAPES = 128
_VIEW_SIZE = ctypes.sizeof(_abi.ferrule_view)
# A sentinel that matches no real view, whose last byte is reserved and always zero.
_NO_VIEWS = b"\1"


class _Input:
    """One input's view, and the staging buffer that small arrays are copied into."""

    __slots__ = ("dtype", "layouts", "memory", "name", "raw", "shape", "spec", "stage", "view")

    def __init__(self, name: str, spec: TensorSpec | None, view: _abi.ferrule_view) -> None:
        self.name, self.spec, self.view = name, spec, view
        self.raw = memoryview(view).cast("B")
        self.memory: Array = np.empty(0, np.uint8)
        self.dtype: np.dtype[Any] | None = None
        # By shape, for arrays of `dtype`: the view's bytes and, for a small array, its staging array.
        self.layouts: dict[tuple[int, ...], tuple[bytes, Array | None]] = {}
        # While `shape` is set, the view points at `stage`, a staging array of that shape and `dtype`.
        self.shape: tuple[int, ...] | None = None
        self.stage: Any = None

    def describe(self, value: Any, scope: Scope) -> None:
        """Points the view at `value`, or at a staged copy of it."""
        self.shape = layout = None
        if type(value) is ndarray:
            layout = (value.dtype is self.dtype and self.layouts.get(value.shape)) or self._add_layout(value)
        if not layout:
            self.view.blob = named_blob("input", self.name, value, self.spec, scope)
            return
        self.raw[:], self.stage = layout
        if self.stage is None:
            value = laid_out(value, self.view.dtype)
            scope.kept.append(value)
            self.view.data = address_of(value)
        else:
            self.stage[...] = value
            self.shape = value.shape

    def _add_layout(self, array: Array) -> tuple[bytes, Array | None] | None:
        """Caches and returns the array's layout. Returns None for an array that must become a blob."""
        try:
            code = code_of(array.dtype)
        except SpecError as error:
            raise with_name(error, "input", self.name) from None
        if not is_plain(code) or array.ndim > _abi.FERRULE_VIEW_RANK:
            return None
        if array.dtype is not self.dtype or len(self.layouts) == _MAX_SHAPES:
            self.dtype, self.layouts = array.dtype, {}
        view, stage = self.view, None
        view.blob, view.dtype, view.size, view.rank = 0, code, array.nbytes, array.ndim
        view.shape[: array.ndim] = array.shape
        if array.nbytes <= _MAX_STAGED_BYTES:
            if self.memory.size <= array.nbytes:
                # The layouts that use the old memory keep it alive.
                self.memory = np.empty(2 * array.nbytes + 64, np.uint8)
            view.data, stage = address_of(self.memory), ndarray(array.shape, dtype_of(code), self.memory)
        layout = self.layouts[array.shape] = (self.raw.tobytes(), stage)
        return layout


class _Output:
    """One output's view, and the buffer that the library copies small results into."""

    __slots__ = ("memory", "name", "view")

    def __init__(self, name: str, view: _abi.ferrule_view) -> None:
        self.name, self.view = name, view
        self.memory: Array | None = None

    def take(self) -> Any:
        """The value of an output that came as a handle. A small tensor gets a buffer for next time."""
        view = self.view
        if view.kind == _abi.FERRULE_KIND_TENSOR and is_plain(view.dtype):
            if view.size > SMALL:
                shape, handle, view.blob = shape_of(view), view.blob, 0
                return SharedMemory(handle).array(view, shape)
            if view.size >= view.capacity:
                self.memory = np.empty(min(2 * view.size + 64, SMALL), np.uint8)
                view.buffer, view.capacity = address_of(self.memory), self.memory.size
        value = value_of(view)
        self.release()
        return value

    def release(self) -> None:
        lib.ferrule_blob_release(self.view.blob, None)
        self.view.blob = 0


class Plan:
    __slots__ = (
        "arguments",
        "cached_results",
        "call",
        "error",
        "generation",
        "inputs",
        "last_views",
        "memory",
        "output_views",
        "outputs",
        "results",
        "scope",
    )

    def __init__(
        self, session: int, inputs: tuple[str, ...], outputs: tuple[str, ...], specs: Mapping[str, TensorSpec]
    ) -> None:
        count = len(inputs) + len(outputs)
        self.memory = bytearray(_VIEW_SIZE * count)
        views = (_abi.ferrule_view * count).from_buffer(self.memory)
        sides = [_abi.FERRULE_INPUTS] * len(inputs) + [_abi.FERRULE_OUTPUTS] * len(outputs)
        for view, side, name in zip(views, sides, inputs + outputs, strict=True):
            view.position = get(lib.ferrule_session_position, session, side, c_text(name, "a name"))
        self.inputs = [_Input(name, specs.get(name), views[at]) for at, name in enumerate(inputs)]
        self.outputs = [_Output(name, views[at]) for at, name in enumerate(outputs, len(inputs))]
        self.scope, self.error = Scope(), _abi.ferrule_error()
        counts = _integer(len(inputs)), _integer(len(outputs))
        self.arguments = (_integer(session), ctypes.byref(views), *counts)
        self.call = functools.partial(_run_views, *self.arguments, None, _double(0), ctypes.byref(self.error))
        # The bytes of the outputs' views. When they equal a key of `cached_results`, the library has copied
        # each output into the array that is listed there, with the generation.
        self.output_views = memoryview(self.memory)[_VIEW_SIZE * len(inputs) :]
        self.cached_results: dict[bytes, tuple[list[tuple[str, Array]], int]] = {}
        # The entry of `cached_results` that the last run used.
        self.last_views, self.generation = _NO_VIEWS, 0
        self.results: list[tuple[str, Array]] = []

    def run(self, inputs: Inputs, timeout: float | None, options: RunOptions | None) -> Outputs:
        scope = None
        try:
            for slot in self.inputs:
                value = inputs[slot.name]
                if type(value) is ndarray and value.shape == slot.shape and value.dtype is slot.dtype:
                    slot.stage[...] = value
                else:
                    scope = self.scope
                    slot.describe(value, scope)
            if timeout is None and options is None:
                status = self.call()
            else:
                seconds = c_timeout(seconds_of(timeout))
                limits = _integer(RunOptions._id_of(options, "options")), _double(seconds)
                status = _run_views(*self.arguments, *limits, ctypes.byref(self.error))
            if status:
                raise failure(status, self.error)
            if not self.memory.endswith(self.last_views):
                output_views = self.output_views.tobytes()
                if output_views not in self.cached_results:
                    return self._collect(output_views)
                self.last_views, (self.results, self.generation) = (
                    output_views,
                    self.cached_results[output_views],
                )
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
                scope.clear()

    def _collect(self, output_views: bytes) -> Outputs:
        outputs, results = Outputs(), []
        for output in self.outputs:
            view = output.view
            if view.blob:
                outputs[output.name] = output.take()
            else:
                result = ndarray(shape_of(view), dtype_of(view.dtype), output.memory)
                results.append((output.name, result))
                outputs[output.name] = result.copy()
            outputs.generation = view.generation
        if results and len(results) == len(self.outputs):
            if len(self.cached_results) == _MAX_SHAPES:
                self.cached_results.clear()
            # The key holds buffer addresses. The arrays keep those buffers alive, so none is reused.
            self.cached_results[output_views] = (results, outputs.generation)
        return outputs
