"""Lists the public interface, one fact a line. `make record` writes the lists into recorded/."""

import inspect
from collections.abc import Iterator
from pathlib import Path

import ferrule

from tests.abi import names
from tests.abi.header import CONSTANTS, FUNCTIONS, TYPES, ffi
from tools.option_page import option_table

RECORDED = Path(__file__).with_name("recorded")
# Callers never construct these.
MADE_BY_THE_LIBRARY = {"BoundCall", "Candidate", "Counters", "Export", "Future", "Stream", "TensorSpec"}


def c_facts() -> Iterator[str]:
    # The one constant that is meant to change.
    yield from (f"{name} = {value}" for name, value in CONSTANTS.items() if name != "FERRULE_ABI_VERSION")
    for name, kind in TYPES.items():
        if kind.kind != "struct":
            yield f"{name} is {kind.cname}"
            continue
        if kind.fields[0][0] != "struct_size":
            yield f"{name} has {ffi.sizeof(kind)} bytes"
        yield from (f"{name}.{member} is {at.type.cname} at {at.offset}" for member, at in kind.fields)
    for name, function in FUNCTIONS.items():
        parameters = ", ".join(parameter.spelling.replace("struct ", "") for parameter in function.parameters)
        yield f"{name}({parameters}) gives {function.result}"


def option_facts() -> Iterator[str]:
    for option in option_table():
        yield f"{option.scope} {option.key} defaults to '{option.default}'"


def _parameter_facts(path: str, function: object) -> Iterator[str]:
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name not in ("self", "cls") and not parameter.name.startswith("_"):
            place = (
                f"parameter {position}"
                if parameter.kind < parameter.VAR_POSITIONAL
                else parameter.kind.description
            )
            yield f"{path} has {place} {parameter.name}" + (
                "" if parameter.default is parameter.empty else ", optional"
            )


def python_facts() -> Iterator[str]:
    for name in ferrule.__all__:
        value = getattr(ferrule, name)
        yield name
        if inspect.isfunction(value):
            yield from _parameter_facts(name, value)
        if not inspect.isclass(value):
            continue
        for base in value.__mro__[1:-1]:
            if base.__name__ in ferrule.__all__ or not base.__module__.startswith("ferrule"):
                yield f"{name} is a {base.__name__}"
        ours = [base for base in reversed(value.__mro__) if base.__module__.startswith("ferrule")]
        members = {
            key: item
            for base in ours
            for key, item in (inspect.get_annotations(base) | dict(vars(base))).items()
        }
        for member, item in members.items():
            if member == "__init__" and name in MADE_BY_THE_LIBRARY:
                continue
            if not member.startswith("_") or (member in ("__init__", "__call__", "__enter__", "__await__")):
                yield f"{name}.{member}"
                if inspect.isfunction(item):
                    yield from _parameter_facts(f"{name}.{member}", item)


LISTS = {
    "adapters": names.adapter_facts,
    "c": c_facts,
    "command": names.command_facts,
    "cpp": names.cpp_facts,
    "options": option_facts,
    "python": python_facts,
    "rust": names.rust_facts,
    "spark": names.spark_facts,
}


def recorded(name: str) -> set[str]:
    return set((RECORDED / f"{name}.txt").read_text().splitlines())


if __name__ == "__main__":
    for name, facts in LISTS.items():
        current = set(facts())
        for lost in sorted(recorded(name) - current):
            print(f"This breaks programs that rely on it: {lost}")
        (RECORDED / f"{name}.txt").write_text("".join(f"{fact}\n" for fact in sorted(current)))
