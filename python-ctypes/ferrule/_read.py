"""From blobs to Python values."""

import ctypes
import itertools
from typing import Any

import numpy as np

from . import _abi
from ._dtypes import PACKED, STRING, Array, address_of, dtype_of
from ._errors import UnsupportedError
from ._handle import Scope
from ._library import call, get, lib
from ._sparse import SparseCoo, SparseCsr

SMALL = 32 * 1024
"""Up to this many bytes, copying a tensor costs less than sharing its memory."""
_MANY_STRINGS = 200
"""Above this, one decode and one split are faster than a slice for each string."""
_FEW_KEYS = 16
"""Up to this many, filling dicts one key at a time is faster than building each from its row."""


class Outputs(dict[str, Any]):
    """The results of a run by name, in the model's order or in the order that was asked for."""

    __slots__ = ("generation",)

    generation: int
    """The generation of the model that made them: 1 at open, plus 1 for each reload."""


class SharedMemory:
    """The `base` of an array over a blob's memory. It owns a handle, and releases it when it is collected."""

    __slots__ = ("__array_interface__", "_id")
    _release = lib.ferrule_blob_release

    def __init__(self, handle: int) -> None:
        self._id = handle

    def array(self, view: _abi.ferrule_view, shape: tuple[int, ...]) -> Array:
        data = (view.data, bool(view.flags & _abi.FERRULE_READ_ONLY))
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (view.size,), "data": data}
        return np.ndarray(shape, dtype_of(view.dtype), np.asarray(self))

    def __del__(self) -> None:
        self._release(self._id, None)


def view_of(handle: int) -> _abi.ferrule_view:
    view = _abi.ferrule_view()
    call(lib.ferrule_blob_view, handle, view)
    return view


def shape_of(view: _abi.ferrule_view) -> tuple[int, ...]:
    if view.rank <= _abi.FERRULE_VIEW_RANK:
        return tuple(view.shape[: view.rank])
    shape = (ctypes.c_int64 * view.rank)()
    call(lib.ferrule_blob_shape, view.blob, shape, view.rank, None)
    return tuple(shape)


def array_of(view: _abi.ferrule_view, *, share: bool = False) -> Array:
    """A dense tensor as an array that outlives the handle. It shares memory if large, or with `share`."""
    code, shape = view.dtype, shape_of(view)
    if code == STRING:
        return np.array(strings_of(view), dtype=object).reshape(shape)
    if code not in PACKED and view.size > (0 if share else SMALL):
        return SharedMemory(get(lib.ferrule_blob_retain, view.blob)).array(view, shape)
    wide = PACKED.get(code, code)
    array = np.empty(shape, dtype_of(wide))
    call(lib.ferrule_blob_read, view.blob, 0, view.count, wide, address_of(array), array.nbytes)
    return array if wide == code else array.astype(dtype_of(code))


def strings_of(view: _abi.ferrule_view) -> list[str]:
    buffer, lengths = ctypes.create_string_buffer(view.size), (ctypes.c_size_t * view.count)()
    call(lib.ferrule_blob_read_strings, view.blob, 0, view.count, buffer, view.size, lengths, None)
    data = buffer.raw
    if view.count > _MANY_STRINGS and b"\0" not in data:
        ends = np.frombuffer(lengths, np.intp).cumsum()[:-1]
        separated = np.insert(np.frombuffer(data, np.uint8), ends, 0).tobytes()
        return separated.decode(errors="surrogateescape").split("\0")
    spans = itertools.pairwise(itertools.accumulate(lengths[:], initial=0))
    return [data[start:end].decode(errors="surrogateescape") for start, end in spans]


def value_of(view: _abi.ferrule_view) -> Any:
    """A blob of any kind as a Python value that outlives the handle."""
    kind = view.kind
    if kind == _abi.FERRULE_KIND_TENSOR:
        return array_of(view)
    if kind == _abi.FERRULE_KIND_OPTIONAL:
        return None
    with Scope() as scope:
        if kind == _abi.FERRULE_KIND_SEQUENCE and (maps := _table(view.blob, scope)):
            return maps
        handles = (ctypes.c_uint64 * view.parts)()
        call(lib.ferrule_blob_parts, view.blob, 0, view.parts, handles)
        scope.blobs += handles
        parts = [value_of(view_of(handle)) for handle in handles]
    if kind == _abi.FERRULE_KIND_MAP:
        return dict(zip(parts[0].tolist(), parts[1].tolist(), strict=True))
    if kind == _abi.FERRULE_KIND_SPARSE:
        return (SparseCoo if len(parts) == 2 else SparseCsr)(shape_of(view), *parts)
    return parts


def _table(handle: int, scope: Scope) -> list[dict[Any, Any]] | None:
    """Reads a sequence of maps with the same keys in bulk. Returns None for any other sequence."""
    keys, values = ctypes.c_uint64(), ctypes.c_uint64()
    try:
        call(lib.ferrule_blob_table, handle, keys, values)
    except UnsupportedError:
        return None
    scope.blobs += (keys.value, values.value)
    return maps_of(array_of(view_of(keys.value)).tolist(), array_of(view_of(values.value)))


def maps_of(keys: list[Any], values: Array) -> list[dict[Any, Any]]:
    """A dict for each row of `values`, which has a column for each key."""
    if len(keys) > min(len(values), _FEW_KEYS):
        return list(map(dict, map(zip, itertools.repeat(keys), values.tolist())))
    maps = list(map(dict.copy, itertools.repeat(dict.fromkeys(keys), len(values))))
    for key, column in zip(keys, values.T.tolist(), strict=True):
        for entries, value in zip(maps, column, strict=True):
            entries[key] = value
    return maps


def fetch(function: Any, *arguments: object) -> Any:
    """Calls a function that gives a blob, and returns its value."""
    with Scope() as scope:
        return value_of(view_of(scope.blob(function, *arguments)))


def fetch_outputs(names: tuple[str, ...], function: Any, *arguments: object) -> Outputs:
    """Calls a function that gives a blob for each output."""
    handles, outputs = (ctypes.c_uint64 * len(names))(), Outputs()
    try:
        call(function, *arguments, handles, len(names))
        for name, handle in zip(names, handles, strict=True):
            view = view_of(handle)
            outputs[name], outputs.generation = value_of(view), view.generation
    finally:
        for handle in handles:
            lib.ferrule_blob_release(handle, None)
    return outputs
