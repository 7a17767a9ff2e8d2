"""What `export` knows of the live model, whatever its library."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .._keywords import SessionOptions
from . import Form
from .example import Example
from .reference import Call, Reference


@dataclass
class Draft:
    """A converted model that `pack` takes, before it is checked."""

    path: Path
    options: SessionOptions


Converter = Callable[[Reference, Path], Draft]
"""Writes one form into an empty folder. Any exception is a reason to try the next."""


@dataclass
class Original:
    call: Call
    example: Example
    converters: list[tuple[Form, Converter]] = field(default_factory=list)
    """The ways to a form that needs no Python, the fastest first."""
    options: SessionOptions = field(default_factory=SessionOptions)
    """What a package of any form holds: its labels and its image recipe."""
    probes: dict[str, Example] = field(default_factory=dict)
    """Further rows to check, by what is special about them."""


def is_instance(value: object, library: str, name: str) -> bool:
    """As `isinstance`, without importing the library."""
    bases = type(value).__mro__
    return any(base.__name__ == name and base.__module__.partition(".")[0] == library for base in bases)
