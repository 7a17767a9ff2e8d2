"""Takes ONNX Runtime from Microsoft's wheel and prepares the copy that ships beside libferrule.

Usage: prepare_runtime.py FOLDER

The copy differs from the original in two entries of its dynamic linking tables; no code changes.

- Its soname is its own. Otherwise the loader would hand it to any library in the host that asks for
  `libonnxruntime.so.1`, such as ONNX Runtime's Java binding, which needs a version of its own.
- Its import of `__cxa_atexit` is pointed at `sched_yield`, so its static destructors are never
  registered. They would run at `exit` under threads that are still inside the runtime, and crash.
"""

import io
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

REQUIREMENT = Path(__file__).with_name("runtime-requirement.txt")
LIBRARY = "libonnxruntime_ferrule.so"
SONAME = b"libort_ferrule.so"
COPIED = {
    "onnxruntime/capi/libonnxruntime_providers_shared.so": "libonnxruntime_providers_shared.so",
    "onnxruntime/LICENSE": "onnxruntime-LICENSE.txt",
    "onnxruntime/ThirdPartyNotices.txt": "onnxruntime-ThirdPartyNotices.txt",
}


def patched(original: bytes) -> bytes:
    image = bytearray(original)
    elf = ELFFile(io.BytesIO(original))
    symbols = elf.get_section_by_name(".dynsym")
    by_name = {symbol.name: (index, symbol) for index, symbol in enumerate(symbols.iter_symbols())}
    entry = symbols["sh_offset"] + by_name["__cxa_atexit"][0] * symbols["sh_entsize"]
    struct.pack_into("<I", image, entry, by_name["sched_yield"][1]["st_name"])

    soname = next(elf.get_section_by_name(".dynamic").iter_tags("DT_SONAME"))
    start = elf.get_section_by_name(".dynstr")["sh_offset"] + soname["d_val"]
    image[start : start + len(soname.soname)] = SONAME.ljust(len(soname.soname), b"\0")
    assert len(image) == len(original), "the new soname is longer than the old one"
    return bytes(image)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as download:
        # Every wheel of a version holds the same library, so one Python version serves all hosts.
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, "--python-version=3.12", "-d", download, "-r", str(REQUIREMENT)], check=True)
        with zipfile.ZipFile(next(Path(download).glob("*.whl"))) as wheel:
            for member, name in COPIED.items():
                (folder / name).write_bytes(wheel.read(member))
            member = next(name for name in wheel.namelist() if "/libonnxruntime.so." in name)
            partial = folder / f"{LIBRARY}.partial"
            partial.write_bytes(patched(wheel.read(member)))
            partial.replace(folder / LIBRARY)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
