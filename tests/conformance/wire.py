"""The format between the suite and a driver.

A number is a little-endian int64. Bytes and texts (UTF-8) are a length and the contents. A list is a count
and the items, and a shape is a list of numbers. A value is a tag, then:

    TENSOR    dtype, shape, and the elements as bytes in the C ABI's layout, or for strings a list of texts
    SEQUENCE  a list of values
    MAP       two tensor values: the keys and the values
    ABSENT    nothing
    COO       shape, and two tensor values: the values and the indices
    CSR       shape, and three tensor values: the values, the columns and the row starts
    ZEROS     dtype, shape

A driver is given two paths. It reads commands from the first until that ends, and answers each on the second
with a status and then the error's message, or else:

    OPEN   path, from_bytes, list of (key, text)   ->  list of input specs, list of output specs
    RUN    list of (name, value), list of names,
           timeout in microseconds, times          ->  list of (name, value) from the last run
    CLOSE  (also after an OPEN that failed)        ->  the number of live handles

A spec is its name, its type as text, whether it is optional, and a list of labels as texts.
"""

import struct
from collections.abc import Callable, Collection
from enum import IntEnum
from typing import Any, BinaryIO, TypeVar

import numpy as np

from tests.models import DTYPES

from .values import Coo, Csr, Raw, Zeros, dtype_name, pack, unpack

T = TypeVar("T")

Command = IntEnum("Command", "OPEN RUN CLOSE")
Tag = IntEnum("Tag", "TENSOR SEQUENCE MAP ABSENT COO CSR ZEROS")


def number(value: int) -> bytes:
    return struct.pack("<q", value)


def sized(data: bytes) -> bytes:
    return number(len(data)) + data


def text(value: str) -> bytes:
    return sized(value.encode())


def each(items: Collection[T], encode: Callable[[T], bytes]) -> bytes:
    return number(len(items)) + b"".join(map(encode, items))


def named(values: Any) -> bytes:
    return each(values.items(), lambda entry: text(entry[0]) + value(entry[1]))


def value(item: Any) -> bytes:
    def head(tag: int, dtype: str, shape: tuple[int, ...]) -> bytes:
        return number(tag) + number(DTYPES.index(dtype) + 1) + each(shape, number)

    match item:
        case np.ndarray() if dtype_name(item) == "string":
            return head(Tag.TENSOR, "string", item.shape) + each(item.ravel().tolist(), text)
        case np.ndarray():
            return head(Tag.TENSOR, dtype_name(item), item.shape) + sized(pack(item))
        case Raw(dtype, shape, data):
            return head(Tag.TENSOR, dtype, shape) + sized(data)
        case Zeros(dtype, shape):
            return head(Tag.ZEROS, dtype, shape)
        case list():
            return number(Tag.SEQUENCE) + each(item, value)
        case dict():
            keys = np.array(list(item), object if any(isinstance(key, str) for key in item) else np.int64)
            return number(Tag.MAP) + value(keys) + value(np.array(list(item.values()), np.float32))
        case None:
            return number(Tag.ABSENT)
        case Coo(shape, values, indices):
            return number(Tag.COO) + each(shape, number) + value(values) + value(indices)
        case Csr(shape, values, columns, starts):
            return number(Tag.CSR) + each(shape, number) + value(values) + value(columns) + value(starts)
    raise TypeError(f"a {type(item).__name__} is not a value")


class Reader:
    """Decodes from a stream, and raises EOFError where that ends."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream

    def exactly(self, size: int) -> bytes:
        data = self.stream.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def number(self) -> int:
        return struct.unpack("<q", self.exactly(8))[0]

    def text(self) -> str:
        return self.exactly(self.number()).decode()

    def each(self, decode: Callable[[], T]) -> list[T]:
        return [decode() for _ in range(self.number())]

    def shape(self) -> tuple[int, ...]:
        return tuple(self.each(self.number))

    def named(self) -> dict[str, Any]:
        return dict(self.each(lambda: (self.text(), self.value())))

    def value(self) -> Any:
        match Tag(self.number()):
            case Tag.TENSOR:
                dtype, shape = DTYPES[self.number() - 1], self.shape()
                if dtype == "string":
                    return np.array(self.each(self.text), object).reshape(shape)
                return unpack(dtype, shape, self.exactly(self.number()))
            case Tag.ZEROS:
                return Zeros(DTYPES[self.number() - 1], self.shape())
            case Tag.SEQUENCE:
                return self.each(self.value)
            case Tag.MAP:
                return dict(zip(self.value().tolist(), self.value().tolist(), strict=True))
            case Tag.ABSENT:
                return None
            case Tag.COO:
                return Coo(self.shape(), self.value(), self.value())
            case Tag.CSR:
                return Csr(self.shape(), self.value(), self.value(), self.value())
