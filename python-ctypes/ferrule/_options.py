"""From keywords to the library's string keys and values, and back."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _abi
from ._errors import ArgumentError
from ._handle import Handle, Scope
from ._library import c_text, call, lib
from ._read import fetch
from ._write import named_blob

_LIST, _BLOB, _FILE = "a list", "a blob", "a path or bytes"


@functools.cache
def _types() -> dict[tuple[str, str], str]:
    """The type of each scope's keys. A family is listed by its prefix, such as `dim.`."""
    return {(scope, key.partition("<")[0]): kind for scope, key, kind, *_ in fetch(lib.ferrule_option_table)}


def _type_of(scope: str, key: str) -> str:
    """Empty for an unknown key, which the library will refuse."""
    name, dot, _ = key.partition(".")
    return _types().get((scope, name + dot), "")


def flatten(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Spells families out: `dim={"batch": 1}` is `dim.batch`. A keyword that is None stays unset."""

    def entries(key: str, value: object) -> Iterator[tuple[str, object]]:
        if isinstance(value, Mapping):
            if key == "provider":
                yield key, list(value)
            for member, setting in value.items():
                yield from entries(f"{key}.{member}", setting)
        elif value is not None:
            yield key, value

    return dict(entry for key, value in keywords.items() for entry in entries(key, value))


def items_of(value: Any) -> list[Any]:
    """The items of a list option. A str is in the library's own form, with commas between them."""
    if isinstance(value, str):
        items = re.findall(r"(?:\\[\\,]|[^,])+", value)
        return [re.sub(r"\\([\\,])", r"\1", item) for item in items]
    if isinstance(value, np.ndarray):
        return list(value.ravel().tolist())
    return list(value) if isinstance(value, list | tuple) else [value]


def to_text(scope: str, key: str, value: object) -> tuple[bytes, bytes]:
    """The `key` and `value` arguments of a setter."""
    kind = _type_of(scope, key)
    if kind == _LIST:
        items = ("?" if item is None else _scalar(key, item) for item in items_of(value))
        text = ",".join(re.sub(r"[\\,]", r"\\\g<0>", item) for item in items)
    else:
        text = _scalar(key, value) if kind else ""
    return c_text(key, "an option's key"), c_text(text, f'option "{key}"')


def _scalar(key: str, value: object) -> str:
    if isinstance(value, bool | np.bool_):
        # The runtime's own entries take digits.
        return str(int(value)) if key.startswith(("config.", "provider.")) else str(value).lower()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, str):
        return value
    if isinstance(value, int | float | np.number):
        return str(value)
    raise ArgumentError(f'option "{key}" cannot take a value of type {type(value).__name__}')


def from_text(scope: str, key: str, text: str) -> Any:
    """An option's value as its keyword would take it."""
    kind = _type_of(scope, key)
    if kind == _LIST:
        return [float(item) for item in items_of(text)] if scope == "image" else items_of(text)
    if kind == "true or false":
        return text == "true"
    if kind.startswith("an integer") and text:
        return int(text)
    return float(text) if kind == "a number" else text


class Options(Handle):
    """The native options of a session, an image transform or a package."""

    _release = lib.ferrule_options_release

    def __init__(self, scope: str, keywords: Mapping[str, Any]) -> None:
        self._create(lib.ferrule_options_new, getattr(_abi, f"FERRULE_SCOPE_{scope.upper()}"))
        try:
            for key, value in flatten(keywords).items():
                self._set(scope, key, value)
        except BaseException:
            self.close()
            raise

    def _set(self, scope: str, key: str, value: Any) -> None:
        kind = _type_of(scope, key)
        if kind == _FILE and isinstance(value, bytes | bytearray | memoryview):
            value = np.frombuffer(value, np.uint8)
        if kind == _BLOB or (kind == _FILE and not isinstance(value, str | os.PathLike)):
            with Scope() as blobs:
                blob = named_blob(f'option "{key}"', value, None, blobs)
                call(lib.ferrule_options_set_blob, self._id, c_text(key, "an option's key"), blob)
        else:
            call(lib.ferrule_options_set, self._id, *to_text(scope, key, value))

    def keywords(self, scope: str) -> dict[str, Any]:
        """The keys that were set. Those that can hold a blob are left out, since they cannot be read back."""
        entries = fetch(lib.ferrule_options_entries, self._id).items()
        return {
            key: from_text(scope, key, text)
            for key, text in entries
            if _type_of(scope, key) not in (_BLOB, _FILE)
        }
