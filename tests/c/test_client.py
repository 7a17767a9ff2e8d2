"""Runs the tests that are written in C."""

import os
import re
from pathlib import Path

import pytest

from tests import target
from tests.c.harness import names_in
from tests.toolchain import ROOT, build, run

# An emulator has threads of its own.
LEFT_OUT = {
    "host_unix.c": target.SYSTEM == "windows",
    "host_linux.c": target.SYSTEM != "linux" or target.EMULATOR,
}
SOURCES = [path for path in sorted(Path(__file__).parent.glob("*.c")) if not LEFT_OUT.get(path.name)]


@pytest.fixture(scope="module")
def client(tmp_path_factory, models):
    return build(SOURCES, tmp_path_factory.mktemp("c") / "client", "-g")


@pytest.mark.parametrize("name", names_in(SOURCES))
def test_c(client, name, tmp_path):
    if "survives_a_fault" in name and target.PROCESSOR != "x86_64":
        pytest.skip("no division faults on this processor")
    # Any other output would be the library's, which must print nothing.
    printed = run(*target.program(client), name, cwd=tmp_path, timeout=120)
    assert target.without_emulator_notes(printed) == "1 passed\n"


@pytest.mark.skipif(
    not target.EMULATOR or target.SYSTEM != "linux", reason="only QEMU can change the page size"
)
@pytest.mark.parametrize("size", [16 << 10, 64 << 10])
def test_the_client_passes_with_larger_pages(client, size, tmp_path):
    printed = run(*target.program(client), cwd=tmp_path, env=os.environ | {"QEMU_PAGESIZE": size})
    assert printed == f"{len(names_in(SOURCES, 'TEST'))} passed\n"


@target.needs_linux_tools
def test_the_client_is_clean_under_valgrind(client, tmp_path):
    checks = ["--leak-check=full", "--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"]
    checks.append(f"--suppressions={Path(__file__).with_name('valgrind.supp')}")
    valgrind = ["valgrind", "-q", "--error-exitcode=9", "--fair-sched=yes", "--read-inline-info=no", *checks]
    assert f"{len(names_in(SOURCES, 'TEST'))} passed" in run(*valgrind, client, cwd=tmp_path)


def test_the_client_uses_every_function():
    used = "".join(path.read_text() for path in Path(__file__).parent.rglob("*.c"))
    declared = re.findall(r"^ferrule_status (ferrule_\w+)\(", (ROOT / "include/ferrule.h").read_text(), re.M)
    assert declared
    assert [name for name in declared if not re.search(rf"\b{name}\b", used)] == []


@target.needs_linux_tools
def test_a_run_opens_no_internet_socket_and_leaves_the_home_folder_alone(client, tmp_path):
    home, trace = tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    bare = {"HOME": home, "PATH": os.environ["PATH"], "FERRULE_MODELS": os.environ["FERRULE_MODELS"]}
    test = "a_deadline_stops_a_run_and_marks_nothing_else"
    run("strace", "-f", "-e", "trace=socket,openat", "-o", trace, client, test, env=bare)
    assert "libonnxruntime" in trace.read_text()
    assert "AF_INET" not in trace.read_text()
    assert list(home.iterdir()) == []
