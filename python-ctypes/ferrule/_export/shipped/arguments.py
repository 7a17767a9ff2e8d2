"""A model's arguments, and how each is rebuilt from the tensors that a package takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .calls import Array, Arrays

MISSING_TEXT = ""
"""What a null in a column of text becomes, since a string tensor has no null."""


@dataclass
class Tensor:
    """An argument that is one input of the package."""

    name: str
    container: Literal["numpy", "torch", "python", "series", "sparse"]

    def restore(self, inputs: Arrays) -> Any:
        array = inputs[self.name]
        array = array.astype(object) if array.dtype.kind == "U" else array
        if self.container == "torch":
            import torch

            return torch.tensor(array)
        if self.container == "series":
            import pandas

            return pandas.Series(array)
        if self.container == "sparse":
            import scipy.sparse

            return scipy.sparse.csr_matrix(array)
        return array.tolist() if self.container == "python" else array


@dataclass
class Column:
    label: Any
    """Its name in the frame, which need not be text."""
    input_dtype: str
    """`object` stands for text."""
    dtype: str
    """The name of its dtype in the frame."""
    categories: list[Any] | None = None
    is_ordered: bool = False

    @property
    def name(self) -> str:
        return str(self.label)

    def restore(self, array: Array) -> Any:
        import pandas

        if self.input_dtype == "object":
            array = np.where(array == MISSING_TEXT, np.nan, array.astype(object))
        series = pandas.Series(array, dtype=array.dtype)
        if self.categories is not None:
            known = {str(category): category for category in self.categories}
            # A new category stays a value, so that the model treats it as it does any that it has not seen.
            unseen = [text for text in series.dropna().unique() if text not in known]
            values = [known.get(text, text) for text in array]
            return pandas.Categorical(values, self.categories + unseen, self.is_ordered)
        if self.input_dtype == "object":
            return series if self.dtype in ("object", "str") else series.astype(self.dtype)
        # A column of integers or booleans stays one of floats if it now has a null or a fraction.
        try:
            narrowed = series.astype(self.dtype)
        except (TypeError, ValueError):
            return series
        return narrowed if np.array_equal(narrowed.astype(array.dtype), array, equal_nan=True) else series


@dataclass
class Frame:
    """An argument that is a table. The package has an input for each column, or else one matrix."""

    name: str
    container: Literal["pandas", "polars", "records"]
    columns: list[Column]
    is_matrix: bool

    def restore(self, inputs: Arrays) -> Any:
        import pandas

        arrays = inputs[self.name].T if self.is_matrix else [inputs[column.name] for column in self.columns]
        pairs = zip(self.columns, arrays, strict=True)
        frame = pandas.DataFrame({column.label: column.restore(array) for column, array in pairs})
        if self.container == "polars":
            import polars

            return polars.from_pandas(frame)
        if self.container == "records":
            return frame.astype(object).where(frame.notna(), None).to_dict("records")
        return frame
