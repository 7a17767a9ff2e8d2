"""The Python benchmarks. Each module has a function `rows()` that yields the rows of its measurements."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
