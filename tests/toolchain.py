"""Builds and runs C and C++ programs against the library under test."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.target import SYSTEM

ROOT = Path(__file__).parents[1]
WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror")
CC = shlex.split(os.environ.get("CC", "cc"))
CFLAGS = shlex.split(os.environ.get("CFLAGS", ""))
COMPILERS = {".c": (*CC, "-std=c99", "-D_GNU_SOURCE"), ".cpp": ("c++", "-std=c++17")}


def library() -> Path:
    """The library under test. Under an emulator that is another than the one which pytest itself can load."""
    return Path(os.environ.get("FERRULE_EMULATED_LIBRARY") or os.environ["FERRULE_LIBRARY"]).absolute()


def run(
    *command: object,
    env: Mapping[str, object] | None = None,
    cwd: Path | None = None,
    status: int = 0,
    timeout: float = 600,
) -> str:
    """What a program prints on both streams. An exit status other than `status` fails, showing that."""
    done = subprocess.run(
        [str(part) for part in command],
        env=None if env is None else {name: str(value) for name, value in env.items()},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    if done.returncode != status:
        raise AssertionError(f"{command[0]} ended with status {done.returncode}:\n{done.stdout[-6000:]}")
    return done.stdout


def build(sources: Iterable[Path], program: Path, *flags: object, include: Path = ROOT / "include") -> Path:
    """Compiles the sources side by side, with warnings as errors, and links them with the library."""
    sources = list(sources)

    def compile_one(source: Path) -> Path:
        target = program.with_name(f"{program.name}-{source.name}.o")
        run(*COMPILERS[source.suffix], *WARNINGS, *CFLAGS, *flags, f"-I{include}", "-c", source, "-o", target)
        return target

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_one, sources))
    linker = ["c++"] if any(source.suffix == ".cpp" for source in sources) else CC
    folder = library().parent
    linking = [library(), f"-Wl,-rpath,{folder}"]
    if SYSTEM == "windows":
        # A program there finds its DLLs in its own folder.
        shutil.copytree(folder, program.parent, dirs_exist_ok=True)
        linking, program = [folder / "ferrule.lib"], program.with_suffix(".exe")
    run(*linker, *flags, *objects, *linking, "-pthread", "-lm", "-o", program)
    return program
