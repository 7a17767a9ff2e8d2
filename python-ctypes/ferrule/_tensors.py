"""From arrays, lists and numbers to dense tensors."""

import ctypes
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _abi
from ._dtypes import NAMES, PACKED, STRING, Array, address_of, code_of, dtype_of
from ._errors import ArgumentError, SpecError
from ._handle import Scope
from ._library import c_array, lib, lib_with_gil

_EXACT_IN_A_FLOAT = 2**53
MANY_STRINGS = 128
"""From this many on, the library is faster at reading `str` objects itself than Python is at joining them."""

# The library calls `_read_str`, which is in Python's stable ABI, for each object. That needs the GIL.
_gather_strings = lib_with_gil["ferrule_blob_gather_strings"]
_read_str = ctypes.pythonapi["PyUnicode_AsUTF8AndSize"]
_integer = ctypes.c_size_t.from_param


def c_shape(shape: Sequence[int]) -> tuple[Any, int]:
    """The `shape` and `rank` arguments of a call."""
    sizes = [operator.index(size) for size in shape]
    for axis, size in enumerate(sizes):
        if size.bit_length() > 63:
            raise ArgumentError(f"axis {axis} is {size}, which overflows a shape")
    return c_array(ctypes.c_int64, sizes), len(sizes)


def laid_out(array: Array, code: int) -> Array:
    """The array itself if the engine can read it as it is, or else a copy that it can."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, dtype_of(code), order="C")


def borrow(array: Array, scope: Scope) -> int:
    """A blob over an array that is laid out for the engine."""
    scope.kept.append(array)
    flags = 0 if array.flags.writeable else _abi.FERRULE_READ_ONLY
    shape = c_array(ctypes.c_int64, array.shape)
    memory = (code_of(array.dtype), shape, array.ndim, address_of(array), array.nbytes, flags)
    return scope.blob(lib.ferrule_blob_borrow, *memory)


def from_array(array: Array, expected: int, scope: Scope) -> int:
    """A tensor of the array's own dtype. `expected` is the spec's dtype, or 0."""
    code = code_of(array.dtype)
    if code == STRING:
        # Whether the input takes strings all the same is for the library to say.
        is_text = array.size > 0 and isinstance(array.flat[0], str | bytes)
        if array.dtype == object and expected not in (0, STRING) and not is_text:
            raise SpecError(f"dtype is object, so cast it to {NAMES[expected]}")
        return _strings(array, scope)
    if code in PACKED:
        wide = array.astype(dtype_of(PACKED[code]), order="C")
        return scope.blob(lib.ferrule_blob_cast, borrow(wide, scope), code)
    return borrow(laid_out(array, code), scope)


def from_plain(value: Any, expected: int, scope: Scope) -> int:
    """A tensor from nested lists or a scalar, which have no dtype and so take the expected one."""
    try:
        array = np.array(value, object if expected == STRING else None)
    except ValueError as error:
        _refuse_ragged(value)
        raise SpecError(str(error)) from None
    if array.dtype.kind in "SU":
        # NumPy's own strings lose trailing NULs, and turn the numbers among them into text.
        return _strings(np.array(value, object), scope)
    if not expected or expected == STRING:
        return from_array(array, expected, scope)
    if array.dtype == object:
        array = _from_objects(array)
    name = NAMES[expected]
    is_rounded = (
        name.endswith("int64") and array.dtype.kind == "f" and (abs(array) >= _EXACT_IN_A_FLOAT).any()
    )
    if is_rounded or name.startswith("complex"):
        try:
            array = np.array(value, name)
        except (OverflowError, ValueError) as error:
            raise SpecError(f"a number does not fit {name}: {error}") from None
    handle = from_array(array, expected, scope)
    return handle if code_of(array.dtype) == expected else scope.blob(lib.ferrule_blob_cast, handle, expected)


def _from_objects(array: Array) -> Array:
    """Converts an object array to floats. It holds integers beyond 64 bits, or things that are no numbers."""
    floats = np.empty(array.shape)
    for position, item in enumerate(array.flat):
        try:
            floats.flat[position] = float(item)
        except (TypeError, ValueError):
            raise _wrong_element(array, position, "a number") from None
        except OverflowError:
            raise SpecError(f"element {position} overflows every dtype") from None
    return floats


def gather_strings(array: Array, shape: Any, scope: Scope) -> int:
    """A tensor of an array of `str` objects, or 0 for any other array. `shape` is a C array."""
    if array.dtype.kind != "O":
        return 0
    flat, handle = array.ravel(), ctypes.c_uint64()
    objects, out = _integer(address_of(flat)), ctypes.byref(handle)
    try:
        _gather_strings(shape, _integer(array.ndim), objects, _integer(flat.size), _read_str, out, None)
    except (TypeError, UnicodeEncodeError):
        # An element is no `str`, or has no UTF-8 form.
        return 0
    finally:
        scope.blobs.append(handle.value)
    return handle.value


def _strings(array: Array, scope: Scope) -> int:
    if array.size >= MANY_STRINGS and (handle := gather_strings(array, c_shape(array.shape)[0], scope)):
        return handle
    items = array.ravel().tolist()
    try:
        text = "".join(items)
        data = text.encode()
        if len(data) != len(text):
            items = list(map(str.encode, items))
    except (TypeError, UnicodeEncodeError):
        items = [_encode(item, array, position) for position, item in enumerate(items)]
        data = b"".join(items)
    lengths = np.fromiter(map(len, items), np.uintp, len(items))
    c_lengths = (ctypes.c_size_t * len(items)).from_buffer(lengths.data)
    return scope.blob(lib.ferrule_blob_strings, *c_shape(array.shape), data, len(data), c_lengths, len(items))


def _encode(item: object, array: Array, position: int) -> bytes:
    if isinstance(item, bytes):
        return item
    if not isinstance(item, str):
        _refuse_ragged(array.tolist())
        raise _wrong_element(array, position, "a str or bytes")
    try:
        return item.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise SpecError(f"element {position} is not valid Unicode: {error.reason}") from None


def _wrong_element(array: Array, position: int, expected: str) -> SpecError:
    item = array.flat[position]
    found = "None" if item is None else f"of type {type(item).__name__}"
    return SpecError(f"{f'element {position}' if array.ndim else 'the value'} is {found}, not {expected}")


def _refuse_ragged(value: object) -> None:
    """Raises if nested lists differ in length or depth, naming the first axis where they do."""
    level: list[Any] = [value]
    # No array has more than 64 axes, and the limit also stops at a list that contains itself.
    for axis in range(64):
        lengths = [
            len(item) if isinstance(item, list | tuple) or getattr(item, "ndim", False) else None
            for item in level
        ]
        for length in lengths:
            if length != lengths[0]:
                first, other = ("a scalar" if n is None else f"length {n}" for n in (lengths[0], length))
                raise SpecError(f"the nested lists are ragged: axis {axis} has both {first} and {other}")
        if not lengths[0]:
            return
        level = list({id(child): child for item in level for child in item}.values())
