"""Tensors on their way between Rust's memory and NumPy, and finding the outputs in what a model returns."""

from __future__ import annotations

import ctypes
import functools
import itertools
import math
import struct
from collections.abc import Iterable, Mapping
from typing import Any, Callable, Dict

import numpy as np

from . import native
from .failures import Refusal

Reader = Callable[[], Any]
"""Gives the value of an input in the current run. It is a copy, since the model may keep or change it."""
Found = Dict[str, Any]
"""What a file says of its inputs or of its outputs, as `specs.rs` reads it."""

# Up to this size, copying an array to `bytes` costs less than asking for its address.
SMALL_BYTES = 16 << 10


def numpy_dtype(name: str) -> Any:
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name)


def array_at(address: int, dtype: str, shape: list[int]) -> np.ndarray:
    """An array over Rust's memory, which is valid only during a run."""
    element = numpy_dtype(dtype)
    memory: Any = (ctypes.c_char * (math.prod(shape) * element.itemsize)).from_address(address)
    return np.ndarray(shape, element, memory)


def strings_at(address: int, lengths: list[int]) -> list[str]:
    """The strings that lie end to end in Rust's memory. Bytes that are not UTF-8 become lone surrogates."""
    data = bytes((ctypes.c_char * sum(lengths)).from_address(address))
    spans = zip(itertools.accumulate(lengths), lengths)
    return [data[end - length : end].decode(errors="surrogateescape") for end, length in spans]


@functools.lru_cache(256)
def pack_shape(shape: tuple[int, ...]) -> bytes:
    return struct.pack(f"{len(shape)}q", *shape)


@functools.lru_cache(256)
def dtype_name(dtype: np.dtype[Any]) -> bytes | None:
    """Ferrule's name for a NumPy dtype, or None if its arrays need converting."""
    return dtype.name.encode() if dtype.isnative and dtype.kind not in "OSUT" else None


def give_array(name: str, array: np.ndarray) -> None:
    """Hands Rust an output that is a NumPy array."""
    dtype, shape, size = dtype_name(array.dtype), pack_shape(array.shape), array.nbytes
    if dtype is None and array.dtype.kind in "OSUT":
        give_strings(name, array)
    elif dtype is None:
        give_array(name, array.astype(array.dtype.newbyteorder("=")))
    elif size > SMALL_BYTES and array.flags.c_contiguous:
        native.give_numbers(dtype, shape, array.ndim, array.ctypes.data, size)
    else:
        native.give_numbers(dtype, shape, array.ndim, array.tobytes(), size)


def give_strings(name: str, array: np.ndarray) -> None:
    items = [
        item.encode(errors="surrogateescape") if isinstance(item, str) else item
        for item in array.ravel().tolist()
    ]
    for item in items:
        if not isinstance(item, bytes):
            raise Refusal(
                "Engine", f'output "{name}" has dtype object, and holds a {type(item).__name__}, not a string'
            )
    lengths, data = struct.pack(f"{len(items)}q", *map(len, items)), b"".join(items)
    native.give_strings(pack_shape(array.shape), array.ndim, lengths, len(items), data, len(data))


def give_other(name: str, value: Any, dtype: str | None) -> None:
    """Hands Rust an output such as a list or a number. `dtype` is the declared one, or None."""
    if hasattr(value, "toarray"):
        # One of SciPy's sparse matrices.
        value = value.toarray()
    array = np.asarray(value, object if dtype == "string" else None)
    if not hasattr(value, "dtype"):
        if array.dtype.kind in "SU":
            array = np.asarray(value, object)
        # Python's own numbers have no width, so they take the declared one if they are of its kind.
        elif dtype is not None and dtype != "string":
            declared = numpy_dtype(dtype)
            if array.size == 0 or np.can_cast(array.dtype, declared, "same_kind"):
                array = np.asarray(value, declared)
    give_array(name, array)


def name_outputs(result: Any, declared: list[str] | None) -> Mapping[str, Any]:
    """The values in a model's result, by name.

    Those of dicts and named tuples have names. The others are matched in order with the `declared` names,
    unless those are already `output` or `output_0`, `output_1` and so on.
    """
    if type(result) is dict or isinstance(result, Mapping):
        return result
    if hasattr(result, "_asdict"):
        return dict(result._asdict())
    is_list_of_values = isinstance(result, list) and any(hasattr(item, "shape") for item in result[:1])
    if not isinstance(result, tuple) and not is_list_of_values:
        return {declared[0] if declared and len(declared) == 1 else "output": result}
    named: dict[str, Any] = {}
    for position, item in enumerate(result):
        for name, value in item.items() if isinstance(item, Mapping) else [(f"output_{position}", item)]:
            if name in named:
                raise Refusal("Engine", f'the model gave two outputs called "{name}"')
            named[name] = value
    has_names = any(isinstance(item, Mapping) for item in result)
    return named if has_names else match_in_order(named, declared)


def match_in_order(named: dict[str, Any], declared: list[str] | None) -> dict[str, Any]:
    """Gives values the `declared` names, if there are as many and none of them is in use."""
    if declared and len(declared) == len(named) and named.keys().isdisjoint(declared):
        return dict(zip(declared, named.values()))
    return named


def found(values: Iterable[dict[str, Any]] = (), is_partial: bool = False) -> Found:
    return {"values": list(values), "is_partial": is_partial}


def spec(
    name: str, dtype: str | None = None, shape: list[Any] | None = None, optional: bool = False
) -> dict[str, Any]:
    return {"name": name, "dtype": dtype, "shape": shape, "optional": optional}
