"""Puts the native files into the wheel, and tags it with the oldest system that can load them.

It runs `make native` in the repository, unless FERRULE_NATIVE names a folder that is already built.
"""

import os
import re
import subprocess
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# For each system: the library, and what it looks for beside itself.
LINUX_FILES = (
    "libferrule.so",
    "ferrule",
    "ferrule-worker",
    "libonnxruntime_ferrule.so",
    "libonnxruntime_providers_shared.so",
)
MACOS_FILES = ("libferrule.dylib", "ferrule", "ferrule-worker", "libonnxruntime_ferrule.dylib")
WINDOWS_FILES = (
    "ferrule.dll",
    "ferrule.exe",
    "ferrule-worker.exe",
    "onnxruntime_ferrule.dll",
    "onnxruntime_providers_shared.dll",
)
NOTICES = ("onnxruntime-LICENSE.txt", "onnxruntime-ThirdPartyNotices.txt")
# ONNX Runtime's own wheel is manylinux_2_28, which also settles the libstdc++ that it needs.
RUNTIME_GLIBC = (2, 28)
# What a manylinux wheel may expect of the system.
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+)|ld-linux-[\w-]+)\.so\.\d+")


def requirements_of(path: Path) -> tuple[int, int, str]:
    """The glibc and processor that a Linux binary needs. To need more than manylinux has is an error."""
    with path.open("rb") as file:
        elf = ELFFile(file)
        for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED"):
            if not SYSTEM_LIBRARY.fullmatch(tag.needed) and tag.needed not in LINUX_FILES:
                raise RuntimeError(f"{path} needs {tag.needed}, which a manylinux system need not have")
        needs = elf.get_section_by_name(".gnu.version_r")
        names = (
            [version.name for _, versions in needs.iter_versions() for version in versions] if needs else []
        )
    found = (re.match(r"GLIBC_(\d+)\.(\d+)", name) for name in names)
    glibc = max([RUNTIME_GLIBC, *((int(match[1]), int(match[2])) for match in found if match)])
    return *glibc, elf["e_machine"].removeprefix("EM_").lower()


def platform_tag(binaries: list[Path]) -> str:
    tags = {".dll": "win_amd64", ".dylib": "macosx_14_0_arm64"}
    return tags.get(binaries[0].suffix) or "manylinux_{}_{}_{}".format(*max(map(requirements_of, binaries)))


def native_folder(repository: Path) -> Path:
    if folder := os.environ.get("FERRULE_NATIVE"):
        return Path(folder).absolute()
    if os.name == "nt":
        raise RuntimeError("Ferrule for Windows is built on Linux: install a wheel from `make dist-all`")
    # pip isolates this build through PYTHONPATH, which must not reach the environments that make sets up.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    try:
        subprocess.run(["make", "native"], cwd=repository, env=environment, check=True)
    except FileNotFoundError:
        raise RuntimeError(
            "building Ferrule needs make: `apt install make`, or `xcode-select --install`"
        ) from None
    return repository / "build" / "native"


class NativeFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            # The package stays in the checkout, where FERRULE_LIBRARY finds the library.
            return
        repository = Path(self.root).parent
        folder = native_folder(repository)
        names = next(
            (files for files in (MACOS_FILES, WINDOWS_FILES) if (folder / files[0]).exists()), LINUX_FILES
        )
        if missing := [name for name in names + NOTICES if not (folder / name).is_file()]:
            raise RuntimeError(f"{folder} lacks {', '.join(missing)}; `make native` builds them")
        notices = [*sorted(repository.glob("LICENSE-*")), *sorted(folder.glob("*.txt"))]
        binaries = [folder / name for name in names]
        build_data["force_include"] |= {
            str(path): f"ferrule/_native/{path.name}" for path in binaries + notices
        }
        build_data["tag"] = f"py3-none-{platform_tag(binaries)}"
        build_data["pure_python"] = False
