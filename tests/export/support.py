import re
from pathlib import Path

import ferrule
import numpy as np

from tests.toolchain import ROOT, run

PAGE = (ROOT / "docs/export.md").read_text(encoding="utf-8")


def opened(result, **options):
    """A session on what `export` wrote, which has passed its own test."""
    session = ferrule.Session(result.path, trust_package=result.form == "python", **options)
    assert session.check() == 1
    assert session.engine == result.engine
    return session


def assert_close(found, expected, tolerance=1e-5):
    assert np.shape(found) == tuple(expected.shape)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def java(program, *arguments):
    # Newer JDKs warn about JNI unless it is allowed.
    options = ["--enable-native-access=ALL-UNNAMED", "-cp", ROOT / "dist/ferrule.jar"]
    return run("java", *options, program, *arguments)


def from_java(package, kind, lines):
    """Each output's values as text, with a row for each row of the input."""
    Path("input.txt").write_text("\n".join(lines), encoding="utf-8")
    printed = java(Path(__file__).with_name("Answers.java"), package, kind, "input.txt")
    rows = len(lines) - (kind == "rows")
    outputs = (line.split("\t") for line in printed.splitlines() if "\t" in line)
    return {name: np.array(values).reshape(rows, -1) for name, *values in outputs}


def sections():
    return dict(re.findall(r"(?ms)^## ([^\n]*)\n(.*?)(?=^## |\Z)", PAGE))


def run_sections(capsys, *titles, **names):
    """Runs the manual's examples under these headings, checks what they print, and returns their names."""
    blocks = [re.findall(r"(?ms)^```python\n(.*?)^```", sections()[title]) for title in titles]
    code = "".join(block for section in blocks for block in section)
    capsys.readouterr()
    exec(code, names := {"ferrule": ferrule, "__name__": "__main__", **names})
    assert capsys.readouterr().out.splitlines() == re.findall("# prints (.*)", code)
    return names
