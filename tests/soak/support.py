"""What the soaks of operational faults share: a model with a known result, rounds, and a watchdog."""

import faulthandler
import gc
import itertools
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import ferrule
import numpy as np
import onnx

from tests.models._build import parse

# No round takes nearly this long, even on a loaded machine, unless something hangs.
WATCHDOG_SECONDS = 90
WIDTH, LAYERS = 256, 8


def save_model(path: Path, version: int, **how: object) -> Path:
    """A model with 2 MiB of weights that all equal `version`. `how` goes to `onnx.save`."""
    products = " ".join(f"p{layer} = MatMul(x, w{layer})" for layer in range(LAYERS))
    total = ", ".join(f"p{layer}" for layer in range(LAYERS))
    graph = f"(float[n,{WIDTH}] x) => (float[n,{WIDTH}] y) {{ {products} y = Sum({total}) }}"
    weights = {f"w{layer}": np.full((WIDTH, WIDTH), version, np.float32) for layer in range(LAYERS)}
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(parse(graph, **weights), path, **how)
    return path


def ones(rows: int = 1) -> dict[str, np.ndarray]:
    return {"x": np.ones((rows, WIDTH), np.float32)}


def version_of(outputs: ferrule.Outputs) -> float:
    """The version that turned `ones` into these outputs. A mixture of two gives no whole number, or fails."""
    (value,) = np.unique(outputs["y"])
    return float(value) / (WIDTH * LAYERS)


def rounds(seconds: float, at_least: int) -> Iterator[int]:
    """Counts rounds until the time is up. A round that hangs ends the process, with each thread's stack."""
    end = time.monotonic() + seconds
    for number in itertools.count():
        signal.alarm(WATCHDOG_SECONDS)
        if number >= at_least and time.monotonic() > end:
            return
        yield number


def wait_until(condition: Callable[[], object], failure: str) -> None:
    end = time.monotonic() + WATCHDOG_SECONDS / 2
    while not condition():
        assert time.monotonic() < end, failure
        time.sleep(0.005)


def in_child(work: Callable[[], int]) -> int:
    """Does `work` in a forked child, and gives the number that it returns, which must be 0 or 1."""
    if (child := os.fork()) == 0:
        status = 2
        try:
            signal.alarm(WATCHDOG_SECONDS // 2)
            status = work()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status != -signal.SIGALRM, "a child hung"
    assert status in (0, 1), f"a child ended with status {status}"
    return status


def run_soak(soak: Callable[[Path, Path, float], Counter[str]]) -> None:
    """Calls `soak(models, scratch_folder, seconds)` as the command line says, and prints its counts."""
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(WATCHDOG_SECONDS)
    with tempfile.TemporaryDirectory() as folder:
        counts = soak(Path(sys.argv[1]), Path(folder), float(sys.argv[2]))

    def is_all_released() -> bool:
        gc.collect()
        # Python can raise Ctrl-C on entry to a finalizer, which then never releases its handle.
        return ferrule.counters().live_handles <= counts["interrupts"]

    wait_until(is_all_released, "handles were leaked")
    counts["unreleased_handles"] = ferrule.counters().live_handles
    print(*(f"{name}={count}" for name, count in counts.items()), "live_handles=0")
