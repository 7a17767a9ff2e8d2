"""From a live model to a package, in the fastest form that gives the model's own answers."""

from __future__ import annotations

import functools
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .._errors import ArgumentError, UnsupportedError
from .._keywords import SessionOptions
from .._library import StrPath
from .._options import Options

Form = Literal["trees", "onnx", "python"]


@dataclass(frozen=True)
class Export:
    """What `export` wrote. Printed, it is a summary."""

    path: Path
    form: Form
    """`trees`, `onnx` or `python`."""
    engine: str
    """What ran the package here, as in `Session.engine`."""
    difference: float
    """The largest difference of any float from the original's."""
    rejected: dict[str, str]
    """Why each faster form was not kept."""

    def __str__(self) -> str:
        summary = f"{self.path}: form {self.form}, engine {self.engine}"
        return f"{summary}, within {self.difference:.2g} of the original{_list(self.rejected)}"


def export(
    model: object,
    destination: StrPath,
    example: object,
    *,
    tokenizer: object = None,
    transform: object = None,
    labels: Sequence[str] | None = None,
    dims: Mapping[str, Sequence[int | str]] | None = None,
    allow_python: bool = True,
    tolerance: float = 1e-4,
    name: str | None = None,
    session_options: SessionOptions | None = None,
) -> Export:
    """Writes a live model as a package, in the fastest form that gives the model's own answers on `example`.

    `model` is a PyTorch, Transformers, sentence-transformers, scikit-learn, XGBoost or LightGBM model, or a
    function. `example` is a batch as the model takes it, or sentences for its `tokenizer`, or images for its
    `transform`. If no form is right, it raises `UnsupportedError` with the reasons, and writes nothing.
    """
    # Imported here, so that a program that only runs models does not pay for them.
    from . import pickled
    from .recognition import Given, recognise
    from .reference import Reference, Rejected
    from .writer import Writer

    path = Path(os.fsdecode(destination))
    if not tolerance >= 0:
        raise ArgumentError(f"tolerance is {tolerance}, but cannot be negative")
    # A wrong option is the caller's mistake, and no reason to reject a form.
    Options("session", session_options or {}).close()
    original = recognise(Given(model, example, tokenizer, transform, labels, dims or {}))
    reference = Reference(original.call, original.example, tolerance, original.probes)
    converters = list(original.converters)
    if allow_python:
        converters.append(("python", functools.partial(pickled.convert, original.call)))

    writer = Writer(original, reference, path, name or path.stem, session_options or {})
    rejected: dict[str, str] = {}
    for form, converter in converters:
        try:
            engine, difference = writer.write(form, converter)
        except Rejected as reason:
            # Of several tries at one form, the first is the most faithful, so its reason says most.
            rejected.setdefault(form, str(reason))
            continue
        rejected.pop(form, None)
        result = Export(path, form, engine, difference, rejected)
        logging.getLogger("ferrule").log(logging.WARNING if rejected else logging.INFO, "%s", result)
        return result
    if not allow_python:
        rejected["python"] = "allow_python is false"
    subject = getattr(model, "__name__", f"this {type(model).__name__}")
    raise UnsupportedError(f"no form of {subject} gives its answers:{_list(rejected)}")


def _list(reasons: dict[str, str]) -> str:
    return "".join(f"\n  not {form}: {reason}" for form, reason in reasons.items())
