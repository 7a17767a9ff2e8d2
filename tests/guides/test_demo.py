"""The part of `make demo` that compares speeds."""

import re
import sys

from tests.toolchain import ROOT, run


def test_both_sides_agree_and_are_timed():
    printed = run(sys.executable, ROOT / "examples/speed.py")
    assert re.findall(r"([\d,]+) at a time: .* times as fast", printed) == ["1", "1,000"]
