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


def python(scratch: Path) -> list[str]:
    return [sys.executable, "-W", "error", "-m", f"{__name__}.in_python"]


LANGUAGES: dict[str, Callable[[Path], list[str]]] = {"c": c, "python": python}
