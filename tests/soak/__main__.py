"""Soaks each language with mixed calls, then kills workers, and prints the figures.

In C, C++ and Python, three threads make blocking, bound and async runs, with timeouts and cancels, while a
fourth reloads the session, terminates runs, and closes and reopens it. A call is a run, not a function of the
ABI. Odd generations of the model double their input and even ones triple it, so every result can be checked.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.soak.measure import GROWTH_LIMIT_MIB, soak, soak_java

PARTS = ("python", "c", "cpp", "java", "kills")

parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
parser.add_argument("--calls", type=int, default=10_000_000, help="in each language")
parser.add_argument("--kills", type=int, default=1000)
parser.add_argument("--only", action="append", choices=PARTS)
arguments = parser.parse_args()


def report(part: str) -> None:
    if part == "java":
        print(soak_java(arguments.calls), flush=True)
        return
    figures = soak(part, arguments.kills if part == "kills" else arguments.calls)
    line = ", ".join(f"{name.replace('_', ' ')} {value:,.0f}" for name, value in figures.items())
    print(f"{part}: {line}", flush=True)
    if figures["late_MiB"] - figures["early_MiB"] > GROWTH_LIMIT_MIB:
        sys.exit(f"{part}: memory grew by more than {GROWTH_LIMIT_MIB} MiB")


# Python is the slowest and keeps only one core busy, so the others take turns beside it.
with ThreadPoolExecutor(2) as pool:
    list(pool.map(report, arguments.only or PARTS))
