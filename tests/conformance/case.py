"""What a case is made of."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]


class Failure:
    """An expected error: a pattern for the name of its status, and texts that its message must contain."""

    def __init__(self, status: str, *parts: str) -> None:
        self.status = status
        self.parts = parts


@dataclass(frozen=True)
class Spec:
    """An input or output as a language reports it, with its type written as errors write it."""

    type: str
    optional: bool = False
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Case:
    """Opens a model, runs it once and closes it."""

    name: str
    model: Path
    inputs: Mapping[str, Any]
    # Every output in order, or the error from opening or running.
    expected: Mapping[str, Any] | Failure
    _: KW_ONLY
    # Session options. A value is text, a number, a bool, a path or a list of texts.
    options: Mapping[str, Any] = field(default_factory=dict)
    # The outputs to ask for; none asks for all.
    outputs: Sequence[str] = ()
    # Specs to check, by name. An output hides an input of the same name.
    specs: Mapping[str, Spec] = field(default_factory=dict)
    # A float may be off by atol + rtol * |expected|. With both 0, its bits must match unless it is NaN.
    rtol: float = 0
    atol: float = 0
    # Opens the file's contents instead of its path.
    from_bytes: bool = False
    # In seconds; 0 for none.
    timeout: float = 0
    # Runs it this many times more, over which the driver's memory must stay flat.
    repeat: int = 0
    # Whether to run it a second time with the option `isolated`.
    isolate: bool = True
    # Variables that the driver's process needs. Each distinct set costs a process for each language.
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Files:
    """Where cases find and keep their files."""

    # What `tests.models` generates.
    models: Path
    # An empty folder for this module's own models.
    scratch: Path

    def model(self, name: str) -> Path:
        """The generated model NAME.onnx."""
        return self.models / f"{name}.onnx"

    def data(self, relative: str) -> Path:
        """A path under FERRULE_TEST_DATA. Without that variable, this skips the module."""
        import pytest

        if "FERRULE_TEST_DATA" not in os.environ:
            pytest.skip("FERRULE_TEST_DATA does not name a folder of test data")
        path = Path(os.environ["FERRULE_TEST_DATA"], relative)
        assert path.exists(), f"{path} is missing"
        return path
