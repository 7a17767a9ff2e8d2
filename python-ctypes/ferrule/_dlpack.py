"""The capsules in which Python libraries pass DLPack tensors."""

import ctypes
import functools
from typing import Any

import numpy as np

from ._library import call, get, lib

CPU = (1, 0)
_VERSION = (1, 1)
# A capsule points at its name and may read it during the interpreter's shutdown, so these are never freed.
_FRESH, _USED = b"dltensor_versioned", b"used_dltensor_versioned"
for _name in (_FRESH, _USED):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_name))


def _api(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((f"PyCapsule_{name}", ctypes.pythonapi))


_new = _api("New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
_is_valid = _api("IsValid", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
_pointer = _api("GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
_rename = _api("SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
_get_destructor = _api("GetDestructor", ctypes.c_void_p, ctypes.py_object)


def _capsule_of(tensor: Any) -> object | None:
    try:
        capsule: object = tensor.__dlpack__(max_version=_VERSION)
    except TypeError:
        return None
    return capsule if _is_valid(capsule, _FRESH) else None


def consume(tensor: Any) -> int | None:
    """A new blob that shares the tensor's memory, or None if its library knows only DLPack 0.x."""
    capsule = _capsule_of(tensor)
    if capsule is None:
        return None
    pointer = _pointer(capsule, _FRESH)
    _rename(capsule, _USED)
    return get(lib.ferrule_blob_from_dlpack, pointer)


@functools.cache
def _destructor() -> int | None:
    # A capsule's destructor may run while an exception is being raised, which a ctypes callback cannot do.
    # Every DLPack capsule needs the same destructor, so this borrows NumPy's.
    capsule = _capsule_of(np.empty(1))
    return None if capsule is None else _get_destructor(capsule)


def produce(handle: int) -> object | None:
    """A DLPack 1.x capsule over the blob, or None if this NumPy knows only DLPack 0.x."""
    if not _destructor():
        return None
    pointer = ctypes.c_void_p()
    call(lib.ferrule_blob_to_dlpack, handle, pointer)
    capsule: object = _new(pointer, _FRESH, _destructor())
    return capsule
