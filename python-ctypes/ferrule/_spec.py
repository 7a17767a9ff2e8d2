"""The descriptions of inputs and outputs."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _abi
from ._dtypes import KINDS, Kind, dtype_of
from ._library import call, get, get_text, lib
from ._read import fetch


@dataclass(frozen=True, repr=False)
class TensorSpec:
    """One input or output of a model. It is a copy, and outlives its session."""

    name: str
    kind: Kind
    type: str
    """As errors write it, such as `int64[batch, tokens]` or `sequence<map<string, float32>>`."""
    dims: tuple[int | str | None, ...] | None
    """For each axis a size, a symbol, or None for any size. It is None if the rank is unknown."""
    optional: bool
    """Whether a run may leave this input out."""
    element: TensorSpec | None
    """The spec of a sequence's elements, a map's values or an optional's value."""
    labels: tuple[int, ...] | tuple[str, ...] | None
    """A classifier's class labels, in the order of its scores."""
    _code: int = field(compare=False)
    takes_images: bool = False
    """Whether this input also takes what `ImageTransform.apply` does, because the session has a transform."""

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """The dtype of a tensor or of a map's keys. Strings have dtype `object`."""
        return dtype_of(self._code) if self._code else None

    def __repr__(self) -> str:
        return f"<TensorSpec {self.name!r}: {self.type}{', optional' * self.optional}>"


def read_specs(session: int, side: int) -> dict[str, TensorSpec]:
    count = get(lib.ferrule_session_spec_count, session, side)
    specs = (_take(get(lib.ferrule_session_spec, session, side, position)) for position in range(count))
    return {spec.name: spec for spec in specs}


def sample_of(session: int, position: int, free_size: int) -> Any:
    handle = get(lib.ferrule_session_spec, session, _abi.FERRULE_INPUTS, position)
    try:
        return fetch(lib.ferrule_spec_sample, handle, free_size)
    finally:
        lib.ferrule_spec_release(handle, None)


def _take(handle: int) -> TensorSpec:
    try:
        info = _abi.ferrule_spec_info(ctypes.sizeof(_abi.ferrule_spec_info))
        call(lib.ferrule_spec_describe, handle, info)
        takes_images = ctypes.c_int32()
        call(lib.ferrule_spec_takes_images, handle, takes_images)
        kind = KINDS[info.kind]
        return TensorSpec(
            name=get_text(lib.ferrule_spec_name, handle),
            kind=kind,
            type=get_text(lib.ferrule_spec_type, handle),
            dims=None if info.rank < 0 else tuple(_dim(handle, axis) for axis in range(info.rank)),
            optional=bool(info.optional),
            element=None if kind in ("tensor", "sparse") else _take(get(lib.ferrule_spec_element, handle)),
            labels=tuple(fetch(lib.ferrule_spec_labels, handle).tolist()) if info.label_count else None,
            _code=info.dtype,
            takes_images=bool(takes_images.value),
        )
    finally:
        lib.ferrule_spec_release(handle, None)


def _dim(handle: int, axis: int) -> int | str | None:
    size = ctypes.c_int64()
    symbol = get_text(lib.ferrule_spec_dim, handle, axis, size)
    return size.value if size.value >= 0 else symbol or None
