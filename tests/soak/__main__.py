"""Soaks each language with mixed calls, then soaks operational faults, and prints the figures.

In C, C++ and Python, three threads make blocking, bound and async runs, with timeouts and cancels, while a
fourth reloads the session, terminates runs, and closes and reopens it. A call is a run, not a function of the
ABI. Odd generations of the model double their input and even ones triple it, so every result can be checked.

The other parts kill and stop workers, deploy during reloads, fork under load, press Ctrl-C, and limit
threads, descriptors and disk. The module of each says what it checks.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.soak.measure import FAULTS, GROWTH_LIMIT_MIB, soak, soak_java

PARTS = ("python", "c", "cpp", "java", "kills", *FAULTS)

parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
parser.add_argument("--calls", type=int, default=10_000_000, help="in each language")
parser.add_argument("--kills", type=int, default=1000)
parser.add_argument("--seconds", type=float, default=15, help=f"for each of {', '.join(FAULTS)}")
parser.add_argument("--only", action="extend", nargs="+", choices=PARTS)
arguments = parser.parse_args()


def report(part: str) -> None:
    if part == "java":
        print(soak_java(arguments.calls), flush=True)
        return
    size = arguments.seconds if part in FAULTS else arguments.kills if part == "kills" else arguments.calls
    figures = soak(part, size)
    line = ", ".join(f"{name.replace('_', ' ')} {value:,.0f}" for name, value in figures.items())
    print(f"{part}: {line}", flush=True)
    # The timed parts are too short, and change too much from case to case, for their memory to be judged.
    growth = 0 if part in FAULTS else figures["late_MiB"] - figures["early_MiB"]
    assert growth <= GROWTH_LIMIT_MIB, f"memory grew by more than {GROWTH_LIMIT_MIB} MiB"


# Python is the slowest and keeps only one core busy, so the others take turns beside it.
with ThreadPoolExecutor(2) as pool:
    reports = {part: pool.submit(report, part) for part in arguments.only or PARTS}
if failures := [f"{part} failed: {done.exception()}" for part, done in reports.items() if done.exception()]:
    sys.exit("\n".join(failures))
