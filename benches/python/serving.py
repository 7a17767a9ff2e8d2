"""Batching and deadlines."""

import asyncio
import collections
import os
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
CPUS = len(os.sched_getaffinity(0))
ROUND = 0.25
"""The seconds for which one side runs in its turn."""

Requests = list[dict[str, np.ndarray]]
Outcome = tuple[list[list[float]], list[Any]]
"""For each caller, the times at which it began and at which each result came; and its last result."""


def in_threads(run: Callable[[Any], Any], requests: Requests) -> Outcome:
    gate = threading.Barrier(len(requests))

    def caller(inputs: dict[str, np.ndarray]) -> tuple[list[float], Any]:
        gate.wait()
        times = [time.perf_counter()]
        end = ends.setdefault(None, times[0] + ROUND)
        while len(times) == 1 or times[-1] < end:
            result = run(inputs)
            times.append(time.perf_counter())
        return times, result

    ends: dict[None, float] = {}
    with ThreadPoolExecutor(len(requests)) as pool:
        return tuple(zip(*pool.map(caller, requests), strict=True))


def in_tasks(session: ferrule.Session, requests: Requests) -> Outcome:
    async def caller(inputs: dict[str, np.ndarray]) -> tuple[list[float], Any]:
        times = [time.perf_counter()]
        while times[-1] < times[0] + ROUND:
            result = await session.submit(inputs)
            times.append(time.perf_counter())
        return times, result

    async def all_callers() -> Outcome:
        return tuple(zip(*await asyncio.gather(*map(caller, requests)), strict=True))

    return asyncio.run(all_callers())


def in_futures(session: ferrule.Session, requests: Requests) -> Outcome:
    """One thread keeps a future in flight for each request."""
    times, results = [[time.perf_counter()] for _ in requests], [None] * len(requests)
    futures = collections.deque(enumerate(map(session.submit, requests)))
    while futures:
        index, future = futures.popleft()
        results[index] = future.result()
        times[index].append(time.perf_counter())
        if times[index][-1] < times[0][0] + ROUND:
            futures.append((index, session.submit(requests[index])))
    return times, results


class Load:
    """Callers who each send their own rows to one model, again and again."""

    def __init__(self, name: str, rows: int, callers: int = CALLERS) -> None:
        self.path, self.rows = model("tensors", name), rows
        peer = peer_session(self.path, 1)
        self.requests = [{"x": x} for x in floats(callers, rows, peer.get_inputs()[0].shape[1])]
        self.expected = [peer.run(None, inputs) for inputs in self.requests]

    def measure(self, callers: Callable[[Any, Requests], Outcome], target: Any) -> tuple[float, float, float]:
        """Rows a second, and the p50 and p99 of latency in milliseconds."""
        times, results = callers(target, self.requests)
        harness.check_equal(results, self.expected, 1e-4)
        latencies = np.concatenate([np.diff(each) for each in times])
        elapsed = max(each[-1] for each in times) - min(each[0] for each in times)
        p50, p99 = np.percentile(latencies, [50, 99]) * 1e3
        return self.rows * len(latencies) / elapsed, p50, p99


def medians(measures: list[Callable[[], Any]]) -> list[list[float]]:
    samples = harness.alternate(measures, max(1, round(7 * harness.SCALE)))
    return [np.median(side, axis=0).tolist() for side in samples]


def wide() -> Iterator[Row]:
    load, ready = Load("mlp_wide", 1), Load("mlp_wide", -(-CALLERS // CPUS), CPUS)
    batched, plain = (ferrule.Session(load.path, max_batch=rows, threads=1) for rows in (CALLERS, 0))
    ceiling, peer, threads, tasks, futures = medians(
        [
            partial(ready.measure, in_threads, plain.run),
            partial(load.measure, in_threads, partial(peer_session(load.path, 1).run, None)),
            partial(load.measure, in_threads, batched.run),
            partial(load.measure, in_tasks, batched),
            partial(load.measure, in_futures, batched),
        ]
    )
    work, against = f"Python, max_batch, wide MLP, {CALLERS}", "the engine on ready-made batches"
    for callers, ours in (("threads", threads), ("asyncio tasks", tasks), ("futures of submit", futures)):
        yield Row(f"{work} {callers}", against, ours[0], ceiling[0], "rows/s", 0.5, "higher")
    yield Row(f"{work} threads", PEER, threads[0], peer[0], "rows/s", None, "higher")
    yield Row(f"{work} threads, p50", PEER, threads[1], peer[1], "ms")
    yield Row(f"{work} threads, p99", PEER, threads[2], peer[2], "ms")

    alone = (partial(session.run, load.requests[0]) for session in (batched, plain))
    yield harness.compare("Python batching, a lone caller", "an unbatched session", *alone, target=1.05)


def never_slower() -> Iterator[Row]:
    """Runs that are cheaper than a wake-up, and runs so large that joining them saves nothing."""
    for label, rows in (("small MLP", 1), ("small MLP, 256 rows a call", 256)):
        load = Load("mlp", rows)
        batched, plain = (ferrule.Session(load.path, max_batch=most) for most in (CALLERS * rows, 0))
        for callers, drive, targets in (
            ("threads", in_threads, (batched.run, plain.run)),
            ("asyncio tasks", in_tasks, (batched, plain)),
        ):
            ours, other = medians([partial(load.measure, drive, target) for target in targets])
            work = f"Python, max_batch, {label}, {CALLERS} {callers}"
            yield Row(work, "the same without", ours[0], other[0], "rows/s", 0.95, "higher")


def deadline() -> Row:
    session, inputs = ferrule.Session(model("faults", "endless"), threads=1), {"trips": np.array(2**62)}

    def lateness(timeout: float) -> float:
        start = time.perf_counter()
        try:
            session.run(inputs, timeout=timeout)
        except ferrule.DeadlineError:
            return (time.perf_counter() - start - timeout) * 1e3
        raise AssertionError("the loop ended")

    # A run with a long timeout is watched for Ctrl-C, and one with a short timeout is not.
    late = [lateness(timeout) for timeout in (0.01, 0.06) * 20]
    work, note = "Python deadline on an endless Loop, lateness", f"the worst of 40 was {max(late):.2g} ms"
    return Row(work, "", statistics.median(late), None, "ms", 5.0, note=note)


def rows() -> Iterator[Row]:
    yield from wide()
    yield from never_slower()
    yield deadline()
