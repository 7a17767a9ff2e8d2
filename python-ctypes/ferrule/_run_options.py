"""Settings for runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ._handle import Handle
from ._keywords import LogLevel, RunKeywords
from ._library import c_text, call, get, get_text, lib
from ._options import flatten, from_text, to_text

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


class _Key(Generic[T]):
    """An attribute that reads and writes the option of its name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, options: RunOptions | None, owner: type | None = None) -> T:
        value: Any = self if options is None else options[self._name]
        return value  # type: ignore[no-any-return]

    def __set__(self, options: RunOptions, value: T) -> None:
        options[self._name] = value


class RunOptions(Handle):
    """Reusable settings, which any number of runs of any sessions may use at once.

    Each is an attribute, and also an item: `options["config.<key>"]` is a raw config entry.
    """

    _release = lib.ferrule_run_options_release

    tag = _Key[str]()
    log_level = _Key[LogLevel]()
    log_verbosity = _Key[int]()
    adapters = _Key[list[str]]()
    terminate = _Key[bool]()
    """While true, runs with these options raise `CancelledError`, even those under way."""

    def __init__(self, **options: Unpack[RunKeywords]) -> None:
        self._id = get(lib.ferrule_run_options_new)
        for key, value in options.items():
            if value is not None:
                self[key] = value

    def __getitem__(self, key: str) -> Any:
        text = get_text(lib.ferrule_run_options_get, self._id, c_text(key, "an option's key"))
        return from_text("run", key, text)

    def __setitem__(self, key: str, value: object) -> None:
        for member, setting in flatten({key: "" if value is None else value}).items():
            call(lib.ferrule_run_options_set, self._id, *to_text("run", member, setting))

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            # A misspelt attribute would otherwise be set and ignored.
            self[name] = value
