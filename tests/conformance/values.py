"""The values that NumPy has no type for, and the layout of elements."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

PACKED_BITS = {"uint4": 4, "int4": 4, "float4_e2m1fn": 4, "uint2": 2, "int2": 2}


def numpy_dtype(name: str) -> np.dtype:
    return np.dtype(object if name == "string" else getattr(ml_dtypes, name, name))


def dtype_name(array: np.ndarray) -> str:
    return "string" if array.dtype.kind in "OU" else array.dtype.name


def pack(array: np.ndarray) -> bytes:
    """The elements as the C ABI lays them out."""
    bits = PACKED_BITS.get(array.dtype.name)
    if bits is None:
        return array.tobytes()
    planes = np.unpackbits(array.reshape(-1, 1).view(np.uint8), axis=1, count=bits, bitorder="little")
    return np.packbits(planes, bitorder="little").tobytes()


def unpack(name: str, shape: tuple[int, ...], data: bytes) -> np.ndarray:
    """The reverse of `pack`."""
    if bits := PACKED_BITS.get(name):
        count = int(np.prod(shape))
        planes = np.unpackbits(np.frombuffer(data, np.uint8), count=count * bits, bitorder="little")
        data = np.packbits(planes.reshape(count, bits), axis=1, bitorder="little").tobytes()
    return np.frombuffer(data, numpy_dtype(name)).reshape(shape)


@dataclass(frozen=True)
class Raw:
    """A tensor whose shape may be wrong. NumPy cannot hold that, so Python skips a case that has one."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes


@dataclass(frozen=True)
class Zeros:
    """A tensor that the driver allocates, for sizes that are too large to send."""

    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Coo:
    """A sparse tensor in coordinate form."""

    shape: tuple[int, ...]
    values: np.ndarray
    indices: np.ndarray


@dataclass(frozen=True)
class Csr:
    """A sparse matrix in compressed-row form."""

    shape: tuple[int, ...]
    values: np.ndarray
    columns: np.ndarray
    row_starts: np.ndarray
