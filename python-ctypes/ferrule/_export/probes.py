"""Rows that converters often get wrong, and that an example may lack. They are made from the example."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from .example import BATCH, Example

_LONG_TEXT_CHARACTERS = 8000
"""Enough for more than the 512 tokens at which most encoders cut a text."""
_ROWS = 64


def of_text(example: Example) -> dict[str, Example]:
    """A text that must be cut, and a short one that is padded beside it."""
    pair = example.resized(BATCH, 2)
    joined = " ".join(example.values["text"]) + " "
    long_text = (joined * (_LONG_TEXT_CHARACTERS // len(joined) + 1))[:_LONG_TEXT_CHARACTERS]
    values = pair.values | {"text": [long_text, pair.values["text"][1]]}
    return {"a long text": dataclasses.replace(pair, values=values)}


def of_rows(example: Example) -> dict[str, Example]:
    """Of a matrix of floats or a pandas frame. Each kind of cell is apart, since the model may refuse one."""
    if BATCH not in example.sizes:
        return {}
    example = example.resized(BATCH, _ROWS)
    ((name, rows),) = example.values.items()
    if example.frame is not None and example.frame.container == "pandas":
        dtypes = [column.input_dtype for column in example.frame.columns]
    elif isinstance(rows, np.ndarray) and rows.ndim == 2:
        dtypes = [rows.dtype.name] * rows.shape[1]
    else:
        return {}

    probes = {}
    cells = {"null numbers": ("float", np.nan), "zeros": ("float", 0), "null text": ("object", np.nan)}
    for title, (kind, value) in cells.items():
        columns = [at for at, dtype in enumerate(dtypes) if dtype.startswith(kind)]
        if columns and (kind == "float" or example.frame is not None):
            values = {name: _with_cells(rows, columns, value)}
            probes[f"rows with {title}"] = dataclasses.replace(example, values=values)
    return probes


def _with_cells(rows: Any, columns: list[int], value: float) -> Any:
    """A copy in which the `columns` take turns to have `value`."""
    rows, period = rows.copy(), min(len(columns), _ROWS)
    for turn, at in enumerate(columns):
        is_chosen = np.arange(_ROWS) % period == turn % period
        if isinstance(rows, np.ndarray):
            rows[is_chosen, at] = value
        else:
            column = rows.iloc[:, at]
            rows.isetitem(
                at, (column.astype(float) if column.dtype.kind == "b" else column).mask(is_chosen, value)
            )
    return rows
