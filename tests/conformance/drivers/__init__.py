"""Builds each language's driver, and gives the command that starts it."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from ..case import ROOT

HERE = Path(__file__).parent


def library() -> Path:
    return Path(os.environ["FERRULE_LIBRARY"]).absolute()


def c(scratch: Path) -> list[str]:
    program = scratch / "driver"
    flags = ["-std=c99", "-O1", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}"]
    linking = [library(), f"-Wl,-rpath,{library().parent}"]
    subprocess.run(
        [os.environ.get("CC", "cc"), *flags, HERE / "driver.c", *linking, "-o", program], check=True
    )
    return [str(program)]


def java(scratch: Path) -> list[str]:
    api = (ROOT / "jni/java/src/main/java/dev/ferrule").glob("*.java")
    flags = ["-Xlint:all", "-Werror", "-encoding", "UTF-8", "-J-XX:TieredStopAtLevel=1"]
    subprocess.run(["javac", *flags, "-d", scratch, HERE / "Driver.java", *api], check=True)
    # A pre-touched heap and a JIT compiler that finishes early keep the JVM's memory flat.
    steady = ["-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    native = [
        "-Xcheck:jni",
        "--enable-native-access=ALL-UNNAMED",
        f"-Dferrule.library.path={library().parent}",
    ]
    # Java takes the encoding of paths from the locale.
    return ["env", "LC_ALL=C.UTF-8", "java", *steady, *native, "-cp", str(scratch), "Driver"]


def python(scratch: Path) -> list[str]:
    return [sys.executable, "-W", "error", "-m", f"{__name__}.in_python"]


LANGUAGES: dict[str, Callable[[Path], list[str]]] = {"c": c, "java": java, "python": python}
