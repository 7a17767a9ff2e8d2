"""How the headers compile, and how the library is linked."""

import re

import pytest
from elftools.elf.elffile import ELFFile

from tests.abi.header import FUNCTIONS
from tests.toolchain import ROOT, WARNINGS, library, run

# The glibc version that docs/platforms.md promises for a build with the machine's own compiler.
GLIBC_FLOOR = (2, 34)
STRICT = (*WARNINGS, "-Wconversion", "-fsyntax-only")


@pytest.mark.parametrize(
    "compiler", [("cc", "-xc", "-std=c99"), ("c++", "-xc++", "-std=c++17")], ids=["c99", "c++17"]
)
def test_the_c_header_compiles_alone(compiler):
    run(*compiler, *STRICT, ROOT / "include/ferrule.h")


@pytest.mark.parametrize("header", sorted(ROOT.glob("include/**/*.hpp")), ids=lambda path: path.name)
def test_a_cpp_header_compiles_alone(header):
    run("c++", "-xc++", "-std=c++17", *STRICT, header)


def test_the_cpp_header_compiles_as_cpp20():
    run("c++", "-xc++", "-std=c++20", *STRICT, ROOT / "include/ferrule.hpp")


def test_the_exports_are_exactly_the_headers_functions_and_the_entry_of_python_workers():
    with library().open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        exports = {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}
    assert exports == {*FUNCTIONS, "ferrule_python_worker"}


def test_the_library_has_a_versioned_soname_and_is_never_unloaded():
    dynamic = run("readelf", "--dynamic", library())
    assert "[libferrule.so.1]" in dynamic and "NODELETE" in dynamic
    assert "onnxruntime" not in dynamic and "PATH)" not in dynamic


def test_nothing_needs_a_newer_glibc_than_the_docs_say():
    assert "glibc {}.{}".format(*GLIBC_FLOOR) in (ROOT / "docs/platforms.md").read_text()
    binaries = [path for path in library().parent.iterdir() if path.suffix != ".txt" and path.name[0] != "."]
    assert len(binaries) > 2
    for path in binaries:
        # A weak symbol is used only where it exists.
        required = [
            line for line in run("readelf", "--dyn-syms", "--wide", path).splitlines() if "WEAK" not in line
        ]
        versions = re.findall(r"@GLIBC_(\d+)\.(\d+)", "\n".join(required))
        assert all((int(major), int(minor)) <= GLIBC_FLOOR for major, minor in versions), path
