"""From Python values to blobs."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _abi, _dlpack
from ._errors import ArgumentError, ClosedError, Error, SpecError, with_fields
from ._handle import Handle, Scope
from ._image_values import about_image, as_images, contents_of
from ._library import c_array, lib
from ._sparse import SparseCoo, SparseCsr
from ._spec import TensorSpec
from ._tensors import c_shape, from_array, from_plain


class BlobHandle(Handle):
    """The base of `Blob`, by which these conversions recognise one. `Blob` itself imports them."""

    _release = lib.ferrule_blob_release


def named_blob(field: str, name: str, value: object, spec: TensorSpec | None, scope: Scope) -> int:
    """Like `to_blob`, for the "input", "output" or "option" of this name, which its errors then name."""
    try:
        if spec and spec.takes_images and (images := as_images(value)) is not None:
            return _image_batch(contents_of(images), scope)
        return to_blob(value, spec, scope)
    except Error as error:
        raise with_name(error, field, name) from None


def with_name(error: Error, field: str, name: str) -> Error:
    return with_fields(with_prefix(error, f'{field} "{name}"'), **{**vars(error), field: name})


def with_prefix(error: Error, prefix: str) -> Error:
    """The error of a value that could not be converted, with a message that says which value it is."""
    kind = SpecError if isinstance(error, ArgumentError) else type(error)
    return kind(f"{prefix}: {error}")


def to_blob(value: Any, spec: TensorSpec | None, scope: Scope) -> int:
    """A handle that is valid within the scope. The spec guides the conversion, and the library checks it."""
    while spec and spec.kind == "optional":
        spec = spec.element
    code = spec._code if spec else 0
    if isinstance(value, np.ndarray):
        return from_array(np.asarray(value), code, scope)
    if isinstance(value, BlobHandle):
        if value.closed:
            raise ClosedError("the blob was closed")
        scope.kept.append(value)
        return value._id
    if value is None:
        return scope.blob(lib.ferrule_blob_absent)
    if isinstance(value, (list, tuple)):
        if spec and spec.kind == "sequence":
            return sequence(value, spec.element, scope)
        return from_plain(value, code, scope)
    if isinstance(value, SparseCoo | SparseCsr) or hasattr(value, "tocsr"):
        return _sparse(value, code, scope)
    if isinstance(value, Mapping):
        return _map(value, spec if spec and spec.kind == "map" else None, scope)
    return dense(value, code, scope)


def sequence(values: Any, element: TensorSpec | None, scope: Scope) -> int:
    handles = []
    for position, value in enumerate(values):
        try:
            handles.append(to_blob(value, element, scope))
        except Error as error:
            raise with_prefix(error, f"element {position}") from None
    return scope.blob(lib.ferrule_blob_sequence, c_array(ctypes.c_uint64, handles), len(handles))


def image_blobs(contents: list[Any], scope: Scope) -> list[int]:
    """A uint8 tensor for each of what `contents_of` gave."""
    handles = []
    for index, image in enumerate(contents):
        try:
            array = np.frombuffer(image, np.uint8) if isinstance(image, bytes) else image
            handles.append(dense(array, _abi.FERRULE_UINT8, scope))
        except Error as error:
            raise about_image(with_prefix(error, f"image {index}"), index, error) from None
    return handles


def _image_batch(contents: list[Any], scope: Scope) -> int:
    """Files go as strings where they can, because `max_batch` joins tensors and no sequences."""
    if all(isinstance(image, bytes) for image in contents):
        return from_array(np.array(contents, object), _abi.FERRULE_STRING, scope)
    handles = image_blobs(contents, scope)
    return scope.blob(lib.ferrule_blob_sequence, c_array(ctypes.c_uint64, handles), len(handles))


def dense(value: Any, code: int, scope: Scope) -> int:
    """A dense tensor. A value that has a dtype keeps it, and any other gets the dtype `code`."""
    if isinstance(value, np.ndarray | np.generic):
        return from_array(np.asarray(value), code, scope)
    if hasattr(value, "__dlpack__"):
        try:
            handle = _dlpack.consume(value)
            if handle is None:
                return from_array(np.from_dlpack(value), code, scope)
        except (BufferError, RuntimeError, TypeError) as error:
            # Columns of strings, as in Arrow, offer DLPack but can only be read as arrays.
            if code != _abi.FERRULE_STRING:
                raise SpecError(f"DLPack cannot export this {type(value).__name__}: {error}") from None
        else:
            scope.blobs.append(handle)
            return scope.blob(lib.ferrule_blob_clone, handle) if scope.copies_dlpack else handle
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__") or isinstance(value, memoryview):
        return from_array(np.asarray(value), code, scope)
    return from_plain(value, code, scope)


def _map(value: Mapping[Any, Any], spec: TensorSpec | None, scope: Scope) -> int:
    codes = (
        (spec._code, spec.element._code) if spec and spec.element else (0 if value else _abi.FERRULE_INT64, 0)
    )
    keys, values = from_plain(list(value), codes[0], scope), from_plain(list(value.values()), codes[1], scope)
    return scope.blob(lib.ferrule_blob_map, keys, values)


def _sparse(value: Any, code: int, scope: Scope) -> int:
    if getattr(value, "format", None) == "coo":
        # The engine wants sorted indices without repeats, which SciPy does not promise.
        value = value.copy()
        value.sum_duplicates()
        coordinates = value.coords if hasattr(value, "coords") else (value.row, value.col)
        value = SparseCoo(value.shape, value.data, np.stack(coordinates, axis=1))
    elif hasattr(value, "tocsr"):
        value = value.tocsr(copy=True)
        value.sum_duplicates()
        value = SparseCsr(value.shape, value.data, value.indices, value.indptr)
    if isinstance(value, SparseCoo):
        make, indices = lib.ferrule_blob_sparse_coo, [value.indices]
    else:
        make, indices = lib.ferrule_blob_sparse_csr, [value.columns, value.row_starts]
    parts = [from_plain(part, _abi.FERRULE_INT64, scope) for part in indices]
    return scope.blob(make, *c_shape(value.shape), dense(value.values, code, scope), *parts)
