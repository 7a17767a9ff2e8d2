"""The files that `make dist-all` leaves, read without running them. That target runs these tests."""

import re
import zipfile
from pathlib import Path

import lief
import pytest

from tests.abi.header import FUNCTIONS
from tests.toolchain import ROOT

DIST = ROOT / "dist"
EXPORTS = {*FUNCTIONS, "ferrule_python_worker"}
WHEEL_TAGS = {
    "linux-x86_64": "manylinux_2_28_x86_64",
    "linux-aarch64": "manylinux_2_28_aarch64",
    "windows-x86_64": "win_amd64",
    "macos-aarch64": "macosx_14_0_arm64",
}


def binaries(platform):
    """The libraries and programs in a platform's wheel and slim jar, by name."""
    found = {}
    for path in (*DIST.glob(f"*-{WHEEL_TAGS[platform]}.whl"), DIST / f"ferrule-{platform}.jar"):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if re.search(r"native/(.*/)?(?!LICENSE)[\w-]+(\.(so|dll|exe|dylib))?$", name):
                    found[Path(name).name] = lief.parse(archive.read(name))
    assert len(found) == (5 if platform == "macos-aarch64" else 6), list(found)
    return found


@pytest.mark.parametrize("platform", ["linux-x86_64", "linux-aarch64"])
def test_linux_needs_only_glibc_2_28(platform):
    for name, binary in binaries(platform).items():
        assert binary.header.machine_type.name.lower() == platform.removeprefix("linux-"), name
        needs = [
            need.name for file in binary.symbols_version_requirement for need in file.get_auxiliary_symbols()
        ]
        assert all(int(minor) <= 28 for minor in re.findall(r"GLIBC_2\.(\d+)", " ".join(needs))), name


def test_arm_files_load_with_pages_of_64_kib():
    for name, binary in binaries("linux-aarch64").items():
        assert all(part.alignment >= 64 << 10 for part in binary.segments if part.type.name == "LOAD"), name


def test_our_windows_files_need_only_windows():
    system = re.compile(
        r"api-ms-win-.*|(kernel32|ntdll|bcryptprimitives|ws2_32|userenv|advapi32|shell32)\.dll"
    )
    found = binaries("windows-x86_64")
    for name in (name for name in found if "onnxruntime" not in name):
        assert [dll for dll in found[name].libraries if not system.fullmatch(dll.lower())] == [], name
    assert {entry.name for entry in found["ferrule.dll"].get_export().entries} == EXPORTS
    imports = (DIST / "windows-x86_64/lib/ferrule.lib").read_bytes()
    assert all(f"__imp_{name}\0".encode() in imports for name in FUNCTIONS)


def test_macos_files_are_signed_and_the_runtime_stays_apart():
    found = binaries("macos-aarch64")
    for name, binary in found.items():
        assert binary.has_code_signature and tuple(binary.build_version.minos) <= (14, 0, 0), name
        loaded = [library.name for library in binary.libraries if library.command.name != "ID_DYLIB"]
        assert all(path.startswith(("/usr/lib/", "/System/")) for path in loaded), name
        # Such a symbol would be looked for in every library of the process, and might be in none.
        assert all(binding.library_ordinal != -2 for binding in binary.bindings), name
    library, runtime = found["libferrule.dylib"], found["libonnxruntime_ferrule.dylib"]
    assert {symbol.name[1:] for symbol in library.exported_symbols} >= EXPORTS
    assert library.libraries[0].name == "@rpath/libferrule.1.dylib"
    assert found["libferrule_jni.dylib"].libraries[0].name == "@rpath/libferrule_jni.dylib"
    assert runtime.libraries[0].name == "@rpath/libort_ferrule.dylib"
    assert "___cxa_atexit" not in {binding.symbol.name for binding in runtime.bindings}


def test_one_jar_has_every_platform_and_a_slim_one_only_its_own():
    def platforms(jar):
        names = "\n".join(zipfile.ZipFile(DIST / jar).namelist())
        return set(re.findall(r"native/([\w-]+)/\w*ferrule_jni", names))

    assert platforms("ferrule.jar") == platforms("ferrule-spark.jar") == set(WHEEL_TAGS)
    for platform in WHEEL_TAGS:
        assert platforms(f"ferrule-{platform}.jar") == {platform}
        assert list(DIST.glob(f"maven/dev/ferrule/ferrule/*/*-{platform}.jar"))
