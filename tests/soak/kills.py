"""Usage: python -m tests.soak.kills MODELS KILLS.

Kills an isolated session's worker, first with faults in the engine and then with SIGKILL during runs. The
call must fail naming the signal, the next must work, and no process or descriptor may be left.
"""

import os
import signal
import sys
import time
from pathlib import Path

import ferrule
import numpy as np

from tests.soak.processes import children, descriptors, only_child, user_ticks


def divide_fatally(models: Path, kills: int) -> None:
    with ferrule.Session(models / "div.onnx", isolated=True, threads=1) as session:
        for turn in range(kills):
            death = session.submit({"a": np.int32([-(2**31)]), "b": np.int32([-1])}).exception()
            assert isinstance(death, ferrule.WorkerError) and "SIGFPE" in str(death), death
            assert session.run({"a": np.int32([3 * turn]), "b": np.int32([3])})["y"] == [turn]


def kill_during_runs(models: Path, kills: int) -> None:
    with ferrule.Session(models / "endless.onnx", isolated=True, threads=1) as session:
        for _ in range(kills):
            worker = only_child()
            idle = user_ticks(worker)
            running = session.submit({"trips": 2**62}, timeout=60)
            # A run that has not reached the worker when it dies would rightly go to the next one.
            while user_ticks(worker) < idle + 2:
                time.sleep(0.002)
            os.kill(worker, signal.SIGKILL)
            death = running.exception()
            assert isinstance(death, ferrule.WorkerError) and "SIGKILL" in str(death), death
            assert session.run({"trips": 0})["y"] == 1


def main(models: Path, kills: int) -> None:
    before = descriptors()
    divide_fatally(models, kills // 2)
    kill_during_runs(models, kills - kills // 2)
    limit = time.monotonic() + 10
    while children() or descriptors() > before or ferrule.counters().live_handles:
        assert time.monotonic() < limit, (children(), descriptors() - before, ferrule.counters())
        time.sleep(0.01)
    print(f"kills={kills} live_handles={ferrule.counters().live_handles}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
