"""Puts the native files into the wheel, and tags it with the oldest glibc that can load them.

It runs `make native` in the repository, unless FERRULE_NATIVE names a folder that is already built.
"""

import os
import re
import subprocess
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

REQUIRED = (
    "libferrule.so",
    "ferrule",
    "ferrule-worker",
    "libonnxruntime_ferrule.so",
    "libonnxruntime_providers_shared.so",
    "onnxruntime-LICENSE.txt",
    "onnxruntime-ThirdPartyNotices.txt",
)
# ONNX Runtime's own wheel is manylinux_2_28, which also settles the libstdc++ that it needs.
RUNTIME_GLIBC = (2, 28)
# What a manylinux wheel may expect of the system.
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+)|ld-linux-x86-64)\.so\.\d+")


def glibc_floor(path: Path) -> tuple[int, int]:
    """The glibc that a binary needs. It is an error if it needs more than manylinux promises."""
    with path.open("rb") as file:
        elf = ELFFile(file)
        if elf.get_machine_arch() != "x64":
            raise RuntimeError(f"Ferrule supports Linux x86_64, but {path} is for {elf.get_machine_arch()}")
        for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED"):
            if not SYSTEM_LIBRARY.fullmatch(tag.needed) and tag.needed not in REQUIRED:
                raise RuntimeError(f"{path} needs {tag.needed}, which a manylinux system need not have")
        needs = elf.get_section_by_name(".gnu.version_r")
        names = (
            [version.name for _, versions in needs.iter_versions() for version in versions] if needs else []
        )
    found = (re.match(r"GLIBC_(\d+)\.(\d+)", name) for name in names)
    return max([RUNTIME_GLIBC, *((int(match[1]), int(match[2])) for match in found if match)])


def native_folder(repository: Path) -> Path:
    if folder := os.environ.get("FERRULE_NATIVE"):
        return Path(folder).absolute()
    # pip isolates this build through PYTHONPATH, which must not reach the environments that make sets up.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    try:
        subprocess.run(["make", "native"], cwd=repository, env=environment, check=True)
    except FileNotFoundError:
        raise RuntimeError("building Ferrule needs GNU make: `apt install make`") from None
    return repository / "build" / "native"


class NativeFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            # The package stays in the checkout, where FERRULE_LIBRARY finds the library.
            return
        repository = Path(self.root).parent
        folder = native_folder(repository)
        if missing := [name for name in REQUIRED if not (folder / name).is_file()]:
            raise RuntimeError(f"{folder} lacks {', '.join(missing)}; `make native` builds them")
        notices = [*sorted(repository.glob("LICENSE-*")), *sorted(folder.glob("*.txt"))]
        binaries = [folder / name for name in REQUIRED if not name.endswith(".txt")]
        # The library looks for the runtime and the worker beside itself.
        build_data["force_include"] |= {
            str(path): f"ferrule/_native/{path.name}" for path in binaries + notices
        }
        major, minor = max(map(glibc_floor, binaries))
        build_data["tag"] = f"py3-none-manylinux_{major}_{minor}_x86_64"
        build_data["pure_python"] = False
