"""No binding decides anything from the wording of an error message: it has statuses and fields for that."""

import re

import pytest

from tests.toolchain import ROOT

SOURCES = ("python-ctypes/ferrule/*.py", "include/ferrule/*.hpp", "jni/*/src/main/**/*.java")
# An expression that gives an error's message, in Python, C++ or Java.
MESSAGE = (
    r"(?:\.getMessage\(\)|\.what\(\)|\.message\b(?:\.decode\([^)]*\))?"
    r"|\bstr\((?:error|exception|e)\)|\.args\[0\])"
)
INSPECTIONS = (
    # A method that searches or cuts it.
    rf"{MESSAGE}\)?\s*\.\s*(?i:contains|starts_?with|ends_?with|matches|equals|r?find|index|replace|remove|r?split"
    r"|r?partition|substr|compare)",
    # A comparison.
    rf"{MESSAGE}\s*[=!]=(?!\s*null)",
    rf"[\"']\s+(?:not\s+)?in\s+[\w.]*{MESSAGE}",
    # A search function that is given it.
    rf"(?:\bmatcher|\bre\.\w+|\bregex_\w+|\bstrstr|\bstrn?cmp|\.search|\.match)\([^;\n]*{MESSAGE}",
)
INSPECTION = re.compile("|".join(INSPECTIONS))


@pytest.mark.parametrize(
    "line",
    [
        'e.getMessage().contains("rows")',
        'e.getMessage().replaceFirst("^image 0: ", "")',
        "MISSING.matcher(e.getMessage())",
        'if "rows" in str(error):',
        'str(error).startswith("input")',
        're.search("rows", str(error))',
        'std::string(error.what()).find("rows")',
        'strstr(error.message, "rows")',
    ],
)
def test_the_check_recognises_the_usual_forms(line):
    assert INSPECTION.search(line)


@pytest.mark.parametrize("pattern", SOURCES)
def test_no_binding_inspects_a_message(pattern):
    """It reads the text of the source, so it misses a message that is first put in a variable."""
    paths = sorted(ROOT.glob(pattern))
    assert paths
    assert [f"{path.name}: {found}" for path in paths for found in INSPECTION.findall(path.read_text())] == []
