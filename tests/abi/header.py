"""What include/ferrule.h declares, read as a foreign-function interface reads it."""

import re
from typing import NamedTuple

import cffi

from tests.toolchain import ROOT

TEXT = re.sub(r"(?m)^#.*$", "", (ROOT / "include/ferrule.h").read_text())

ffi = cffi.FFI()
ffi.cdef(TEXT)


class Parameter(NamedTuple):
    name: str
    # As it is written, such as `const int64_t *`.
    spelling: str


class Function(NamedTuple):
    result: str
    parameters: list[Parameter]


def _parameters(text: str) -> list[Parameter]:
    return [Parameter(name, kind.strip()) for kind, name in re.findall(r"([^,]*[ *])(\w+)(?:,|$)", text)]


FUNCTIONS = {
    name: Function(result, _parameters(parameters))
    for result, name, parameters in re.findall(r"(?m)^(\w+) (ferrule_\w+)\(([^)]*)\);", TEXT)
}
CONSTANTS = {name: int(value) for name, value in re.findall(r"(?m)^  (FERRULE_\w+) = (-?\d+),", TEXT)}
TYPES = {name: ffi.typeof(name) for name in ffi.list_types()[0]}
# The kinds of handle, such as `blob`.
KINDS = [
    name.removeprefix("ferrule_")
    for name, kind in TYPES.items()
    if kind.kind == "struct" and [field for field, _ in kind.fields] == ["id"]
]
