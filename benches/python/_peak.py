"""Runs a model a few times, then prints the peak resident memory of this process in MB."""

import functools
import re
import sys
from pathlib import Path

from . import _common

side, path, maker = sys.argv[1:]
inputs = getattr(_common, maker)()
if side == "ferrule":
    import ferrule

    run = ferrule.Session(path).run
else:
    run = functools.partial(_common.peer_session(Path(path)).run, None)
for _ in range(5):
    run(inputs)
print(int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6)
