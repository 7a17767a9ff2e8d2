"""Writing model packages."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _wheels
from ._handle import Scope
from ._image import ImageTransform
from ._keywords import PackageKeywords, SessionOptions
from ._library import StrPath, c_text, call, lib
from ._options import Options, flatten
from ._process import providers
from ._request import check_mapping
from ._session import Session
from ._spec import TensorSpec
from ._write import BlobHandle, named_blob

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
    """Writes an ONNX, XGBoost, LightGBM, Caffe, PyTorch or Python model as a package.

    The package is a zip if `destination` ends in `.zip`, else a folder. `session_options` open the model and
    become the package's defaults.
    """
    paths = c_text(model, "the path"), c_text(destination, "the destination")
    if _wheels.may_need_plugins(flatten(session_options or {})):
        # Listing the providers registers the wheels' plugins for the process. As a session option, their
        # paths would become defaults of the package.
        providers()
    keywords = {**options, **_test_values(model, session_options or {}, options, transform is not None)}
    with Options("package", keywords) as package, Options("session", session_options or {}) as session:
        call(
            lib.ferrule_pack, *paths, package._id, session._id, ImageTransform._id_of(transform, "transform")
        )


def _test_values(
    model: StrPath, session_options: SessionOptions, options: PackageKeywords, has_transform: bool
) -> dict[str, Any]:
    """The test cases with blobs for values, converted as a run converts its inputs."""

    @functools.cache
    def specs() -> dict[str, TensorSpec]:
        rename = options.get("rename") or {}
        with Session(model, **session_options) as session:
            inputs = [packed(spec) for spec in session.inputs]
            return {rename.get(spec.name, spec.name): spec for spec in (*inputs, *session.outputs)}

    def packed(spec: TensorSpec) -> TensorSpec:
        takes_images = has_transform and spec.dtype != object and (spec.dims is None or len(spec.dims) == 4)
        return dataclasses.replace(spec, takes_images=True) if takes_images else spec

    def convert(key: str, name: str, value: object) -> object:
        if isinstance(value, np.ndarray | BlobHandle):
            return value
        with Scope() as scope:
            blob = named_blob("option", f"{key}.{name}", value, specs().get(name), scope)
            return BlobHandle._from_call(lib.ferrule_blob_clone, blob)

    converted: dict[str, Any] = {}
    for family in ("test_input", "test_output"):
        cases: Any = options.get(family) or {}
        check_mapping(cases, family)
        converted[family] = None
        for case, values in cases.items():
            check_mapping(values, f'{family}["{case}"]')
            key = f"{family}.{case}"
            converted[key] = {name: convert(key, name, value) for name, value in values.items()}
    rows: Any = options.get("test_row") or {}
    check_mapping(rows, "test_row")
    converted["test_row"] = None
    for case, row in rows.items():
        check_mapping(row, f'test_row["{case}"]')
        # An option of None would be left out, and its column with it.
        converted[f"test_row.{case}"] = {column: "" if cell is None else cell for column, cell in row.items()}
    return converted
