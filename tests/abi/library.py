"""Calls the library through the header alone, with none of the Python package's checks in between."""

import os
from pathlib import Path

from tests.abi.header import FUNCTIONS, ffi

ffi.cdef("void ferrule_test_panic(int32_t stage);")


def model(name: str) -> bytes:
    return bytes(Path(os.environ["FERRULE_MODELS"], name))


class Library:
    def __init__(self, variable: str = "FERRULE_LIBRARY") -> None:
        self.raw = ffi.dlopen(os.environ[variable])
        self.error = ffi.new("ferrule_error *")

    @property
    def message(self) -> str:
        return ffi.string(self.error.message).decode()

    def status(self, name: str, *arguments: object) -> int:
        return getattr(self.raw, f"ferrule_{name}")(*arguments, self.error)

    def call(self, name: str, *arguments: object) -> None:
        assert self.status(name, *arguments) == 0, f"{name}: {self.message}"

    def get(self, name: str, *arguments: object):
        """Calls a function whose last parameter before the error is its result."""
        out = ffi.new(FUNCTIONS[f"ferrule_{name}"].parameters[-2].spelling)
        self.call(name, *arguments, out)
        return out[0]

    def counters(self) -> tuple[int, int]:
        """Live handles and live bytes."""
        found = ffi.new("ferrule_counters *", [ffi.sizeof("ferrule_counters")])
        self.call("read_counters", found)
        return found.live_handles, found.live_bytes


def request(*inputs: int, outputs: tuple[bytes, ...] = ()):
    """A request, and what must be kept alive with it."""
    blobs = ffi.new("ferrule_blob[]", [[blob] for blob in inputs])
    texts = [ffi.new("char[]", name) for name in outputs]
    names = ffi.new("char *[]", texts)
    fields = [ffi.sizeof("ferrule_request"), ffi.NULL, blobs, len(inputs), names, len(outputs)]
    return ffi.new("ferrule_request *", fields), (blobs, texts, names)
