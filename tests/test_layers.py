"""The core's modules depend on each other in one direction, and each kind of knowledge has one home."""

import re

import pytest

from tests.toolchain import ROOT

CORE = ROOT / "core/src"
# A module may use its own layer and those below it. docs/architecture.md draws the same picture.
LAYERS = [
    {
        "error",
        "dtype",
        "sync",
        "sys",
        "parallel",
        "interrupt",
        "arena",
        "blob",
        "spec",
        "table",
        "options",
        "log",
        "files",
    },
    {"format"},
    {"engine", "image"},
    {"model"},
    {"serving"},
    {"session"},
    {"pack", "process", "fuzzing"},
]
LAYER_OF = {module: height for height, layer in enumerate(LAYERS) for module in layer}


def code_of(path):
    """The file without its comments and its unit tests."""
    return re.sub(r"//.*", "", path.read_text().split("#[cfg(test)]\nmod tests {")[0])


def rust_files(*folders):
    return {path.relative_to(ROOT): code_of(path) for folder in folders for path in folder.rglob("*.rs")}


def first_names(code, prefix):
    """The name after each `prefix::`, or each name at the top of the braces there."""
    for match in re.finditer(rf"(?<![\w:]){prefix}::(\w+|\{{[^;]*)", code):
        text = match[1].removeprefix("{")
        while re.search(r"\{[^{}]*\}", text):
            text = re.sub(r"\{[^{}]*\}", "", text)
        yield from (re.match(r"\s*(\w*)", item)[1] for item in text.split("}")[0].split(",") if item.strip())


def test_arrows_point_one_way():
    exports = re.findall(r"^pub use (\w+)::([^;]+);", (CORE / "lib.rs").read_text(), re.MULTILINE)
    home_of = {name: module for module, names in exports for name in re.findall(r"\w+", names)}
    upward, used = [], set()
    for path, code in rust_files(CORE).items():
        parts = path.with_suffix("").parts[2:]
        if parts == ("lib",):
            continue
        to_root = "::".join(["super"] * (len(parts) - (parts[-1] == "mod")))
        for name in [*first_names(code, "crate"), *first_names(code, to_root)]:
            target = name if name in LAYER_OF else home_of[name]
            used.add((parts[0], target))
            if LAYER_OF[target] > LAYER_OF[parts[0]]:
                upward.append(f"{path} uses {name}, from {target}")
    assert not upward
    assert {("engine", "format"), ("model", "engine"), ("pack", "session")} <= used


HOMES = {
    "an operating system": (
        r"std::os::|\blibc::|\brustix::|\bmemmap2::|target_os|cfg\((unix|windows)|/proc\b|/dev/|\.so\b",
        "core/src/sys",
    ),
    "ONNX Runtime's API": (r"\bort::", "core/src/engine/onnx"),
    "an option read by its key": (
        r"options(\(\))?\s*\.(get|get_blob|flag|count|text|list)\(\s*\"",
        "core/src/options",
    ),
}


@pytest.mark.parametrize(("pattern", "home"), HOMES.values(), ids=HOMES)
def test_it_is_named_in_one_folder(pattern, home):
    files = rust_files(*(ROOT / crate / "src" for crate in ("core", "capi", "cli", "jni", "worker")))
    naming = [path for path, code in files.items() if re.search(pattern, code)]
    assert naming
    assert [str(path) for path in naming if not path.is_relative_to(home)] == []
