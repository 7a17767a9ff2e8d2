"""The platform whose code is under test. It is this machine's, unless an emulator's make target names one."""

import importlib.util
import os
import platform
import re
import sys
from pathlib import Path

import pytest

_SYSTEM = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
_PROCESSOR = {"AMD64": "x86_64", "arm64": "aarch64"}.get(platform.machine(), platform.machine())
SYSTEM, PROCESSOR = os.environ.get("FERRULE_TEST_PLATFORM", f"{_SYSTEM}-{_PROCESSOR}").split("-")
LIBRARY = {"linux": "libferrule.so", "macos": "libferrule.dylib", "windows": "ferrule.dll"}[SYSTEM]
# The folder of an emulator's `run`, `python` and `java`.
EMULATOR = os.environ.get("FERRULE_TEST_EMULATOR")

# What the message says of a worker that divided -2147483648 by -1. On Arm that is no fault.
DIVISION_FAULT = "exception 0xC000009" if SYSTEM == "windows" else "SIGFPE"

needs_unix = pytest.mark.skipif(SYSTEM == "windows", reason="needs forks or Unix signals")
needs_linux = pytest.mark.skipif(SYSTEM != "linux", reason="needs /proc")
needs_linux_tools = pytest.mark.skipif(
    SYSTEM != "linux" or bool(EMULATOR), reason="needs Linux's tools or limits, without an emulator"
)
needs_memory_cap = pytest.mark.skipif(
    SYSTEM == "macos" or bool(EMULATOR), reason="macOS and the emulators cannot cap a process's memory"
)
needs_openvino = pytest.mark.skipif(
    not importlib.util.find_spec("onnxruntime_ep_openvino"),
    reason="needs the OpenVINO plugin, which is for x86-64",
)
needs_division_fault = pytest.mark.skipif(
    PROCESSOR != "x86_64", reason="no division faults on this processor"
)


def program(path: Path) -> list[str]:
    """The command that starts a program which was built for the platform. Python under Wine needs no help."""
    return [f"{EMULATOR}/run", str(path)] if EMULATOR and sys.platform != "win32" else [str(path)]


def java() -> str:
    return f"{EMULATOR}/java" if EMULATOR else "java"


def python() -> str:
    return f"{EMULATOR}/python" if EMULATOR else sys.executable


def without_emulator_notes(printed: str) -> str:
    """Wine reports a worker's crash on the standard error."""
    return re.sub(r"(?m)^wine: Unhandled .*\n", "", printed)


def worker_python() -> str:
    """The same, as the code under test starts it. A Windows program cannot start a shell script."""
    return str(Path(EMULATOR).parent / "root/python.exe") if EMULATOR and SYSTEM == "windows" else python()
