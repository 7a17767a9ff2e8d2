"""Sparse values."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class SparseCoo:
    """A sparse tensor in coordinate form. `indices` is [values, rank], or [values] of row-major positions."""

    shape: Sequence[int]
    values: ArrayLike
    indices: ArrayLike


@dataclass(frozen=True, eq=False)
class SparseCsr:
    """A sparse matrix in compressed-row form. `columns` is [values] and `row_starts` is [rows + 1]."""

    shape: Sequence[int]
    values: ArrayLike
    columns: ArrayLike
    row_starts: ArrayLike
