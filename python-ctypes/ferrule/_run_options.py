"""Settings for runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ._handle import Handle
from ._keywords import LogLevel, RunKeywords
from ._library import c_text, call, get_text, lib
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
    prompt = _Key[str]()
    prompt_name = _Key[str]()
    terminate = _Key[bool]()
    """While true, runs with these options raise `CancelledError`, even those under way."""

    # The rest of the state serves `_private_copy`: the keys that were set, except `terminate`; the copy; and
    # how many times `terminate` was set to true.
    _texts: dict[bytes, bytes]
    _copy: RunOptions | None = None
    _terminations = 0

    def __init__(self, **options: Unpack[RunKeywords]) -> None:
        self._create(lib.ferrule_run_options_new)
        self._texts = {}
        for key, value in options.items():
            if value is not None:
                self[key] = value

    def __getitem__(self, key: str) -> Any:
        text = get_text(lib.ferrule_run_options_get, self._id, c_text(key, "an option's key"))
        return from_text("run", key, text)

    def __setitem__(self, key: str, value: object) -> None:
        for member, setting in flatten({key: "" if value is None else value}).items():
            texts = to_text("run", member, setting)
            self._set_text(*texts)
            if member == "adapters":
                # The files are read now, and may be gone by the time that a run needs the copy.
                self._get_copy()._set_text(*texts)
            elif member == "terminate" and self.terminate:
                self._terminations += 1
                if self._copy:
                    self._copy._try_to_terminate()

    def __setattr__(self, name: str, value: object) -> None:
        if name == "_texts" or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            # A misspelt attribute would otherwise be set and ignored.
            self[name] = value

    def close(self) -> None:
        super().close()
        if self._copy:
            self._copy.close()

    def _describe(self) -> str:
        keys = [*map(bytes.decode, self._texts.copy()), *["terminate"] * self.terminate]
        return f"RunOptions({', '.join(f'{key}={self[key]!r}' for key in keys)})"

    def _set_text(self, key: bytes, text: bytes) -> None:
        call(lib.ferrule_run_options_set, self._id, key, text)
        if key != b"terminate":
            self._texts[key] = text

    def _try_to_terminate(self) -> None:
        """Sets `terminate`, unless another thread has closed the options."""
        lib.ferrule_run_options_set(self._id, b"terminate", b"true", None)

    def _get_copy(self) -> RunOptions:
        copy: RunOptions = self._copy or vars(self).setdefault("_copy", RunOptions())
        return copy

    def _private_copy(self) -> RunOptions:
        """Equal options for a run on the main thread, which Ctrl-C can terminate without stopping other runs.

        Terminating these options terminates the copy too.
        """
        copy = self._get_copy()
        for key, text in self._texts.copy().items():
            if copy._texts.get(key) != text:
                copy._set_text(key, text)
        # In this order, so that a `terminate` from another thread is never overwritten.
        copy._set_text(b"terminate", b"false")
        if self.terminate:
            copy._try_to_terminate()
        return copy
