"""Takes ONNX Runtime from Microsoft's wheel and prepares the copy that ships beside Ferrule's library.

Usage: prepare_runtime.py PLATFORM FOLDER

On Linux and macOS the copy differs from the original in two entries of its linking tables; no code changes.

- The name by which the loader knows it is its own. Otherwise the loader would hand it to any library in the
  host that asks for ONNX Runtime, such as its Java binding, which needs a version of its own.
- Its import of `__cxa_atexit` is pointed at `sched_yield`, so its static destructors are never
  registered. They would run at `exit` under threads that are still inside the runtime, and crash.

On Windows the copy is only renamed, and keeps Microsoft's signature. The loader knows a DLL by its file name,
and ends all other threads before it runs a DLL's destructors.
"""

import hashlib
import io
import re
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

REQUIREMENT = Path(__file__).with_name("runtime-requirement.txt")
WHEEL_TAGS = {
    "linux-x86_64": "manylinux_2_28_x86_64",
    "linux-aarch64": "manylinux_2_28_aarch64",
    "windows-x86_64": "win_amd64",
    "macos-aarch64": "macosx_14_0_arm64",
}
LC_ID_DYLIB, LC_CODE_SIGNATURE, LC_DYLD_CHAINED_FIXUPS = 0x0D, 0x1D, 0x80000034


def replace_name(image: bytearray, start: int, name: bytes) -> None:
    length = image.index(0, start) - start
    assert len(name) <= length, "the new name is longer than the old one"
    image[start : start + length] = name.ljust(length, b"\0")


def patched_elf(original: bytes) -> bytes:
    image = bytearray(original)
    elf = ELFFile(io.BytesIO(original))
    symbols = elf.get_section_by_name(".dynsym")
    by_name = {symbol.name: (index, symbol) for index, symbol in enumerate(symbols.iter_symbols())}
    entry = symbols["sh_offset"] + by_name["__cxa_atexit"][0] * symbols["sh_entsize"]
    struct.pack_into("<I", image, entry, by_name["sched_yield"][1]["st_name"])

    soname = next(elf.get_section_by_name(".dynamic").iter_tags("DT_SONAME"))
    replace_name(
        image, elf.get_section_by_name(".dynstr")["sh_offset"] + soname["d_val"], b"libort_ferrule.so"
    )
    return bytes(image)


def patched_mach_o(original: bytes) -> bytes:
    image = bytearray(original)

    def word(offset: int) -> int:
        return int.from_bytes(image[offset : offset + 4], "little")

    commands, offset = {}, 32
    for _ in range(word(16)):
        commands[word(offset)] = offset
        offset += word(offset + 4)
    # The third word of each of these commands is the offset of what it describes.
    name, fixups, signature = (
        word(commands[kind] + 8) for kind in (LC_ID_DYLIB, LC_DYLD_CHAINED_FIXUPS, LC_CODE_SIGNATURE)
    )
    assert signed(image, signature) == original, (
        "the original's signature is not one that `signed` understands"
    )
    replace_name(image, commands[LC_ID_DYLIB] + name, b"@rpath/libort_ferrule.dylib")

    # An import is one word: the number of its library, a flag, and from bit 9 up the offset of its name.
    imports, names, count, import_format = struct.unpack_from("<4I", image, fixups + 8)
    assert import_format == 1, "the imports are not of one word each"
    by_name = {}
    for entry in range(fixups + imports, fixups + imports + 4 * count, 4):
        start = fixups + names + (word(entry) >> 9)
        by_name[original[start : original.index(0, start)]] = entry
    struct.pack_into("<I", image, by_name[b"___cxa_atexit"], word(by_name[b"_sched_yield"]))
    return signed(image, signature)


def signed(unsigned: bytearray, signature: int) -> bytes:
    """Renews an ad hoc signature, the SHA-256 of each page. Apple Silicon loads no file without one."""
    image = bytearray(unsigned)
    parts, _, first_part = struct.unpack_from(">3I", image, signature + 8)
    directory = signature + first_part
    flags, hashes, _, _, pages, end, size, _, _, page_bits = struct.unpack_from(
        ">6I4B", image, directory + 12
    )
    assert parts == 1 and flags & 2, "the signature is not ad hoc"
    for page in range(pages):
        digest = hashlib.sha256(image[page << page_bits : min((page + 1) << page_bits, end)]).digest()
        struct.pack_into(f"{size}s", image, directory + hashes + page * size, digest)
    return bytes(image)


# The files that are taken: a pattern for the name in the wheel, the name of the copy, and what is done to it.
FILES = [
    (r"LICENSE", "onnxruntime-LICENSE.txt", bytes),
    (r"ThirdPartyNotices\.txt", "onnxruntime-ThirdPartyNotices.txt", bytes),
    (r"capi/libonnxruntime_providers_shared\.so", "libonnxruntime_providers_shared.so", bytes),
    (r"capi/onnxruntime_providers_shared\.dll", "onnxruntime_providers_shared.dll", bytes),
    (r"capi/libonnxruntime\.so\.[\d.]+", "libonnxruntime_ferrule.so", patched_elf),
    (r"capi/libonnxruntime\.[\d.]+\.dylib", "libonnxruntime_ferrule.dylib", patched_mach_o),
    (r"capi/onnxruntime\.dll", "onnxruntime_ferrule.dll", bytes),
]


def main(platform: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as download:
        # Every wheel of a platform holds the same library, so one Python version serves all hosts.
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        choice = ["--python-version=3.12", f"--platform={WHEEL_TAGS[platform]}", "-r", str(REQUIREMENT)]
        subprocess.run([*pip, *choice, "-d", download], check=True)
        with zipfile.ZipFile(next(Path(download).glob("*.whl"))) as wheel:
            for pattern, name, prepare in FILES:
                for member in filter(re.compile(f"onnxruntime/{pattern}").fullmatch, wheel.namelist()):
                    # By rename, so that a program that has the old file mapped goes on running.
                    partial = folder / f"{name}.partial"
                    partial.write_bytes(prepare(wheel.read(member)))
                    partial.replace(folder / name)
    assert any(folder.glob("*onnxruntime_ferrule.*")), "the wheel holds no library of a known name"


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
