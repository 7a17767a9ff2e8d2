"""Images as inputs."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ._dtypes import Array
from ._errors import ArgumentError
from ._handle import Handle, Scope
from ._image_values import contents_of
from ._keywords import ImageKeywords
from ._library import c_array, lib
from ._options import Options, file_options
from ._read import fetch
from ._write import image_blobs

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ImageTransform(Handle):
    """A recipe that decodes, resizes, crops and normalises a batch of images into one float32 array."""

    _release = lib.ferrule_transform_release

    def __init__(self, **options: Unpack[ImageKeywords]) -> None:
        # An absolute `mean_file` lets a pickled copy find the file from any folder.
        with Options("image", {**options, **file_options("image", options)}) as native:
            self._create(lib.ferrule_transform_new, native._id)

    @property
    def options(self) -> dict[str, Any]:
        """The options that were set, less `mean_file`."""
        return {key: value for key, value in self._all_options().items() if key != "mean_file"}

    def _all_options(self) -> dict[str, Any]:
        with Options._from_call(lib.ferrule_transform_options, self._id) as native:
            return native.keywords("image")

    def apply(self, images: Iterable[object]) -> Array:
        """Each image is the bytes or the path of an image file, a Pillow image or an array of uint8 pixels.

        Pixels are [height, width] or [height, width, channels], in grey, RGB or RGBA. The error for a bad
        image has its position as `index`.
        """
        is_one_array = isinstance(images, np.ndarray) and images.dtype != object and images.ndim < 4
        if is_one_array or isinstance(images, str | bytes | bytearray | memoryview | os.PathLike):
            raise ArgumentError("apply takes a batch; pass one image as [image], or several as a list")
        with Scope() as scope:
            handles = c_array(ctypes.c_uint64, image_blobs(contents_of(images), scope))
            batch: Array = fetch(lib.ferrule_transform_apply, self._id, handles, len(handles))
            return batch

    def _describe(self) -> str:
        return (
            f"ImageTransform({', '.join(f'{key}={value!r}' for key, value in sorted(self.options.items()))})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _remake, (self._all_options(),)


def _remake(options: ImageKeywords) -> ImageTransform:
    """Stored pickles name this function."""
    return ImageTransform(**options)
