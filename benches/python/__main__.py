"""Runs the Python benchmarks, or the named ones, and writes NAME.jsonl for each into FERRULE_BENCH_OUT."""

import argparse
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

from . import harness

found = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
available = [name for name in found if not name.startswith("_") and name != "harness"]

parser = argparse.ArgumentParser(prog="python -m benches.python", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(available)}")
names = parser.parse_args().names or available
if unknown := [name for name in names if name not in available]:
    parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(available)}")

if len(names) == 1:
    harness.record(f"python-{names[0]}", importlib.import_module(f"{__package__}.{names[0]}").rows())
else:
    # A process each, so that no benchmark inherits another's threads or heap.
    failed = [name for name in names if subprocess.run([sys.executable, "-m", __package__, name]).returncode]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
