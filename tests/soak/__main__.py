"""Soaks each language with mixed calls, then kills workers, and prints the figures.

In C, C++ and Python, three threads make blocking, bound and async runs, with timeouts and cancels, while a
fourth reloads the session, terminates runs, and closes and reopens it. A call is a run, not a function of the
ABI. Odd generations of the model double their input and even ones triple it, so every result can be checked.
"""

import argparse
import sys

from tests.soak.measure import GROWTH_LIMIT_MB, soak, soak_java

PARTS = ("c", "cpp", "java", "python", "kills")

parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
parser.add_argument("--calls", type=int, default=10_000_000, help="in each language")
parser.add_argument("--kills", type=int, default=1000)
parser.add_argument("--only", action="append", choices=PARTS)
arguments = parser.parse_args()

grown = []
for part in arguments.only or PARTS:
    if part == "java":
        print(soak_java(arguments.calls), flush=True)
        continue
    figures = soak(part, arguments.kills if part == "kills" else arguments.calls)
    print(
        f"{part:7}",
        ", ".join(f"{name.replace('_', ' ')} {value:,.0f}" for name, value in figures.items()),
        flush=True,
    )
    if figures["late_mb"] - figures["early_mb"] > GROWTH_LIMIT_MB:
        grown.append(part)
if grown:
    sys.exit(f"Memory grew by more than {GROWTH_LIMIT_MB} MB in: {', '.join(grown)}")
