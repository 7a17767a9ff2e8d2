"""The command on a CSV file of ten times the rows, which must take the same memory and linear time."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from . import harness
from ._common import floats, model, peer_session
from .harness import Row

ROWS = 50_000
BLOCK = 1000

# A child's peak memory starts at that of its parent, so a small process starts the command and measures it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""


def measure(classifier: Path, table: Path) -> tuple[float, float]:
    """The seconds and the peak MB that the command takes."""
    program = Path(os.environ["FERRULE_LIBRARY"]).with_name("ferrule")
    command = [program, "run", classifier, table, "--keep", "id", "-o", table.with_name("scores.csv")]
    printed = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, *command], check=True, stdout=subprocess.PIPE
    )
    seconds, peak = map(float, printed.stdout.split())
    return seconds, peak


def rows() -> Iterator[Row]:
    classifier, features = model("classifiers", "logistic"), floats(BLOCK, 30)
    header = ",".join(["id", *(f"f{column}" for column in range(30))]) + "\n"
    block = "".join(f"{at},{','.join(map(str, row))}\n" for at, row in enumerate(features))
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        small.write_text(header + block * (ROWS // BLOCK))
        large.write_text(header + block * (10 * ROWS // BLOCK))
        measure(classifier, large)
        found = np.loadtxt(Path(folder, "scores.csv"), delimiter=",", skiprows=1)
        expected = [scores[1] for scores in peer_session(classifier).run(None, {"x": features})[1]]
        harness.check_equal(found[:, 3], np.tile(expected, 10 * ROWS // BLOCK))
        samples = harness.alternate([partial(measure, classifier, table) for table in (large, small)], 5)
        size = large.stat().st_size / 1e6

    seconds, peak = ([statistics.median(run[at] for run in side) for side in samples] for at in (0, 1))
    work, against = f"Command, a CSV file of {10 * ROWS:,} rows", "a tenth of the rows"
    yield Row(work, against, *seconds, "s", 10.5, note=f"{size:.0f} MB; 30 features and a kept id")
    yield Row(f"{work}, peak memory", against, *peak, "MB", 1.05)
