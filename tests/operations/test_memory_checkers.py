"""Valgrind and AddressSanitizer see a host's misuse of large blobs, with the library's ordinary build."""

from pathlib import Path

import pytest

from tests.toolchain import ROOT, build, run

SOURCE = Path(__file__).with_name("misuse_memory.c")
VALGRIND = ("valgrind", "-q", "--error-exitcode=1", "--read-inline-info=no")
SUPPRESSIONS = f"--suppressions={ROOT / 'tests/c/valgrind.supp'}"


@pytest.fixture(scope="module")
def under_valgrind(tmp_path_factory):
    program = build([SOURCE], tmp_path_factory.mktemp("valgrind") / "host", "-g", "-Wno-maybe-uninitialized")
    return (*VALGRIND, SUPPRESSIONS, program)


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    flags = "-g", "-Wno-maybe-uninitialized", "-fsanitize=address"
    return build([SOURCE], tmp_path_factory.mktemp("sanitized") / "host", *flags)


def test_correct_use_is_not_reported(under_valgrind, sanitized):
    assert run(*under_valgrind, "none") == run(sanitized, "none") == ""


@pytest.mark.parametrize(
    ("misuse", "report"),
    [
        ("use_after_release", "100 bytes inside a block of size 1,048,576 free'd"),
        ("overrun", "Invalid read of size 1"),
        # The branch is in the library, so this fails if a suppression is too wide.
        ("undefined_argument", "Conditional jump or move depends on uninitialised value"),
    ],
)
def test_valgrind_reports(under_valgrind, misuse, report):
    assert report in run(*under_valgrind, misuse, status=1)


@pytest.mark.parametrize("misuse", ["use_after_release", "overrun"])
def test_address_sanitizer_reports(sanitized, misuse):
    assert "AddressSanitizer: use-after-poison" in run(sanitized, misuse, status=1)
