"""From frames, Arrow data and lists of dicts to the library's tables.

Matching and conversion are the library's. This only describes each column in the cheapest form that it has.
"""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from . import _abi
from ._cells import cells_of, columns_of, is_null_type
from ._errors import ArgumentError, Error
from ._handle import Handle, Scope
from ._library import c_array, c_text, call, lib
from ._tensors import from_array

if TYPE_CHECKING:
    from typing_extensions import TypeIs

_FEW_ROWS = 16
"""Up to this many rows, a cell for each value costs less than a tensor for each column."""

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class ArrowStream(Protocol):
    """A pandas or Polars frame, a PyArrow table, a DuckDB relation and so on."""

    def __arrow_c_stream__(self) -> object: ...


TableLike = ArrowStream | Sequence[Mapping[str, Any]]


class _Table(Handle):
    _release = lib.ferrule_table_release


def is_table(value: object) -> TypeIs[TableLike]:
    if isinstance(value, list | tuple):
        return not value or isinstance(value[0], Mapping)
    kind = type(value)
    is_arrow = hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")
    return (is_arrow or _is_pandas(value)) and not isinstance(value, Mapping)


def _is_pandas(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def table_of(value: Any, session: int, scope: Scope) -> int:
    """A handle that is valid within the scope. Columns that `session` does not use may be left out."""
    if _is_pandas(value):
        # Its own Arrow export needs pyarrow, and fails on a column of mixed types even if that is unused.
        columns = [(str(name), _pandas_values(series)) for name, series in value.items()]
        table = _from_columns(_used(columns, len(value), session, scope), len(value), scope)
    elif isinstance(value, list | tuple):
        table = _from_columns(_used(_transposed(value), len(value), session, scope), len(value), scope)
    elif hasattr(value, "__arrow_c_stream__"):
        table = _Table._from_call(lib.ferrule_table_from_arrow_stream, _stream_of(value, scope))
    else:
        schema, array = value.__arrow_c_array__()
        pointers = _capsule_pointer(schema, b"arrow_schema"), _capsule_pointer(array, b"arrow_array")
        table = _Table._from_call(lib.ferrule_table_from_arrow, *pointers)
    scope.kept.append(table)
    return table._id


def _stream_of(value: ArrowStream, scope: Scope) -> Any:
    """The address of a stream. Its capsule releases it, unless the library has taken it over."""
    capsule = value.__arrow_c_stream__()
    scope.kept.append(capsule)
    return _capsule_pointer(capsule, b"arrow_array_stream")


Columns = list[tuple[str, Any]]
"""Each name with its values: a list, a NumPy array, an Arrow array, or one of pandas' own arrays."""


def _transposed(rows: Sequence[Any]) -> Columns:
    """A key that only some rows have is null in the others."""
    for position, row in enumerate(rows):
        if type(row) is not dict and not isinstance(row, Mapping):
            raise ArgumentError(f"row {position} must be a dict, not {type(row).__name__}")
    keys = dict.fromkeys(itertools.chain.from_iterable(rows))
    return [(str(key), [row.get(key) for row in rows]) for key in keys]


def _pandas_values(series: Any) -> Any:
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    array, kinds = series.array, sys.modules["pandas"].arrays
    if isinstance(array, getattr(kinds, "ArrowExtensionArray", ())):
        chunks = series.array.__arrow_array__()
        # Old versions of pyarrow cannot export a column as a stream.
        return chunks if hasattr(chunks, "__arrow_c_stream__") else chunks.to_pylist()
    is_columnar = (kinds.Categorical, kinds.IntegerArray, kinds.FloatingArray, kinds.BooleanArray)
    return array if isinstance(array, is_columnar) else np.asarray(array)


def _has_objects(values: Any) -> bool:
    return isinstance(values, list) or (isinstance(values, np.ndarray) and not _is_numeric(values))


def _is_numeric(array: Any) -> bool:
    return array.dtype.kind in "biuf" and array.dtype.itemsize <= 8


def _used(columns: Columns, rows: int, session: int, scope: Scope) -> Columns:
    """Leaves out unused columns of Python objects, which are slow to convert. The first row shows which."""
    if rows <= _FEW_ROWS or not session or not any(_has_objects(values) for _, values in columns):
        return columns
    matches, count = (_abi.ferrule_column_match * len(columns))(), ctypes.c_size_t()
    with _from_columns([(name, values[:1]) for name, values in columns], 1, scope) as head:
        try:
            call(lib.ferrule_session_match_columns, session, head._id, matches, len(columns), count)
        except Error:
            return columns
        finally:
            scope.blobs += [blob for match in matches for blob in (match.categories, match.fill) if blob]
    used = {match.column for match in matches[: count.value]}
    return [column for position, column in enumerate(columns) if position in used]


def _from_columns(columns: Columns, rows: int, scope: Scope) -> _Table:
    if rows <= _FEW_ROWS and all(type(values) is list for _, values in columns):
        # A service's rows: all the cells go in one piece.
        names = [c_text(name, "a column's name") for name, _ in columns]
        packed = columns_of(names, [value for _, values in columns for value in values], rows, scope.kept)
        described = (_abi.ferrule_column * len(columns)).from_buffer_copy(packed)
    else:
        described = c_array(_abi.ferrule_column, [_describe(name, values, scope) for name, values in columns])
    return _Table._from_call(lib.ferrule_table_new, described, len(columns), rows)


def _describe(name: str, values: Any, scope: Scope) -> _abi.ferrule_column:
    column = _abi.ferrule_column(c_text(name, "a column's name"))
    if _has_objects(values):
        _describe_objects(column, values, scope)
    elif isinstance(values, np.ndarray):
        column.values = from_array(values, 0, scope)
    elif hasattr(values, "__arrow_c_stream__"):
        column.stream = _stream_of(values, scope)
    elif hasattr(values, "categories"):
        categories = values.categories.to_numpy()
        if _is_numeric(categories) or set(map(type, categories)) <= {str}:
            column.values = from_array(values.codes, 0, scope)
            column.dictionary = from_array(categories, 0, scope)
        else:
            _describe_objects(column, list(values), scope)
    else:
        column.values = from_array(values.to_numpy(values.dtype.numpy_dtype, na_value=0), 0, scope)
        column.nulls = from_array(values.isna(), 0, scope)
    return column


def _describe_objects(column: _abi.ferrule_column, values: Any, scope: Scope) -> None:
    if len(values) > _FEW_ROWS:
        # What makes no tensor, such as ragged arrays, goes as cells. The library then names the bad row.
        with contextlib.suppress(ValueError, OverflowError):
            if _describe_as_tensor(column, values, scope):
                return
    cells = cells_of(values, scope.kept)
    column.cells = ctypes.cast(cells, ctypes.POINTER(_abi.ferrule_cell))


def _describe_as_tensor(column: _abi.ferrule_column, values: Any, scope: Scope) -> bool:
    """Converts values of one type in bulk. Returns False for any others."""
    types = set(map(type, values))
    kinds = {kind for kind in types if not is_null_type(kind)}
    nulls = None
    if str in kinds and kinds <= {str, float}:
        array = np.asarray(values, object)
        if len(types) > 1:
            nulls = np.fromiter((type(value) is not str for value in values), bool, len(values))
            # pandas marks missing text with NaN.
            if any(type(value) is float and value == value for value in array[nulls]):
                return False
            array = np.where(nulls, "", array)
    elif kinds == {float} and types <= {float, type(None)}:
        array = np.array(values, np.float64)
    elif types in ({int}, {bool}):
        array = np.array(values, np.int64 if int in types else bool)
    elif types == {np.ndarray} or (
        types == {list} and set(map(type, itertools.chain.from_iterable(values))) in ({float}, {int})
    ):
        array = np.array(list(values))
        if not _is_numeric(array):
            return False
    else:
        return False
    column.values = from_array(array, 0, scope)
    column.nulls = 0 if nulls is None else from_array(nulls, 0, scope)
    return True
