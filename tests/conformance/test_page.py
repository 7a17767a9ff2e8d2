"""Keeps docs/conformance.md true."""

import re
from collections import Counter
from importlib.metadata import version

from .case import ROOT
from .cases import operators
from .test_cases import TOPICS

PAGE = (ROOT / "docs/conformance.md").read_text()
# How many cases near their tolerance another processor's rounding may move, as the page allows.
BORDERLINE = 5


def test_the_counts_of_operator_cases_are_those_of_the_suite():
    rows = re.findall(r"^\| (.+?) \| ([\d,]+) \|", PAGE, re.MULTILINE)
    stated = Counter({group: int(count.replace(",", "")) for group, count in rows})
    found = Counter(group for group, _ in operators.grouped())
    assert f"`onnx` {version('onnx')} has {found.total():,} operator cases" in PAGE
    assert f"on ONNX Runtime {version('onnxruntime')}" in PAGE
    assert f"So {stated[operators.REPRODUCED] + stated[operators.UNSUPPORTED_DTYPES]:,} cases" in PAGE
    assert stated.total() == found.total()
    for group in (operators.FAILS, operators.DOES_NOT_LOAD):
        assert stated[group] == found[group]
    assert (stated - found).total() <= BORDERLINE, found


def test_every_topic_is_described():
    assert [topic for topic in TOPICS if topic != "operators" and f"`{topic}`" not in PAGE] == []
