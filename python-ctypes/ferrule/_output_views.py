"""Reads a run's outputs from `ferrule_view`s.

The first result of an output comes as a handle. The output then gets a buffer, which the library copies later
results into if they fit. For each layout that it has seen in that buffer, it keeps a function that reads it.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from . import _abi
from ._dtypes import STRING, Array, address_of, dtype_of, is_plain
from ._input_views import BLOB, DATA, MAX_SHAPES, SIZE
from ._library import lib, lib_with_gil
from ._read import SMALL, Outputs, SharedMemory, maps_of, shape_of, strings_of, value_of, view_of

_MAX_BUFFER = 1 << 20
"""The largest buffer for strings or for a classifier's scores, which must be copied in any case."""
_MAX_LABELS = 32
"""How many different results of at most `_MAX_LABEL_BYTES` are kept decoded."""
_MAX_LABEL_BYTES = 64
_MANY_LABELS = 200
"""From this many on, finding the different labels is faster than decoding each."""
_SHARED_RUNS = 16
"""How often in a row a large output must have one layout before it is worth a class of its own."""
_GENERATION = _abi.ferrule_view.generation.offset // 8
# A sentinel that matches no real view, whose last byte is reserved and always zero.
_NO_VIEWS = b"\1"
# Without argtypes, which makes it quicker.
_release = lib_with_gil["ferrule_blob_release"]
_distinct_strings = lib["ferrule_blob_distinct_strings"]
_integer = ctypes.c_uint64.from_param

Reader = Callable[[], Any]


class _OutputView:
    """One output's view, and the buffer that the library copies small results into."""

    __slots__ = ("keys", "layout", "memory", "name", "readers", "repeats", "shared", "view", "words")

    def __init__(self, name: str, view: _abi.ferrule_view) -> None:
        self.name, self.view = name, view
        view.flags = _abi.FERRULE_COPY_STRINGS
        raw = memoryview(view).cast("B")
        self.words = raw.cast("Q")
        self.layout = raw[8 * SIZE :].tobytes
        """Returns the view's bytes, without the handle and the address, which differ from run to run."""
        self.memory: Array = np.empty(0, np.uint8)
        self.readers: dict[bytes, Reader] = {}
        self.keys: list[Any] = []
        """The keys of a classifier's maps."""
        # The latest large tensor's layout, with how often it has come in a row; and one such layout's reader.
        self.repeats = (_NO_VIEWS, 0)
        self.shared: tuple[bytes, Reader] = (_NO_VIEWS, list)

    def reader(self) -> Reader:
        """The function that reads a value which the library has copied into the buffer."""
        layout = self.layout()
        if not (reader := self.readers.get(layout)):
            if len(self.readers) == MAX_SHAPES:
                self.readers.clear()
            # The layout holds the buffer's address. The reader keeps that buffer alive, so it is not reused.
            reader = self.readers[layout] = self._new_reader()
        return reader

    def _new_reader(self) -> Reader:
        view, keys = self.view, self.keys
        shape = shape_of(view)
        if view.dtype == STRING:
            return _string_reader(self.memory[: view.size].data, shape)
        array = ndarray(shape, dtype_of(view.dtype), self.memory)
        if view.kind == _abi.FERRULE_KIND_TENSOR:
            return array.copy
        if shape[0] == 1:
            row = array[0].tolist
            return lambda: [dict(zip(keys, row()))]  # noqa: B905
        return lambda: maps_of(keys, array)

    def take(self) -> Any:
        """The value of an output that came as a handle, which this releases or hands on."""
        view = self.view
        is_tensor = view.kind == _abi.FERRULE_KIND_TENSOR
        if is_tensor and is_plain(view.dtype) and view.size > SMALL:
            return self._share(self.layout())
        if is_tensor and view.dtype == STRING and (labels := _labels(view)) is not None:
            # This is faster than reading them from a buffer, so the output gets none.
            self.release()
            return labels
        value = value_of(view)
        if is_tensor and is_plain(view.dtype):
            self._make_room(view.size, SMALL)
        elif is_tensor and view.dtype == STRING:
            self._make_room(view.size + view.count, _MAX_BUFFER)
        elif view.kind == _abi.FERRULE_KIND_SEQUENCE and value and type(value[0]) is dict:
            self.keys = list(value[0])
            view.flags |= _abi.FERRULE_COPY_SCORES
            self._make_room(4 * len(value) * len(self.keys), _MAX_BUFFER)
        self.release()
        return value

    def _make_room(self, size: int, limit: int) -> None:
        """Gives the view a buffer for the next result of about this size."""
        if self.memory.size <= size <= limit:
            memory = np.empty(min(2 * size + 64, limit), np.uint8)
            self.view.buffer, self.view.capacity, self.memory = address_of(memory), memory.size, memory

    def _share(self, layout: bytes) -> Array:
        """An array over the memory of a large tensor. Its base takes over the handle."""
        view, words, shape = self.view, self.words, shape_of(self.view)
        self.repeats = (layout, self.repeats[1] + 1 if layout == self.repeats[0] else 1)
        is_usual = len(shape) <= _abi.FERRULE_VIEW_RANK and not view.flags & _abi.FERRULE_READ_ONLY
        if is_usual and self.repeats[1] == _SHARED_RUNS:
            self.shared = (layout, _shared_reader(words, shape, dtype_of(view.dtype)))
        memory = SharedMemory(words[BLOB])
        words[BLOB] = 0
        return memory.array(view, shape)

    def release(self) -> None:
        _release(_integer(self.words[BLOB]), None)
        self.words[BLOB] = 0


