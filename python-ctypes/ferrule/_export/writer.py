"""Converts a model to one form, checks that, and packs it."""

from __future__ import annotations

import os
import sys
import tempfile
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._keywords import SessionOptions
from .._pack import pack
from .._session import Session
from . import Form
from .example import Example
from .original import Converter, Original
from .reference import Reference, Rejected

_LONGEST_REASON = 400


@dataclass
class Writer:
    original: Original
    reference: Reference
    destination: Path
    name: str
    session_options: SessionOptions

    def write(self, form: Form, converter: Converter) -> tuple[str, float]:
        """Returns the engine and the largest difference, or raises `Rejected`."""
        with tempfile.TemporaryDirectory(prefix="ferrule-export-") as folder:
            try:
                with warnings.catch_warnings():
                    # Converters warn about their own insides, and the check is what counts.
                    warnings.simplefilter("ignore")
                    draft = converter(self.reference, Path(folder))
                options: Any = draft.options | self.original.options | self.session_options
                if form == "python":
                    options = {"python": sys.executable, **options, "trust_package": True}
                case = self.reference.recorded
                with Session(draft.path, **options) as session:
                    result = session.engine, self.reference.check(session, is_converted=form != "python")
                    inputs = _test_inputs(case.example, session)
            except Exception as error:
                raise Rejected(_reason(error).replace(folder + os.sep, "")) from error
            pack(
                draft.path,
                self.destination,
                name=self.name,
                session_options=options,
                test_input={"example": inputs},
                test_output={"example": case.answers},
                tolerance=self.reference.tolerance,
            )
        return result


def _test_inputs(example: Example, session: Session) -> dict[str, Any]:
    inputs: dict[str, Any] = (
        example.feed() if example.frame is None else session.convert_table(example.feed())
    )
    return inputs


def _reason(error: BaseException) -> str:
    if isinstance(error, Rejected):
        return str(error)
    if isinstance(error, ModuleNotFoundError):
        return f'the module {error.name} is missing; install it, or the extra "export" of Ferrule\'s wheel'
    # PyTorch wraps the cause in pages of advice.
    while _is_wrapper(error) and error.__cause__ is not None:
        error = error.__cause__
    text = str(error).strip()
    text = (
        text if type(error).__module__ == "ferrule" else f"{type(error).__name__}: " + text.partition("\n")[0]
    )
    return textwrap.shorten(text, _LONGEST_REASON)


def _is_wrapper(error: BaseException) -> bool:
    return type(error).__module__.startswith("torch.onnx")
