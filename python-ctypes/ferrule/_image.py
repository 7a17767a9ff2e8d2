"""Images as inputs."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _abi
from ._dtypes import Array
from ._errors import ArgumentError, Error, IoError, NotFoundError
from ._handle import Handle, Scope
from ._keywords import ImageKeywords
from ._library import c_array, lib
from ._options import Options
from ._read import fetch
from ._write import about, dense

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ImageTransform(Handle):
    """A recipe that decodes, resizes, crops and normalises a batch of images into one float32 array."""

    _release = lib.ferrule_transform_release
    _keywords: ImageKeywords | None = None

    def __init__(self, **options: Unpack[ImageKeywords]) -> None:
        with Options("image", options) as native:
            self._create(lib.ferrule_transform_new, native._id)
        self._keywords = options

    @property
    def options(self) -> dict[str, Any]:
        """The options that were set, less `mean_file`."""
        with Options._from_call(lib.ferrule_transform_options, self._id) as native:
            return native.keywords("image")

    def apply(self, images: Iterable[object]) -> Array:
        """Each image is the bytes or the path of a JPEG or PNG file, or an array of uint8 pixels.

        Pixels are [height, width] or [height, width, channels], in grey, RGB or RGBA. The error for a bad
        image has its position as `index`.
        """
        is_one_array = isinstance(images, np.ndarray) and images.dtype != object and images.ndim < 4
        if is_one_array or isinstance(images, str | bytes | bytearray | memoryview | os.PathLike):
            raise ArgumentError("apply takes a batch; pass one image as [image], or several as a list")
        with Scope() as scope:
            handles = c_array(ctypes.c_uint64, [_image(at, image, scope) for at, image in enumerate(images)])
            batch: Array = fetch(lib.ferrule_transform_apply, self._id, handles, len(handles))
            return batch

    def __reduce__(self) -> tuple[Any, ...]:
        if self._keywords is None:
            raise TypeError("a model's own transform cannot be pickled; pickle its session")
        return _remake, (self._keywords,)


def _remake(options: ImageKeywords) -> ImageTransform:
    return ImageTransform(**options)


def _image(index: int, image: Any, scope: Scope) -> int:
    try:
        if isinstance(image, str | os.PathLike):
            image = Path(image).read_bytes()
        if isinstance(image, bytes | bytearray):
            image = np.frombuffer(image, np.uint8)
        if getattr(image, "mode", "RGB") not in ("L", "RGB", "RGBA"):
            # The array of a Pillow image in another mode holds palette indices or inks, not colours.
            image = image.convert("RGB")
        return dense(image, _abi.FERRULE_UINT8, scope)
    except Error as error:
        fault = about(f"image {index}", error)
    except OSError as error:
        fault = (NotFoundError if isinstance(error, FileNotFoundError) else IoError)(
            f"image {index}: {error}"
        )
    fault.index = index
    raise fault
