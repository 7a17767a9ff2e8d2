"""From the training code's image transform to Ferrule's options for the same steps."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import ArgumentError, UnsupportedError
from .._image import ImageTransform
from .._image_values import contents_of
from .._session import Session
from .example import BATCH, Spec
from .shipped.calls import Array, to_array

_ADVICE = "give a ferrule.ImageTransform as the transform, or tensors as the example"
# These turn a Pillow image into floats from 0 to 1, as `like="torchvision"` does by itself.
_CONVERSIONS = (
    "ConvertImageDtype",
    "MaybeToTensor",
    "PILToTensor",
    "RGB",
    "ToDtype",
    "ToImage",
    "ToPureTensor",
    "ToTensor",
)
_MOST_LEVELS = 1.0
"""How far the pixels may be from the original's on average, out of 255. Resizing rounds differently."""


def files_of(images: list[object]) -> list[bytes]:
    """A package's test stores files, so pixels are written as PNG."""

    def png(image: Any) -> bytes:
        from PIL import Image

        Image.fromarray(np.asarray(image)).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    return [image if isinstance(image, bytes) else png(image) for image in contents_of(images)]


def recipe_of(transform: Any, files: list[bytes]) -> ImageTransform:
    """Raises an error unless the result gives the original's pixels for `files`."""
    if isinstance(transform, ImageTransform):
        return transform
    from PIL import Image

    try:
        images = [Image.open(io.BytesIO(file)) for file in files]
    except OSError as error:
        raise ArgumentError(f"an image of the example cannot be read: {error}") from None
    is_processor = hasattr(transform, "save_pretrained")
    if is_processor:
        recipe = _read_processor(transform)
    else:
        are_grey = bool(images) and all(image.mode == "L" for image in images)
        recipe = ImageTransform(**_torchvision_options(transform, are_grey))
    for position, image in enumerate(images):
        pixels = image.convert("L" if recipe.options.get("color") == "gray" and image.mode == "L" else "RGB")
        expected = (
            transform(pixels, return_tensors="pt")["pixel_values"][0] if is_processor else transform(pixels)
        )
        if difference := _difference(recipe, np.asarray(pixels), to_array(expected)):
            raise UnsupportedError(
                f"for image {position}, Ferrule's version of the transform {difference}; {_ADVICE}"
            )
    return recipe


def _difference(recipe: ImageTransform, pixels: Array, expected: Array) -> str | None:
    found, black, white = recipe.apply([pixels, np.zeros_like(pixels), np.full_like(pixels, 255)])
    if found.shape != expected.shape:
        return f"gives the shape {list(found.shape)}, not {list(expected.shape)}"
    levels = np.abs(found - expected).mean() / np.abs(white - black).mean() * 255
    return None if levels <= _MOST_LEVELS else f"is off by {levels:.1f} levels of 255 on average"


def _read_processor(processor: Any) -> ImageTransform:
    """A session reads the processor's file, if that lies in a folder with some model that takes images."""
    from .graph import Graph

    graph, spec = Graph(), Spec(np.dtype(np.float32), [BATCH, 3, "height", "width"])
    graph.output("same", spec, graph.input("pixel_values", spec))
    with tempfile.TemporaryDirectory() as folder:
        processor.save_pretrained(folder)
        graph.save(Path(folder))
        with Session(folder) as session:
            recipe = session.transform
    if recipe is None:
        raise UnsupportedError(f"Ferrule has no recipe for {type(processor).__name__}; {_ADVICE}")
    return recipe


def _torchvision_options(transform: Any, are_grey: bool) -> dict[str, Any]:
    options: dict[str, Any] = {"like": "torchvision"}
    for step in _steps(transform):
        kind = type(step).__name__
        if kind == "ImageClassification":
            options |= (
                _resize(step.resize_size, step.interpolation) | _crop(step.crop_size) | _normalize(step)
            )
        elif kind == "Resize":
            options |= _resize(step.size, step.interpolation)
        elif kind == "CenterCrop":
            options |= _crop(step.size)
        elif kind == "Normalize":
            options |= _normalize(step)
        elif kind == "Grayscale":
            options["color"] = "gray"
        elif kind not in _CONVERSIONS:
            raise UnsupportedError(
                f"Ferrule has no image step like {getattr(step, '__name__', kind)}; {_ADVICE}"
            )
    if are_grey and len(options.get("mean", [0])) == 1:
        options["color"] = "gray"
    return options


def _steps(transform: Any) -> Iterator[Any]:
    if hasattr(transform, "transforms"):
        for step in transform.transforms:
            yield from _steps(step)
    else:
        yield transform


def _resize(size: Any, interpolation: Any) -> dict[str, Any]:
    sizes = np.ravel(size).tolist()
    names = ("height", "width") if sizes[1:] else ("shorter_side",)
    return {**dict(zip(names, sizes, strict=True)), "filter": getattr(interpolation, "value", interpolation)}


def _crop(size: Any) -> dict[str, Any]:
    sizes = np.ravel(size).tolist()
    return {"crop_height": sizes[0], "crop_width": sizes[-1]}


def _normalize(step: Any) -> dict[str, Any]:
    return {"mean": to_array(step.mean).ravel().tolist(), "deviation": to_array(step.std).ravel().tolist()}
