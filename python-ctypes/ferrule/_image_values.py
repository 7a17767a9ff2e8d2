"""The Python values that stand for images: paths, the bytes of files, and Pillow images."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import Error, IoError, NotFoundError, with_fields


def is_image(value: object) -> bool:
    """An array is not one here, because it may as well be part of a tensor."""
    return isinstance(value, str | os.PathLike | bytes | bytearray) or hasattr(value, "getbands")


def as_images(value: Any) -> list[object] | None:
    """The images that the value of an input stands for, or None if it is a tensor."""
    if is_image(value):
        return [value]
    # Object arrays and pandas' columns hold Python objects, as lists do.
    is_column = getattr(getattr(value, "dtype", None), "kind", "") in ("O", "U") and value.ndim == 1
    if (is_column or isinstance(value, list | tuple)) and (len(value) == 0 or any(map(is_image, value))):
        return list(value)
    return None


def contents_of(images: Iterable[object]) -> list[Any]:
    """Each file as its bytes, and each Pillow image in a mode whose array the library takes."""
    return [_contents(index, image) for index, image in enumerate(images)]


def about_image(error: Error, index: int, cause: Exception) -> Error:
    return with_fields(error, index=index, detail=str(cause))


def _contents(index: int, image: Any) -> Any:
    try:
        if isinstance(image, str | os.PathLike):
            return Path(image).read_bytes()
        if isinstance(image, bytearray):
            return bytes(image)
        mode = image.mode if hasattr(image, "getbands") else "RGB"
        # Pillow opens a 16-bit grey PNG in one of these modes, and its own conversion clips at 255.
        if mode.startswith("I;16") or (mode == "I" and image.format == "PNG"):
            return (np.asarray(image) >> 8).astype(np.uint8)
        # The array of an image in another mode holds palette indices or inks, not colours.
        return image if mode in ("L", "RGB", "RGBA") else image.convert("RGB")
    except OSError as error:
        kind = NotFoundError if isinstance(error, FileNotFoundError) else IoError
        fault = with_fields(kind(f"image {index}: {error}"), file=error.filename)
        raise about_image(fault, index, error) from None
