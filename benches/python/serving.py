"""Batching and deadlines."""

import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import ferrule
import numpy as np

from . import harness
from ._common import PEER, floats, model, peer_session
from .harness import Row

CALLERS = 32


def crowd(
    run: Callable[[Any], Any], expected: np.ndarray, seconds: float = 0.6
) -> tuple[float, float, float]:
    """Rows a second, and the p50 and p99 of latency in milliseconds, with each caller sending its own row."""
    requests, gate = floats(CALLERS, 1, 256), threading.Barrier(CALLERS)

    def caller(index: int) -> tuple[list[float], Any]:
        inputs = {"x": requests[index]}
        gate.wait()
        times = [time.perf_counter()]
        while times[-1] < times[0] + seconds:
            result = run(inputs)
            times.append(time.perf_counter())
        return times, result

    time.sleep(0.1)
    with ThreadPoolExecutor(CALLERS) as pool:
        times, results = zip(*pool.map(caller, range(CALLERS)), strict=True)
    for result, row in zip(results, expected, strict=True):
        harness.check_equal(result, [row[None]], 1e-4)
    latencies = np.concatenate([np.diff(each) for each in times])
    elapsed = max(each[-1] for each in times) - min(each[0] for each in times)
    p50, p99 = np.percentile(latencies, [50, 99]) * 1e3
    return len(latencies) / elapsed, p50, p99


def batching() -> Iterator[Row]:
    path = model("tensors", "mlp_wide")
    # Each side gets whichever is faster here of its default threads and one thread.
    batched = [ferrule.Session(path, max_batch=CALLERS, threads=threads) for threads in (0, 1)]
    peers = [peer_session(path, threads) for threads in (0, 1)]
    (expected,) = peers[1].run(None, {"x": floats(CALLERS, 256)})
    runs = [*(session.run for session in batched), *(partial(peer.run, None) for peer in peers)]
    samples = harness.alternate(
        [partial(crowd, run, expected) for run in runs], max(1, round(5 * harness.SCALE))
    )
    medians = [np.median(side, axis=0).tolist() for side in samples]
    ours, peer, work = max(medians[:2]), max(medians[2:]), f"Python batching, {CALLERS} threads"
    stats = batched[medians.index(ours)].stats()
    note = f"threads = {stats['threads']:.0f}, batches of {stats['batch_size.mean']:.0f} rows"
    yield Row(work, PEER, ours[0], peer[0], "rows/s", 3.0, "higher", note)
    yield Row(f"{work}, p50", PEER, ours[1], peer[1], "ms")
    yield Row(f"{work}, p99", PEER, ours[2], peer[2], "ms")

    inputs = {"x": floats(1, 256)}
    alone = partial(batched[1].run, inputs), partial(ferrule.Session(path, threads=1).run, inputs)
    yield harness.compare(
        "Python batching, a lone caller", "an unbatched session", *alone, target=1.05, seconds=3
    )


def deadline() -> Row:
    session, inputs = ferrule.Session(model("faults", "endless"), threads=1), {"trips": np.array(2**62)}

    def lateness(timeout: float) -> float:
        start = time.perf_counter()
        try:
            session.run(inputs, timeout=timeout)
        except ferrule.DeadlineError:
            return (time.perf_counter() - start - timeout) * 1e3
        raise AssertionError("the loop ended")

    # A long timeout runs on another thread, so that Ctrl-C works, and a short one on the caller's.
    late = [lateness(timeout) for timeout in (0.01, 0.06) * 20]
    work, note = "Python deadline on an endless Loop, lateness", f"the worst of 40 was {max(late):.2g} ms"
    return Row(work, "", statistics.median(late), None, "ms", 5.0, note=note)


def rows() -> Iterator[Row]:
    yield from batching()
    yield deadline()
