"""Writing model packages."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _wheels
from ._image import ImageTransform
from ._keywords import PackageKeywords, SessionOptions
from ._library import StrPath, c_text, call, lib
from ._options import Options, flatten
from ._process import providers

if TYPE_CHECKING:
    from typing_extensions import Unpack


def pack(
    model: StrPath,
    destination: StrPath,
    *,
    session_options: SessionOptions | None = None,
    transform: ImageTransform | None = None,
    **options: Unpack[PackageKeywords],
) -> None:
    """Writes an ONNX or Caffe model as a package: a zip if `destination` ends in `.zip`, else a folder.

    `session_options` open the model and become the package's defaults.
    """
    paths = c_text(model, "the path"), c_text(destination, "the destination")
    if _wheels.may_need_plugins(flatten(session_options or {})):
        # Listing them registers the wheels' plugins, whose paths must not become the package's defaults.
        providers()
    with Options("package", options) as package, Options("session", session_options or {}) as session:
        call(
            lib.ferrule_pack, *paths, package._id, session._id, ImageTransform._id_of(transform, "transform")
        )
