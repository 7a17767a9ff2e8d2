"""The hot path: a run in one native call.

A plan holds the `ferrule_view` array for one choice of input and output names, and serves one run at a time.
It caches the views of the shapes that it has seen. When small tensors come again with such a shape, as they
do in a service, a run only copies them into staging buffers, makes the call, and copies the results out.
"""

import ctypes
import functools
import time
from collections.abc import Mapping

from numpy import ndarray

from . import _abi, _ctrl_c, _future
from ._handle import Handle, Scope
from ._input_views import MAX_SHAPES, input_view
from ._library import c_text, call, failure, get, lib, lib_with_gil
from ._output_views import OutputViews
from ._read import Outputs
from ._request import Inputs, c_timeout, check_mapping, seconds_of
from ._run_options import RunOptions
from ._spec import TensorSpec

# Converting arguments is most of the cost of a ctypes call. So these functions have no argtypes, and their
# arguments are converted once.
_run_views = lib["ferrule_session_run_views"]
_submit_views = lib["ferrule_session_submit_views"]
_submit_small_views = lib_with_gil["ferrule_session_submit_views"]
_integer = ctypes.c_uint64.from_param
_double = ctypes.c_double.from_param

_BRIEF = 0.005
"""A run that takes fewer seconds than this need not be watched for Ctrl-C."""


def _limits(timeout: float | None, options: RunOptions | None) -> tuple[object, object]:
    """The `options` and `timeout` arguments of a call."""
    return _integer(RunOptions._id_of(options, "options")), _double(c_timeout(seconds_of(timeout)))


class Plan:
    __slots__ = (
        "arguments",
        "brief_shapes",
        "call",
        "call_with_timeout",
        "error",
        "error_pointer",
        "inputs",
        "is_predictable",
        "names",
        "outputs",
        "receiver",
        "scope",
    )

    def __init__(
        self, session: int, inputs: tuple[str, ...], outputs: tuple[str, ...], specs: Mapping[str, TensorSpec]
    ) -> None:
        count = len(inputs) + len(outputs)
        memory = bytearray(ctypes.sizeof(_abi.ferrule_view) * count)
        views = (_abi.ferrule_view * count).from_buffer(memory)
        sides = [_abi.FERRULE_INPUTS] * len(inputs) + [_abi.FERRULE_OUTPUTS] * len(outputs)
        for view, side, name in zip(views, sides, inputs + outputs, strict=True):
            view.position = get(lib.ferrule_session_position, session, side, c_text(name, "a name"))
        self.inputs = [input_view(name, specs.get(name), views[at]) for at, name in enumerate(inputs)]
        self.names, self.outputs = outputs, OutputViews(outputs, views[len(inputs) :], memory)
        self.receiver: _future.Receiver | None = None
        self.scope, self.error = Scope(), _abi.ferrule_error()

        counts = _integer(len(inputs)), _integer(len(outputs))
        self.arguments = (_integer(session), ctypes.byref(views), *counts)
        self.error_pointer = ctypes.byref(self.error)
        self.call_with_timeout = functools.partial(_run_views, *self.arguments, _integer(0))
        self.call = functools.partial(self.call_with_timeout, _double(0), self.error_pointer)

        is_predictable = ctypes.c_int32()
        call(lib.ferrule_session_is_predictable, session, is_predictable)
        self.is_predictable = bool(is_predictable)
        self.brief_shapes: set[object] = set()
        """The shapes of the inputs of runs that were brief."""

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
            if options is None and timeout is None:
                status = self.call()
            elif options is None and (type(timeout) is float or type(timeout) is int) and 0 < timeout < 1e9:
                status = self.call_with_timeout(_double(timeout), self.error_pointer)
            else:
                status = _run_views(*self.arguments, *_limits(timeout, options), self.error_pointer)
            if status:
                raise failure(status, self.error)
            return self.outputs.read()
        except BaseException:
            # Ctrl-C during a run is raised as the call returns, with its outputs not yet taken.
            self.outputs.release()
            check_mapping(inputs, "inputs")
            raise
        finally:
            if scope:
                if scope.blobs:
                    scope.clear()
                scope.kept.clear()

    def run_with_timeout(self, inputs: Inputs, timeout: float, options: RunOptions | None) -> Outputs:
        """Like `run`, but Ctrl-C stops it. Watching for that is costly, so a brief run goes without."""
        shapes = []
        for value in inputs.values() if type(inputs) is dict else (None,):
            shapes.append(value.shape if type(value) is ndarray else None)
        if tuple(shapes) in self.brief_shapes:
            return self.run(inputs, timeout, options)
        start = time.perf_counter()
        if _ctrl_c.could_delay_ctrl_c(timeout):
            outputs = _ctrl_c.run(functools.partial(self.run, inputs, timeout), options)
        else:
            outputs = self.run(inputs, timeout, options)
        if self.is_predictable and None not in shapes and time.perf_counter() - start < _BRIEF:
            if len(self.brief_shapes) == MAX_SHAPES:
                self.brief_shapes.clear()
            self.brief_shapes.add(tuple(shapes))
        return outputs

    def submit(
        self, session: Handle, inputs: Inputs, timeout: float | None, options: RunOptions | None
    ) -> _future.Future:
        """Queues a run, which copies what the views point at. The plan is then free for the next."""
        self.receiver = self.receiver or _future.Receiver(self.names)
        scope = Scope(copies_dlpack=True)
        try:
            for slot in self.inputs:
                value = inputs[slot.name]
                if type(value) is ndarray and value.shape == slot.shape and value.dtype is slot.dtype:
                    slot.stage[...] = value
                else:
                    slot.describe(value, scope)
            arguments = (*self.arguments, *_limits(timeout, options))
            if not scope.kept:
                return _future.submit(session, _submit_small_views, arguments, self.receiver, ())
            # There may be much to copy, so this call releases the GIL.
            callers_blobs = [item._id for item in scope.kept if isinstance(item, Handle)]
            return _future.submit(session, _submit_views, arguments, self.receiver, callers_blobs)
        except BaseException:
            check_mapping(inputs, "inputs")
            raise
        finally:
            scope.clear()
