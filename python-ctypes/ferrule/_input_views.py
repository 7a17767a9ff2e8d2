"""Describes a run's inputs in `ferrule_view`s, so that the usual arrays need no blob."""

import ctypes
from typing import Any

import numpy as np
from numpy import ndarray

from . import _abi
from ._dtypes import STRING, Array, address_of, code_of, dtype_of, is_plain
from ._errors import SpecError
from ._handle import Scope
from ._spec import TensorSpec
from ._tensors import MANY_STRINGS, gather_strings, laid_out
from ._write import named_blob, with_name

MAX_SHAPES = 128
"""The most shapes that any one cache holds."""
_MAX_STAGED_BYTES = 32 * 1024
"""Up to this many bytes, copying an input costs less than asking NumPy for its address."""

# Indices into a view as an array of 64-bit words, which is quicker to read and write than a ctypes field.
BLOB, DATA, SIZE = (getattr(_abi.ferrule_view, field).offset // 8 for field in ("blob", "data", "size"))
_CONTIGUOUS_AND_ALIGNED = 0x101
"""NumPy's `NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_ALIGNED`."""


class InputView:
    """One input's view, and the staging buffer that small arrays are copied into."""

    __slots__ = ("dtype", "layouts", "memory", "name", "raw", "shape", "spec", "stage", "view", "words")

    def __init__(self, name: str, spec: TensorSpec | None, view: _abi.ferrule_view) -> None:
        self.name, self.spec, self.view = name, spec, view
        self.raw = memoryview(view).cast("B")
        self.words = self.raw.cast("Q")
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
            if (
                value.flags.num & _CONTIGUOUS_AND_ALIGNED != _CONTIGUOUS_AND_ALIGNED
                or not value.dtype.isnative
            ):
                value = laid_out(value, self.view.dtype)
            scope.kept.append(value)
            self.words[DATA] = address_of(value)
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
        if array.dtype is not self.dtype or len(self.layouts) == MAX_SHAPES:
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


class StringInputView(InputView):
    """The view of an input of strings. A few are passed as one `bytes`, in which a NUL follows each."""

    __slots__ = ("described_shape", "pointer", "sizes")

    def __init__(self, name: str, spec: TensorSpec | None, view: _abi.ferrule_view) -> None:
        super().__init__(name, spec, view)
        self.described_shape: tuple[int, ...] | None = None
        self.sizes = view.shape
        # The view's `data`. It keeps alive the bytes that it is set to, until the next run.
        self.pointer = ctypes.c_char_p.from_buffer(view, 8 * DATA)

    def describe(self, value: Any, scope: Scope) -> None:
        if type(value) is ndarray and value.size and value.ndim <= _abi.FERRULE_VIEW_RANK:
            if value.shape != self.described_shape:
                view = self.view
                view.dtype, view.rank, view.shape[: value.ndim] = STRING, value.ndim, value.shape
                self.described_shape = value.shape
            if value.size < MANY_STRINGS:
                strings = value.ravel().tolist()
                try:
                    data = ("\0".join(strings) + "\0").encode()
                except (TypeError, UnicodeEncodeError):
                    data = b""
                if len(data) <= _MAX_STAGED_BYTES and data.count(0) == len(strings):
                    self.pointer.value, self.words[BLOB], self.words[SIZE] = data, 0, len(data)
                    return
            elif handle := gather_strings(value, self.sizes, scope):
                self.words[BLOB] = handle
                return
        # The general way takes the rest, such as bytes or a string that holds a NUL, or says what is wrong.
        self.view.blob = named_blob("input", self.name, value, self.spec, scope)


def input_view(name: str, spec: TensorSpec | None, view: _abi.ferrule_view) -> InputView:
    takes_strings = spec is not None and spec.kind == "tensor" and spec._code == STRING
    return (StringInputView if takes_strings else InputView)(name, spec, view)
