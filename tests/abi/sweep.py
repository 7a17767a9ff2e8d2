"""Gives each argument of every function in the header a bad value in turn, and makes each function panic.

Usage: python -m tests.abi.sweep nulls|handles|panics

It prints each call before making it, so that the last line names a call that crashed.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import closing

from tests.abi.arguments import Arguments, kind_of
from tests.abi.header import CONSTANTS, FUNCTIONS, KINDS, ffi
from tests.abi.library import Library

OK, BAD_ARGUMENT, BAD_HANDLE, INTERNAL = (
    CONSTANTS[f"FERRULE_{name}"] for name in ("OK", "BAD_ARGUMENT", "BAD_HANDLE", "INTERNAL")
)
# What the header lets be null or zero, as `parameter` for every function or as `function.parameter`.
OPTIONAL = {
    *("context", "deleter", "length", "warm_up", "cases", "report", "package_options", "session_options"),
    *("blob_shape.rank", "blob_read_strings.size", "trim.bytes", "set_log_callback.callback"),
    *("session_row_independence.sample", "session_input_transform.input", "session_input_transform.options"),
    *("session_stream.values", "pack.transform", "transform_new.options", "tune.options"),
    *("session_submit_views.options", "session_start_views.options", "run_options_attach.options"),
    *(f"session_{name}.options" for name in ("open", "open_bytes", "reload", "reload_bytes", "run_views")),
}
REQUIRED_LENGTHS = {"length", "rank", "size"}


def fresh(library: Library, function: str, what: str) -> closing[Arguments]:
    print(function, what, flush=True)
    return closing(Arguments(library, function))


def check_bad_value(arguments: Arguments, name: str, value: object, refusal: int, optional: bool) -> None:
    before = arguments.written()
    status = arguments.call(**{name: value})
    assert status == (OK if optional else refusal), f"status {status}: {arguments.library.message}"
    if not optional:
        assert arguments.library.error.code == refusal and arguments.library.message
        changed = {output for output, contents in arguments.written().items() if contents != before[output]}
        assert changed <= REQUIRED_LENGTHS, f"the failed call wrote {changed}"


def is_optional(arguments: Arguments, name: str) -> bool:
    return bool({name, f"{arguments.name}.{name}"} & OPTIONAL)


def nulls(library: Library, function: str) -> None:
    with fresh(library, function, "with no error struct") as arguments:
        assert getattr(library.raw, function)(*arguments.values.values(), ffi.NULL) == OK, (
            arguments.call() and library.message
        )
    for parameter in FUNCTIONS[function].parameters[:-1]:
        if ffi.typeof(parameter.spelling).kind in ("pointer", "function"):
            with fresh(library, function, f"with null {parameter.name}") as arguments:
                check_bad_value(
                    arguments, parameter.name, ffi.NULL, BAD_ARGUMENT, is_optional(arguments, parameter.name)
                )
                if parameter.name == "tensor":
                    arguments.made("blob", "blob_from_dlpack", arguments.values["tensor"])


def bad_handles(arguments: Arguments, kind: str) -> Iterator[int]:
    stale = arguments.handle(kind)
    arguments.library.call(f"{kind}_release", stale)
    live = arguments.handle(kind)[0]
    yield from (stale[0], 1, 2**64 - 1, live ^ 1 << 31, live ^ 1 << 55)
    yield from (arguments.handle(other)[0] for other in ("blob", "inbox") if other != kind)


def handles(library: Library, function: str) -> None:
    for parameter in FUNCTIONS[function].parameters:
        kind, is_array = kind_of(parameter), parameter.spelling.endswith("*")
        if kind not in KINDS or (is_array and not parameter.spelling.startswith("const")):
            continue
        with fresh(library, function, f"with bad {parameter.name}") as arguments:
            may_be_zero = function.endswith("_release") or is_optional(arguments, parameter.name)
            for bad in (*bad_handles(arguments, kind), 0):
                value = [[bad]] if is_array else [bad]
                check_bad_value(arguments, parameter.name, value, BAD_HANDLE, may_be_zero and bad == 0)


def panics(library: Library, function: str) -> None:
    takes_handle = any(kind_of(p) and "*" not in p.spelling for p in FUNCTIONS[function].parameters)
    for stage in (1, 2, 3) if takes_handle else (1, 3):
        with fresh(library, function, f"panicking at stage {stage}") as arguments:
            library.raw.ferrule_test_panic(stage)
            assert arguments.call() == INTERNAL and "ferrule_test_panic" in library.message
    with fresh(library, function, "after the panics") as arguments:
        assert arguments.call() == OK, library.message


def main(name: str) -> None:
    library = Library("FERRULE_TEST_LIBRARY" if name == "panics" else "FERRULE_LIBRARY")
    fallible = [function for function, found in FUNCTIONS.items() if found.result == "ferrule_status"]
    for function in fallible:
        {"nulls": nulls, "handles": handles, "panics": panics}[name](library, function)
        # A submitted run may still hold its inputs.
        limit = time.monotonic() + 30
        while library.counters() != (0, 0):
            assert time.monotonic() < limit, f"{function} leaks: {library.counters()}"
            time.sleep(0.001)
    print(f"swept {len(fallible)} functions")


if __name__ == "__main__":
    main(sys.argv[1])
