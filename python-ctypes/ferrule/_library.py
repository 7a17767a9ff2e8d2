"""Loads the native library, and calls its functions."""

import ctypes
import os
import threading
from pathlib import Path
from typing import Any

from . import _abi, _system
from ._errors import BY_STATUS, ArgumentError, Error, NotFoundError, with_fields

StrPath = str | os.PathLike[str]

PATH = Path(os.environ.get("FERRULE_LIBRARY") or Path(__file__).with_name("_native") / _system.LIBRARY)


def _load() -> ctypes.CDLL:
    if _system.NAME not in _system.SUPPORTED or ctypes.sizeof(ctypes.c_void_p) != 8:
        supported = ", ".join(_system.SUPPORTED)
        raise ImportError(f"Ferrule supports 64-bit Python on {supported}, and this is {_system.NAME}")
    try:
        library = ctypes.CDLL(str(PATH.absolute()))
        version = library.ferrule_abi_version()
    except (OSError, AttributeError) as error:
        raise ImportError(
            f"cannot load Ferrule's library: {error}. Reinstall the package, or set FERRULE_LIBRARY to the "
            f"path of a {_system.LIBRARY}"
        ) from None
    if version < _abi.FERRULE_ABI_VERSION:
        raise ImportError(
            f"{PATH} has ABI version {version}, but this package needs {_abi.FERRULE_ABI_VERSION} or later"
        )
    for name, (result, *parameters) in _abi.FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    # Releasing a blob may run another library's DLPack deleter, which takes the GIL. During shutdown Python
    # kills a thread that waits for the GIL, and inside a native call that aborts. So this call keeps the GIL.
    # The same goes for a table and Arrow's release callbacks.
    for name in ("ferrule_blob_release", "ferrule_table_release"):
        setattr(library, name, ctypes.PYFUNCTYPE(*_abi.FUNCTIONS[name])((name, library)))
    return library


lib = _load()
lib_with_gil = ctypes.PyDLL(lib._name, handle=lib._handle)
"""For calls that never wait and take far less time than handing the GIL to another thread and back."""

import_lock = threading.RLock()
"""Held around an import that happens on first use. A fork waits for it, because a child that inherits a
half-done import blocks for ever when it needs the same module."""
_system.register_at_fork(
    before=import_lock.acquire, after_in_parent=import_lock.release, after_in_child=import_lock.release
)


def failure(status: int, error: _abi.ferrule_error) -> Error:
    """The exception for a failed call."""
    exception = BY_STATUS.get(status, Error)(error.message.decode(errors="replace"))
    if error.index >= 0:
        exception.index = error.index
    # No field is as long as the struct that holds it.
    buffer = ctypes.create_string_buffer(ctypes.sizeof(error))
    for field in ("detail", "input", "output", "file", "option", "column"):
        if (
            not lib.ferrule_error_field(error, field.encode(), buffer, len(buffer), None, None)
            and buffer.value
        ):
            setattr(exception, field, buffer.value.decode(errors="surrogateescape"))
    return exception


def call(function: Any, *arguments: object) -> None:
    """Calls a function with an error struct added, and raises what it reports."""
    error = _abi.ferrule_error()
    if status := function(*arguments, error):
        raise failure(status, error)


def get(function: Any, *arguments: object) -> int:
    """Calls a function whose last output is a handle or a count, and returns that."""
    out = ctypes.c_uint64()
    call(function, *arguments, out)
    return out.value


def get_text(function: Any, *arguments: object, capacity: int = 127) -> str:
    """Calls a function that copies text out. It calls it again if the text is longer than `capacity`."""
    length, error = ctypes.c_size_t(capacity), _abi.ferrule_error()
    while True:
        buffer = ctypes.create_string_buffer(length.value + 1)
        status = function(*arguments, buffer, len(buffer), length, error)
        if not status:
            return buffer.raw[: length.value].decode(errors="replace")
        if status != _abi.FERRULE_BUFFER_TOO_SMALL:
            raise failure(status, error)


def c_text(text: object, what: str) -> bytes:
    """A name, path or option value as a C string."""
    if isinstance(text, os.PathLike):
        text = os.fsdecode(text)
    if not isinstance(text, str):
        raise ArgumentError(f"{what} must be a str, not {type(text).__name__}")
    if "\0" in text:
        raise ArgumentError(f"{what} {text!r} holds a NUL character")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise ArgumentError(f"{what} {text!r} is not valid Unicode") from None


def absolute_path(path: StrPath) -> str:
    """Unlike `os.path.abspath`, this keeps each `..`, which may follow a symbolic link."""
    text = os.fsdecode(path)
    try:
        return text if os.path.isabs(text) else os.path.join(os.getcwd(), text)
    except FileNotFoundError:
        error = NotFoundError(f'"{text}" is a relative path, and the working directory is gone')
        raise with_fields(error, file=text) from None


def c_array(element: Any, items: Any) -> Any:
    return (element * len(items))(*items)
