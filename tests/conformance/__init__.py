"""One suite of cases, run through the public APIs of C, Java and Python.

To add cases, add a module to `cases/` with a function that yields them:

    from tests.conformance import Case, Failure, Files

    def cases(files: Files):
        relu, x = files.model("relu"), np.ones((1, 16), np.float32)
        yield Case("positive numbers pass", relu, {"x": x}, {"y": x})
        yield Case("a misspelt name", relu, {"z": x}, Failure("SPEC_MISMATCH", 'unknown input "z"'))

The function is called once, inside a test, so it may take time or call `pytest.skip`. Each module becomes a
test for each language, in process and isolated: `pytest tests/conformance -k "MODULE and java"`.

A value is a NumPy array (object arrays of `str` for strings), a list for a sequence, a dict for a map to
float32, None for an absent optional, or a `Coo`, `Csr`, `Raw` or `Zeros`. The drivers only carry values to
the library and back, in the format that `wire.py` describes, and `judge.py` alone decides what is right.
"""

import os

from .case import Case, Failure, Files, Spec
from .values import Coo, Csr, Raw, Zeros

__all__ = ["Case", "Coo", "Csr", "Failure", "Files", "Raw", "Spec", "Zeros"]

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
