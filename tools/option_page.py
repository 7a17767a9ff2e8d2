"""Writes docs/options.md from the option table of the library that FERRULE_LIBRARY names."""

from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from tests.abi.header import ffi
from tests.abi.library import Library
from tests.toolchain import ROOT

PAGE = ROOT / "docs/options.md"
INTRODUCTION = """# Options

<!-- `make record` writes this page from core/src/options/table.rs. -->

Options are string keys and values, the same in every language. An unknown key or a malformed value is
refused when it is set, or in Java when the options are used, and the error names the nearest key.

- A key that ends in `<...>` stands for a family: `dim.<symbol>` is set as `dim.batch`.
- In C, in Rust and on the command line, the items of a list are separated by commas, with a backslash
  before a comma or backslash that is part of an item. The other languages take their own lists.
- In C, a blob, or a file's bytes as a uint8 tensor, is set with `ferrule_options_set_blob`.
"""
SCOPES = {
    "session": "Given when a session is opened, reloaded, tuned or packed.",
    "run": "Held by a run options object, which any number of runs may share.",
    "process": "Set with `configure`, for the whole process.",
    "image": "Given when an image transform is made.",
    "package": "Given to `pack`.",
}


class Option(NamedTuple):
    scope: str
    key: str
    type: str
    default: str
    meaning: str


def option_table() -> list[Option]:
    library = Library()
    table = library.get("option_table")
    view = library.get("blob_view", table)
    text, lengths = ffi.new("char[]", view.size), ffi.new("size_t[]", view.count)
    library.call("blob_read_strings", table, 0, view.count, text, view.size, lengths, ffi.NULL)
    library.call("blob_release", table)
    cells = [ffi.buffer(text)[start:end].decode() for start, end in pairwise(accumulate(lengths, initial=0))]
    width = len(Option._fields)
    return [Option(*cells[start : start + width]) for start in range(0, len(cells), width)]


def render() -> str:
    page = INTRODUCTION
    for scope, options in groupby(option_table(), lambda option: option.scope):
        page += f"\n## {scope.capitalize()} options\n\n{SCOPES[scope]}\n\n"
        page += "| key | type | default | meaning |\n| --- | --- | --- | --- |\n"
        for option in options:
            cells = [f"`{option.key}`", option.type, option.default and f"`{option.default}`", option.meaning]
            page += "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"
    return page


if __name__ == "__main__":
    PAGE.write_text(render())
