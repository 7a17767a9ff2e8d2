"""NumPy's dtypes, and the codes that the C ABI has for them."""

import ctypes
import functools
import importlib
from typing import Any, Literal, get_args

import numpy as np
import numpy.typing as npt

from . import _abi
from ._errors import SpecError, UnsupportedError
from ._library import import_lock

Array = npt.NDArray[Any]
Kind = Literal["tensor", "sequence", "map", "optional", "sparse"]

KINDS: dict[int, Kind] = {getattr(_abi, f"FERRULE_KIND_{kind.upper()}"): kind for kind in get_args(Kind)}
STRING = _abi.FERRULE_STRING

# The constants are named as NumPy and ml_dtypes name their types.
NAMES = {code: name.removeprefix("FERRULE_").lower() for name, code in _abi.DTYPES.items()}
_CODES = {name: code for code, name in NAMES.items()}

# Ferrule packs several of these elements into a byte, while ml_dtypes gives each its own byte. So they are
# passed as the wider dtype listed here.
PACKED = {
    _abi.FERRULE_INT4: _abi.FERRULE_INT8,
    _abi.FERRULE_INT2: _abi.FERRULE_INT8,
    _abi.FERRULE_UINT4: _abi.FERRULE_UINT8,
    _abi.FERRULE_UINT2: _abi.FERRULE_UINT8,
    _abi.FERRULE_FLOAT4_E2M1FN: _abi.FERRULE_FLOAT32,
}


@functools.cache
def dtype_of(code: int) -> np.dtype[Any]:
    name = "object" if code == STRING else NAMES[code]
    if hasattr(np, f"{name}_") or hasattr(np, name):
        return np.dtype(name)
    try:
        with import_lock:
            scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
    except (ImportError, AttributeError):
        raise UnsupportedError(f"NumPy has no {name}; run `pip install --upgrade ml_dtypes`") from None
    return np.dtype(scalar)


@functools.lru_cache(maxsize=256)
def code_of(dtype: np.dtype[Any]) -> int:
    code = STRING if dtype.kind in "OSUT" else _CODES.get(dtype.name)
    if code is None:
        raise SpecError(f"dtype is {dtype}, which no model takes")
    return code


def is_plain(code: int) -> bool:
    """Whether this dtype has the same memory layout in NumPy and in Ferrule."""
    return code != STRING and code not in PACKED


_pointer_at, _DATA_OFFSET = ctypes.c_size_t.from_address, object.__basicsize__


def address_of(array: Array) -> int:
    """The address of an array's first element, seven times as fast as `array.ctypes.data`."""
    # NumPy's ABI puts this pointer right after the object's header, where every compiled extension reads it.
    return _pointer_at(id(array) + _DATA_OFFSET).value
