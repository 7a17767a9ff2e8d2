"""The caller's example: what the original is called with, and what a package is given for the same rows."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._errors import ArgumentError
from .._keywords import SessionOptions
from .shipped.arguments import MISSING_TEXT, Column, Frame, Tensor
from .shipped.calls import Array, Values, to_array

BATCH = "batch"
Dims = Sequence[int | str | None]

_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean", "decimal")
_LARGEST_EXACT_FLOAT = 2**53


@dataclass
class Spec:
    dtype: np.dtype[Any]
    dims: Dims


@dataclass
class Example:
    values: Values
    arguments: list[Tensor | Frame]
    dims: Mapping[str, Dims]
    """Of each argument. A symbol marks an axis whose size may change."""
    files: list[bytes] | None = None
    """The image files from which the only argument was made, if a package is to take those."""

    @classmethod
    def of(cls, values: Values, dims: Mapping[str, Sequence[int | str]], *, by_column: bool) -> Example:
        """`by_column` asks for an input for each column of a table, even if all hold numbers."""
        if not values:
            raise ArgumentError("the example is empty")
        if unknown := dims.keys() - values.keys():
            raise ArgumentError(f'dims names "{min(unknown)}", but the inputs are {", ".join(values)}')
        arguments = [_describe(name, value, by_column) for name, value in values.items()]
        if len(arguments) > 1 and any(isinstance(argument, Frame) for argument in arguments):
            raise ArgumentError("a table must be the model's only argument")
        shapes = {name: _shape(value) for name, value in values.items()}
        rows = next((shape[0] for shape in shapes.values() if shape), None)
        if rows == 0:
            raise ArgumentError("the example has no rows")
        all_dims: dict[str, Dims] = {}
        for name, shape in shapes.items():
            all_dims[name] = list(dims.get(name, [BATCH, *shape[1:]] if shape[:1] == (rows,) else shape))
            _check_dims(name, all_dims[name], shape)
        return cls(values, arguments, all_dims)

    @property
    def frame(self) -> Frame | None:
        return self.arguments[0] if isinstance(self.arguments[0], Frame) else None

    @property
    def sizes(self) -> dict[str, int]:
        """The size that each symbol has here."""
        pairs = (zip(dims, _shape(self.values[name]), strict=True) for name, dims in self.dims.items())
        return {dim: size for pair in pairs for dim, size in pair if isinstance(dim, str)}

    @property
    def inputs(self) -> dict[str, Spec]:
        """The inputs of a package."""
        if (frame := self.frame) is None:
            return {name: Spec(to_array(value).dtype, self.dims[name]) for name, value in self.values.items()}
        if frame.is_matrix:
            dtype = np.result_type(*(column.input_dtype for column in frame.columns))
            return {frame.name: Spec(dtype, [BATCH, len(frame.columns)])}
        return {column.name: Spec(np.dtype(column.input_dtype), [BATCH]) for column in frame.columns}

    @property
    def options(self) -> SessionOptions:
        """What a session needs to fill those inputs from a table."""
        if (frame := self.frame) is None:
            return {}
        if frame.is_matrix:
            return {"feature_names": [column.name for column in frame.columns]}
        texts = [column.name for column in frame.columns if column.input_dtype == "object"]
        return {"fill_null": dict.fromkeys(texts, MISSING_TEXT)}

    def feed(self) -> Any:
        """What a session runs on."""
        if self.files is not None:
            return dict.fromkeys(self.values, self.files)
        if (frame := self.frame) is None:
            return {name: to_array(value) for name, value in self.values.items()}
        table = _to_pandas(self.values[frame.name]).copy()
        for column in frame.columns:
            if column.input_dtype == "object":
                table[column.label] = table[column.label].astype(object).map(str, na_action="ignore")
        return table

    def take(self, symbol: str, positions: Sequence[int]) -> Example:
        """A copy with these positions of each axis that has `symbol`."""
        values = dict(self.values)
        for name, dims in self.dims.items():
            for axis in (axis for axis, dim in enumerate(dims) if dim == symbol):
                values[name] = _take(values[name], axis, list(positions))
        files = [self.files[at] for at in positions] if self.files and symbol == BATCH else None
        return dataclasses.replace(self, values=values, files=files)

    def resized(self, symbol: str, size: int) -> Example:
        """A copy in which `symbol` has `size`. It starts at the second position, and wraps around."""
        own_size = self.sizes[symbol]
        return self.take(symbol, [at % own_size for at in range(1, size + 1)])

    def copy_of_values(self) -> Values:
        """A model may write to its arguments."""
        return {
            name: value.detach().clone() if hasattr(value, "detach") else copy.deepcopy(value)
            for name, value in self.values.items()
        }


def is_table(value: object) -> bool:
    is_records = isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)
    return is_records or hasattr(value, "columns")


def _to_pandas(table: Any) -> Any:
    import pandas

    return table.to_pandas() if hasattr(table, "to_pandas") else pandas.DataFrame(table)


def _shape(value: Any) -> tuple[int, ...]:
    if is_table(value):
        return (len(value),)
    return tuple(value.shape) if hasattr(value, "shape") else np.shape(value)


def _check_dims(name: str, dims: Dims, shape: tuple[int, ...]) -> None:
    fits = (isinstance(dim, str) or dim == size for dim, size in zip(dims, shape, strict=True))
    if len(dims) != len(shape) or not all(fits):
        raise ArgumentError(f'the dims of "{name}" are {dims}, but the example has the shape {list(shape)}')


def _take(value: Any, axis: int, positions: list[int]) -> Any:
    if hasattr(value, "iloc"):
        return value.iloc[positions].reset_index(drop=True)
    if isinstance(value, list):
        return np.take(np.array(value, object), positions, axis).tolist()
    if hasattr(value, "tocsr"):
        value = value.tocsr()
    return value[(*[slice(None)] * axis, positions)] if axis else value[positions]


def _describe(name: str, value: Any, by_column: bool) -> Tensor | Frame:
    if is_table(value):
        return _describe_table(name, value, by_column)
    try:
        to_array(value)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f'the example of "{name}": {error}') from None
    if hasattr(value, "detach"):
        return Tensor(name, "torch")
    if hasattr(value, "tocsr"):
        return Tensor(name, "sparse")
    if hasattr(value, "iloc"):
        return Tensor(name, "series")
    return Tensor(name, "numpy" if isinstance(value, np.ndarray | np.generic) else "python")


def _describe_table(name: str, table: Any, by_column: bool) -> Frame:
    library = "records" if isinstance(table, list) else type(table).__module__.partition(".")[0]
    if library not in ("records", "polars") and not hasattr(table, "iloc"):
        raise ArgumentError(
            f"a table is a pandas or Polars frame or a list of dicts, not {type(table).__name__}"
        )
    columns = [_describe_column(label, series) for label, series in _to_pandas(table).items()]
    if len({column.name for column in columns}) < len(columns):
        raise ArgumentError("two columns of the example have the same name")
    is_matrix = not by_column and all(column.input_dtype.startswith("float") for column in columns)
    container: Any = library if library in ("records", "polars") else "pandas"
    return Frame(name, container, columns, is_matrix)


def _describe_column(label: object, series: Any) -> Column:
    import pandas

    dtype = str(series.dtype)
    if dtype == "category":
        return Column(label, "object", dtype, series.cat.categories.tolist(), series.cat.ordered)
    kind = pandas.api.types.infer_dtype(series)
    if kind not in _NUMBERS:
        return Column(label, "object", dtype)
    numbers: Array = series.dropna().to_numpy()
    if kind == "integer" and (abs(numbers) > _LARGEST_EXACT_FLOAT).any():
        return Column(label, "int64", dtype)
    # Integers and booleans come as floats, so that they can be null.
    return Column(label, "float32" if dtype.lower() == "float32" else "float64", dtype)