def _labels(view: _abi.ferrule_view) -> Array | None:
    """A large tensor of few different strings, with one object for each. Returns None for any other."""
    if (count := view.count) < _MANY_LABELS:
        return None
    indices, distinct = np.empty(shape_of(view), np.intp), ctypes.c_uint64()
    arguments = map(_integer, (view.blob, count // 16, address_of(indices), count))
    try:
        if _distinct_strings(*arguments, ctypes.byref(distinct), None):
            return None
        strings = strings_of(view_of(distinct.value))
    finally:
        _release(distinct, None)
    labels: Array = np.fromiter(strings, dtype_of(STRING), len(strings))[indices]
    return labels


def _string_reader(data: memoryview, shape: tuple[int, ...]) -> Reader:
    """Reads strings that are each followed by the same terminator."""
    count, dtype = math.prod(shape), dtype_of(STRING)

    def read() -> Array:
        text = str(data, "utf-8", "surrogateescape")
        strings: Array = np.fromiter(text.split(text[-1:] or None), dtype, count)
        return strings if len(shape) == 1 else strings.reshape(shape)

    # A classifier gives the same few labels again and again.
    known: dict[bytes, Array] = {}

    def read_label() -> Array:
        key = data.tobytes()
        if (strings := known.get(key)) is None:
            if len(known) == _MAX_LABELS:
                known.clear()
            strings = known[key] = read()
        return strings.copy()

    return read_label if len(data) <= _MAX_LABEL_BYTES else read


def _shared_reader(words: memoryview, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Reader:
    """Does what `SharedMemory` does in a third of the time, but for one size only, and is slow to make."""

    def release(memory: Any, release: Any = _release, integer: Any = _integer) -> None:
        try:
            handle = memory._id
        except AttributeError:
            # Ctrl-C came before it took over the handle.
            return
        release(integer(handle), None)

    members = {"__slots__": ("_id",), "__del__": release}
    kind: Any = type("SharedMemory", (ctypes.c_char * words[SIZE],), members)
    at_address = kind.from_address

    def read() -> Array:
        memory = at_address(words[DATA])
        memory._id, words[BLOB] = words[BLOB], 0
        return ndarray(shape, dtype, memory)

    return read


class OutputViews:
    """The views of a run's outputs, which are the last in `memory`. They serve one run at a time."""

    __slots__ = ("generation", "last_views", "memory", "outputs", "readers", "start")

    def __init__(self, names: Sequence[str], views: Sequence[_abi.ferrule_view], memory: bytearray) -> None:
        self.outputs = list(map(_OutputView, names, views))
        self.memory, self.start = memory, len(memory) - len(names) * ctypes.sizeof(_abi.ferrule_view)
        # When the views' bytes equal `last_views`, every output is in its buffer, and `readers` read them.
        self.last_views: bytes | bytearray = _NO_VIEWS
        self.readers: list[tuple[str, Reader]] = []
        self.generation = 0

    def read(self) -> Outputs:
        """The values that the views describe. If this raises, call `release`."""
        outputs = Outputs()
        if self.memory.endswith(self.last_views):
            outputs.generation = self.generation
            for name, read in self.readers:
                outputs[name] = read()
            return outputs
        readers = []
        for output in self.outputs:
            if output.words[BLOB]:
                layout, read = output.shared
                outputs[output.name] = read() if output.layout() == layout else output.take()
            else:
                read = output.reader()
                outputs[output.name] = read()
                readers.append((output.name, read))
        outputs.generation = output.words[_GENERATION]
        if len(readers) == len(self.outputs):
            views = self.memory[self.start :]
            self.last_views, self.readers, self.generation = views, readers, outputs.generation
        return outputs

    def release(self) -> None:
        for output in self.outputs:
            output.release()
