"""Runs one soak program, and judges its figures and its memory."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.toolchain import COMPILERS, ROOT, WARNINGS, build, run

HERE = Path(__file__).parent
# If each of ten million calls lost the smallest block that malloc gives, memory would grow ten times as much.
GROWTH_LIMIT_MIB = 16
HANG_SECONDS = 1800
# The parts that go on for a given time. Each is a module of this package.
FAULTS = ("deploys", "stops", "forks", "interrupts", "limits")


def command(part: str, folder: Path) -> list[object]:
    if part in ("c", "cpp"):
        return [build([HERE / f"soak.{part}"], folder / "soak", "-O1")]
    python = [sys.executable, "-m", f"tests.soak.{'calls' if part == 'python' else part}"]
    if part == "limits":
        shim = folder / "thread_limit.so"
        run(*COMPILERS[".c"], *WARNINGS, "-shared", "-fPIC", HERE / "thread_limit.c", "-ldl", "-o", shim)
        return ["env", f"LD_PRELOAD={shim}", *python]
    return python


def soak(part: str, size: float) -> dict[str, float]:
    """The program's figures, its seconds, and its resident memory in the second and last quarters.

    `size` is a count of calls or of kills, or for one of `FAULTS` a number of seconds.
    """
    with tempfile.TemporaryDirectory() as folder:
        arguments = [*command(part, Path(folder)), os.environ["FERRULE_MODELS"], size]
        start, sizes, log = time.monotonic(), [], Path(folder, "output")
        # A file and not a pipe, which a stopped worker that was left behind would hold open.
        with log.open("w") as stdout:
            process = subprocess.Popen(list(map(str, arguments)), cwd=ROOT, stdout=stdout)
        with process:
            while process.poll() is None:
                if pages := int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]):
                    sizes.append(pages * os.sysconf("SC_PAGE_SIZE") / 2**20)
                if time.monotonic() - start > HANG_SECONDS:
                    process.kill()
                time.sleep(0.02)
        output = log.read_text()
    assert process.returncode == 0, f"{part} ended with status {process.returncode}: {output}"
    figures: dict[str, float] = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", output)}
    assert figures["live_handles"] == 0, output
    assert part in FAULTS or figures["kills" if part == "kills" else "calls"] >= size, output
    quarter = len(sizes) // 4
    return figures | {
        "seconds": time.monotonic() - start,
        "early_MiB": statistics.median(sizes[quarter : 2 * quarter + 1]),
        "late_MiB": statistics.median(sizes[3 * quarter :]),
    }


def soak_java(calls: int) -> str:
    """The Java program's report. It judges its own figures, and its heap is fixed so that leaks show."""
    java = ["java", "-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch", "--enable-native-access=ALL-UNNAMED"]
    program = ["-cp", ROOT / "dist/ferrule.jar", ROOT / "jni/java/src/test/java/dev/ferrule/Soak.java"]
    return run(*java, *program, os.environ["FERRULE_MODELS"], calls, timeout=HANG_SECONDS).strip()
