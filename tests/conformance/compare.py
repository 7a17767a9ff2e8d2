"""Says how a value differs from the expected one."""

from typing import Any

import numpy as np

from .values import dtype_name, pack


def difference(actual: Any, expected: Any, rtol: float = 0, atol: float = 0) -> str | None:
    """The first difference in words, or None. A dict's order does not count."""
    if isinstance(expected, float):
        actual, expected = np.asarray(actual), np.asarray(expected)
    if type(actual) is not type(expected):
        return f"got a {type(actual).__name__}, not a {type(expected).__name__}"
    if isinstance(expected, np.ndarray):
        return _tensor_difference(actual, expected, rtol, atol)
    if isinstance(expected, list):
        if len(actual) != len(expected):
            return f"{len(actual)} elements, not {len(expected)}"
        actual, expected = dict(enumerate(actual)), dict(enumerate(expected))
    if not isinstance(expected, dict):
        return None if actual == expected else f"{actual!r}, not {expected!r}"
    if actual.keys() != expected.keys():
        return f"keys {list(actual)}, not {list(expected)}"
    for key in expected:
        if found := difference(actual[key], expected[key], rtol, atol):
            return f"{key!r}: {found}"
    return None


def _tensor_difference(actual: np.ndarray, expected: np.ndarray, rtol: float, atol: float) -> str | None:
    dtype = dtype_name(expected)
    if (dtype_name(actual), actual.shape) != (dtype, expected.shape):
        return f"{dtype_name(actual)}{list(actual.shape)}, not {dtype}{list(expected.shape)}"
    if "float" in dtype:
        with np.errstate(invalid="ignore"):
            wide, goal = actual.astype(np.float64), expected.astype(np.float64)
        same = np.isclose(wide, goal, rtol, atol, equal_nan=True)
        if not rtol and not atol:
            same &= np.isnan(goal) | (np.signbit(wide) == np.signbit(goal))
    elif dtype != "string" and pack(actual) == pack(expected):
        return None
    else:
        same = actual == expected
    if np.all(same):
        return None
    at = tuple(np.argwhere(~np.asarray(same))[0].tolist())
    return (
        f"{np.size(same) - np.sum(same)} elements differ; {list(at)} is {actual[at]!r}, not {expected[at]!r}"
    )
