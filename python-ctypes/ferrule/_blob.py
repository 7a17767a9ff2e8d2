"""Values in native memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _abi, _dlpack, _write
from ._dtypes import KINDS, NAMES, Array, Kind, code_of, dtype_of, is_plain
from ._errors import ArgumentError, UnsupportedError
from ._handle import Scope
from ._library import call, lib
from ._read import array_of, shape_of, value_of, view_of
from ._tensors import c_shape


class Blob(_write.BlobHandle):
    """A value that Ferrule holds: a tensor, a sparse tensor, a sequence, a map or an absent optional.

    Runs take NumPy arrays and plain Python values as they are. A blob is for a value that is converted once
    and used many times, and for exchange with other libraries through DLPack.
    """

    def __init__(self, value: object, dtype: DTypeLike | None = None) -> None:
        """Copies an array, nested lists, a dict, a sparse value or None, converting a tensor to `dtype`."""
        with Scope() as scope:
            code = 0 if dtype is None else code_of(np.dtype(dtype))
            takes_dtype = code and not isinstance(value, Blob)
            handle = _write.dense(value, code, scope) if takes_dtype else _write.to_blob(value, None, scope)
            if code and view_of(handle).dtype != code:
                self._create(lib.ferrule_blob_cast, handle, code)
            else:
                self._create(lib.ferrule_blob_clone, handle)

    @classmethod
    def zeros(cls, shape: Sequence[int], dtype: DTypeLike = np.float32) -> Blob:
        """A tensor of zeros, or of empty strings."""
        return cls._from_call(lib.ferrule_blob_zeros, code_of(np.dtype(dtype)), *c_shape(shape))

    @classmethod
    def sequence(cls, elements: Iterable[object]) -> Blob:
        """A sequence of copies of these values."""
        with Scope() as scope:
            return cls._from_call(lib.ferrule_blob_clone, _write.sequence(elements, None, scope))

    @classmethod
    def from_dlpack(cls, tensor: Any) -> Blob:
        """Shares the memory of another library's tensor. One that is strided, or DLPack 0.x, is copied."""
        handle = _dlpack.consume(tensor)
        return cls(np.from_dlpack(tensor)) if handle is None else cls._own(handle)

    @property
    def kind(self) -> Kind:
        """What sort of value it is, such as `tensor` or `sequence`."""
        return KINDS[view_of(self._id).kind]

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """The dtype of a dense or sparse tensor."""
        code = view_of(self._id).dtype
        return dtype_of(code) if code else None

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis of a dense or sparse tensor."""
        return shape_of(view_of(self._id))

    @property
    def count(self) -> int:
        """The elements of a tensor or sequence, the entries of a map, or the values of a sparse tensor."""
        return int(view_of(self._id).count)

    @property
    def nbytes(self) -> int:
        """The bytes of a dense tensor's elements."""
        return int(view_of(self._id).size)

    @property
    def read_only(self) -> bool:
        """Whether writing to its elements is refused."""
        return bool(view_of(self._id).flags & _abi.FERRULE_READ_ONLY)

    def numpy(self) -> Array:
        """An array over a tensor's memory, which survives `close`. Strings and packed dtypes are copied."""
        view = view_of(self._id)
        if view.kind != _abi.FERRULE_KIND_TENSOR:
            raise ArgumentError(f"a {KINDS[view.kind]} blob is not an array; use value()")
        return array_of(view, share=True)

    def value(self) -> Any:
        """The blob as a run would return it: an array, a list, a dict, a sparse value or None."""
        return value_of(view_of(self._id))

    def reshape(self, shape: Sequence[int]) -> Blob:
        """A tensor of another shape that shares the memory. One size may be -1, to be worked out."""
        return self._from_call(lib.ferrule_blob_reshape, self._id, *c_shape(shape))

    def cast(self, dtype: DTypeLike) -> Blob:
        """A copy with another dtype. A number that the dtype cannot hold is an error."""
        return self._from_call(lib.ferrule_blob_cast, self._id, code_of(np.dtype(dtype)))

    def copy_from(self, source: object) -> None:
        """Overwrites a tensor with one of the same dtype and shape. Raises `BusyError` during a run on it."""
        with Scope() as scope:
            if isinstance(source, Blob):
                handle = source._id
            else:
                handle = _write.dense(source, view_of(self._id).dtype, scope)
            call(lib.ferrule_blob_copy_from, self._id, handle)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False and not is_plain(view_of(self._id).dtype):
            raise ValueError(f"{self!r} cannot be an array without a copy")
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if stream is not None or dl_device not in (None, _dlpack.CPU):
            raise BufferError("a blob is in host memory, and has no stream")
        source = Blob(self) if copy else self
        try:
            capsule = _dlpack.produce(source._id) if max_version and max_version[0] >= 1 else None
        except UnsupportedError as error:
            raise BufferError(str(error)) from None
        return capsule or source.numpy().__dlpack__()

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.CPU

    def __reduce__(self) -> tuple[Any, ...]:
        if self.kind in ("sequence", "map"):
            raise TypeError(f"a {self.kind} blob cannot be pickled; pickle its value()")
        return Blob, (self.value(),)

    def _describe(self) -> str:
        view = view_of(self._id)
        tensor = f" {NAMES[view.dtype]}{list(shape_of(view))}" if view.dtype else ""
        return f"<Blob {KINDS[view.kind]}{tensor}>"
