"""From Python objects to the cells of a table. This is the path for short columns and for mixed ones."""

import ctypes
import numbers
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _abi
from ._errors import LimitError

_pack = struct.Struct("iqdPN").pack
"""Takes the fields of a `ferrule_cell`, and is much faster than that ctypes struct."""
_pack_column = struct.Struct("PPQQQP").pack
_NULL = _pack(_abi.FERRULE_CELL_NULL, 0, 0, 0, 0)
_MAX_DEPTH = 32
_INT64 = range(-(2**63), 2**63)
_PANDAS_NULLS = ("NAType", "NaTType")


def is_null_type(kind: type) -> bool:
    return kind is type(None) or kind.__name__ in _PANDAS_NULLS


def cells_of(values: Iterable[Any], kept: list[object], depth: int = 0) -> int:
    """The address of an array of cells. It is valid while `kept` lives."""
    if depth > _MAX_DEPTH:
        raise LimitError(f"lists nest more than {_MAX_DEPTH} deep")
    return _address(b"".join([_cell(value, kept, depth) for value in values]), kept)


def columns_of(names: list[bytes], values: Iterable[Any], rows: int, kept: list[object]) -> bytes:
    """An array of `ferrule_column` whose cells are `values`, one column after another."""
    name, cells, columns = _address(b"\0".join(names), kept), cells_of(values, kept), []
    for text in names:
        columns.append(_pack_column(name, cells, 0, 0, 0, 0))
        name, cells = name + len(text) + 1, cells + rows * len(_NULL)
    return b"".join(columns)


def _address(data: bytes, kept: list[object]) -> int:
    kept.append(data)
    return ctypes.c_size_t.from_buffer(ctypes.c_char_p(data)).value


def _cell(value: Any, kept: list[object], depth: int) -> bytes:
    if isinstance(value, float):
        return _pack(_abi.FERRULE_CELL_FLOAT, 0, value, 0, 0)
    if isinstance(value, str):
        try:
            return _bytes(_abi.FERRULE_CELL_TEXT, value.encode(errors="surrogateescape"), kept)
        except UnicodeEncodeError:
            return _bytes(_abi.FERRULE_CELL_OTHER, b"text that is not valid Unicode", kept)
    if isinstance(value, int) and int(value) in _INT64:
        return _pack(
            _abi.FERRULE_CELL_BOOL if type(value) is bool else _abi.FERRULE_CELL_INTEGER, value, 0, 0, 0
        )
    if is_null_type(type(value)):
        return _NULL
    if isinstance(value, bytes | bytearray):
        return _bytes(_abi.FERRULE_CELL_TEXT, bytes(value), kept)
    if isinstance(value, list | tuple):
        return _pack(_abi.FERRULE_CELL_LIST, 0, 0, cells_of(value, kept, depth + 1), len(value))
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind not in "mM":
            return _cell(float(value) if isinstance(value, np.floating) else value.tolist(), kept, depth)
    elif isinstance(value, int) or type(value).__name__ == "Decimal":
        # The library parses the digits, and so rounds once at most.
        return _cell(str(value), kept, depth)
    elif isinstance(value, numbers.Real):
        return _cell(float(value), kept, depth)
    return _bytes(_abi.FERRULE_CELL_OTHER, f"a value of type {type(value).__name__}".encode(), kept)


def _bytes(kind: int, data: bytes, kept: list[object]) -> bytes:
    return _pack(kind, 0, 0, _address(data, kept), len(data))
