"""From keywords to the library's string keys and values, and back."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _abi
from ._errors import ArgumentError, NotFoundError
from ._handle import Handle, Scope
from ._library import absolute_path, c_text, call, lib
from ._option_types import OptionType, type_of
from ._read import fetch
from ._write import named_blob

_SCALARS = (str, int, float, np.generic, os.PathLike)


def flatten(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Expands dicts into dotted keys: `dim={"batch": 1}` gives `dim.batch`. A None is left out."""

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
    kind = type_of(scope, key)
    try:
        # A key that has no keyword is still passed on: the library refuses it, unless it is a later one.
        if kind.is_list if kind else isinstance(value, list | tuple):
            items = ("?" if item is None else _scalar(key, item) for item in items_of(value))
            text = ",".join(re.sub(r"[\\,]", r"\\\g<0>", item) for item in items)
        else:
            text = _scalar(key, value) if kind or isinstance(value, _SCALARS) else ""
        return c_text(key, "an option's key"), c_text(text, f'option "{key}"')
    except ArgumentError as error:
        error.option = key
        raise


def _scalar(key: str, value: object) -> str:
    if isinstance(value, bool | np.bool_):
        # ONNX Runtime's own settings take 1 and 0.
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
    kind = _type(scope, key)
    if kind.is_list:
        return [kind.scalar(item) for item in items_of(text)]
    if kind.scalar is bool:
        return text == "true"
    return kind.scalar(text) if text else text


def file_options(scope: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of flat `options` that give a file, in a form that outlasts a change of folder or of a buffer."""

    def lasting(value: object) -> object:
        if isinstance(value, str | os.PathLike):
            return absolute_path(value) if value else value
        return bytes(value) if isinstance(value, bytearray | memoryview) else value

    return {key: lasting(value) for key, value in options.items() if _type(scope, key).is_file}


def _type(scope: str, key: str) -> OptionType:
    return type_of(scope, key) or OptionType()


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
        kind = _type(scope, key)
        if kind.is_file and isinstance(value, bytes | bytearray | memoryview):
            value = np.frombuffer(value, np.uint8)
        if kind.is_blob or (kind.is_file and not isinstance(value, str | os.PathLike)):
            with Scope() as blobs:
                blob = named_blob("option", key, value, None, blobs)
                call(lib.ferrule_options_set_blob, self._id, c_text(key, "an option's key"), blob)
        else:
            call(lib.ferrule_options_set, self._id, *to_text(scope, key, value))

    def keywords(self, scope: str) -> dict[str, Any]:
        """The keys that are set, with their values as keywords take them."""
        entries = fetch(lib.ferrule_options_entries, self._id)
        return {key: self._get(scope, key, text) for key, text in entries.items()}

    def _get(self, scope: str, key: str, text: str) -> Any:
        kind = _type(scope, key)
        if kind.is_blob or kind.is_file:
            with contextlib.suppress(NotFoundError), Scope() as blobs:
                blob = blobs.blob(lib.ferrule_options_get_blob, self._id, c_text(key, "an option's key"))
                # A copy, so that writing to the array cannot change the weights of a session.
                value = fetch(lib.ferrule_blob_clone, blob)
                return value.tobytes() if kind.is_file else value
        return from_text(scope, key, text)


def describe_options(scope: str) -> str:
    """A line for each option of a scope, from the library's table."""
    return "\n".join(
        f"    {key} ({kind}{default and f', default {default}'}): {meaning}"
        for of_scope, key, kind, default, meaning in fetch(lib.ferrule_option_table).reshape(-1, 5)
        if of_scope == scope
    )
