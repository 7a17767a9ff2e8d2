"""Builds each language's driver, and gives the command that starts it."""

import subprocess
from collections.abc import Callable
from pathlib import Path

from tests import target
from tests.toolchain import build, library

from ..case import ROOT

HERE = Path(__file__).parent


def c(scratch: Path) -> list[str]:
    return target.program(build([HERE / "driver.c"], scratch / "driver", "-O1"))


def java(scratch: Path) -> list[str]:
    jar = ROOT / "dist/ferrule.jar"
    flags = ["-Xlint:all", "-Werror", "-encoding", "UTF-8", "-J-XX:TieredStopAtLevel=1"]
    subprocess.run(["javac", *flags, "-cp", jar, "-d", scratch, HERE / "Driver.java"], check=True)
    class_path = (";" if target.SYSTEM == "windows" else ":").join(map(str, (scratch, jar)))
    # A pre-touched heap and a JIT compiler that finishes early keep the JVM's memory flat.
    steady = ["-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    native = [
        "-Xcheck:jni",
        "-XX:+DisplayVMOutputToStderr",
        "--enable-native-access=ALL-UNNAMED",
        f"-Dferrule.library.path={library().parent}",
    ]
    # Java takes the encoding of paths from the locale.
    return ["env", "LC_ALL=C.UTF-8", target.java(), *steady, *native, "-cp", class_path, "Driver"]


def python(scratch: Path) -> list[str]:
    return [
        "env",
        f"FERRULE_LIBRARY={library()}",
        target.python(),
        "-W",
        "error",
        "-m",
        f"{__name__}.in_python",
    ]


LANGUAGES: dict[str, Callable[[Path], list[str]]] = {"c": c, "java": java, "python": python}
