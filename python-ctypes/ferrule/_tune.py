"""Finding the fastest options for a model."""

from __future__ import annotations

import ctypes
import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _wheels
from ._errors import ArgumentError
from ._handle import Scope
from ._keywords import SessionOptions
from ._library import StrPath, c_text, lib
from ._options import Options, flatten
from ._read import fetch
from ._request import Inputs, check_mapping, sample_request
from ._session import Session
from ._table import TableLike, is_table

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One choice that `tune` tried."""

    provider: str
    threads: int
    median: float | None
    """The median seconds of a run, or None if it was dropped."""
    dropped: str | None
    """Why it was ruled out."""


class Tuning(dict[str, Any]):
    """The best session options, as keywords: `Session(path, **tuning)`."""

    candidates: list[Candidate]


def tune(
    model: StrPath, sample: Inputs | TableLike, *, seconds: float = 3.0, **options: Unpack[SessionOptions]
) -> Tuning:
    """Times each available provider and several thread counts on `sample`, for about `seconds` in all.

    Candidates whose outputs disagree with the CPU provider's are dropped. The result includes `options`.
    """
    path, given, specs = c_text(model, "the path"), flatten(options), {}
    if not is_table(sample):
        check_mapping(sample, "sample")
    if not seconds >= 0:
        raise ArgumentError(f"seconds is {seconds}; give a positive number")
    if not is_table(sample) and not all(isinstance(value, np.ndarray) for value in sample.values()):
        # Plain lists take their dtypes from the specs.
        with Session(model, **options) as session:
            specs = {spec.name: spec for spec in session.inputs}
    handle = ctypes.c_uint64()
    with Scope() as scope, Options("session", _wheels.with_plugins(given)) as native:
        rows = fetch(
            lib.ferrule_tune, path, native._id, sample_request(sample, specs, scope), seconds, handle
        )
    with Options._own(handle.value) as best:
        tuning = Tuning(_wheels.without_plugins(best.keywords("session")))
    tuning.candidates = [
        Candidate(provider, int(threads), float(median) if median else None, reason or None)
        for provider, threads, median, reason in rows
    ]
    return tuning
