"""Usage: python -m tests.soak.forks MODELS SECONDS.

Forks while other threads run, submit, allocate large blocks, reload, open and close. Each child must open a
session of its own and get right results from it, and the parent's threads must go on getting theirs.
"""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ferrule
import numpy as np

from tests.soak.support import in_child, rounds, run_soak

# Large enough for its blocks to come from the arena.
ROWS = 8192


def soak(models: Path, _scratch: Path, seconds: float) -> Counter[str]:
    model, x, is_over = models / "scale_2.onnx", np.ones((ROWS, 4), np.float32), threading.Event()
    counts, chance = Counter(forks=0, parent_calls=0), random.Random(1)

    def use(session: ferrule.Session) -> None:
        futures = [session.submit({"x": x}, timeout=600) for _ in range(4)]
        outputs = [session.run({"x": x}), *(future.result() for future in futures)]
        assert all((each["y"] == 2).all() for each in outputs)

    def open_and_use() -> int:
        with ferrule.Session(model, threads=2) as session:
            use(session)
        return 0

    def repeat(work: Callable[[], object]) -> int:
        calls = 0
        while not is_over.is_set():
            work()
            calls += 1
        return calls

    with ferrule.Session(model, threads=1) as shared, ThreadPoolExecutor(3) as pool:
        loads = (lambda: use(shared), lambda: shared.reload(model), open_and_use)
        threads = [pool.submit(repeat, load) for load in loads]
        try:
            for _ in rounds(seconds, at_least=3):
                time.sleep(chance.uniform(0, 0.005))
                in_child(open_and_use)
                counts["forks"] += 1
        finally:
            is_over.set()
        counts["parent_calls"] = sum(thread.result() for thread in threads)
    return counts


if __name__ == "__main__":
    run_soak(soak)
