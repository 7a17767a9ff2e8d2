"""Times Ferrule and a peer in alternating rounds, so that a change in the machine's speed meets both alike.

A benchmark is a module of this package with a function `rows()`:

    def rows():
        yield harness.compare("Python run, Relu", "ONNX Runtime Python", ours, peer, target=0.8)
"""

import dataclasses
import json
import operator
import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np

OUT = Path(os.environ.get("FERRULE_BENCH_OUT") or Path(__file__).parents[2] / "build" / "bench")
SCALE = float(os.environ.get("FERRULE_BENCH_SCALE") or 1)
"""Multiplies the time that each comparison takes: less for a quick check, more for a noisy machine."""

UNITS = {"s": 1.0, "ms": 1e3, "µs": 1e6, "ns": 1e9}


@dataclasses.dataclass(frozen=True)
class Row:
    """One line of the table. Without a peer, `target` bounds `ours` itself rather than the ratio."""

    work: str
    against: str
    ours: float
    peer: float | None
    unit: str
    target: float | None = None
    better: Literal["lower", "higher"] = "lower"
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return self.ours / self.peer if self.peer else None


def record(name: str, rows: Iterable[Row]) -> None:
    """Prints the rows as they come, and writes them to NAME.jsonl in place of an earlier run's."""
    OUT.mkdir(parents=True, exist_ok=True)
    with (OUT / f"{name}.jsonl").open("w", encoding="utf-8") as file:
        for row in rows:
            print(json.dumps(dataclasses.asdict(row) | {"ratio": row.ratio}), file=file, flush=True)
            versus = "" if row.ratio is None else f", {row.ratio:.3f} of {row.against} ({row.peer:.4g})"
            print(
                f"{row.work}: {row.ours:.4g} {row.unit}{versus}; target {row.target}. {row.note}", flush=True
            )


def check_equal(ours: Any, peer: Any, tolerance: float = 1e-5) -> None:
    """Raises unless two results agree. A dict of outputs may stand against the peer's list of them."""
    if isinstance(ours, Mapping):
        ours, peer = list(ours.values()), [peer[key] for key in ours] if isinstance(peer, Mapping) else peer
    if isinstance(ours, list | tuple):
        for own, other in zip(ours, peer, strict=True):
            check_equal(own, other, tolerance)
    elif ours is None or peer is None:
        raise AssertionError("a benchmark must return its result, so that it can be checked")
    elif np.asarray(ours).dtype.kind == "f":
        assert np.shape(ours) == np.shape(peer), f"shapes {np.shape(ours)} and {np.shape(peer)}"
        np.testing.assert_allclose(ours, peer, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(ours, peer)


def alternate(measures: Sequence[Callable[[], Any]], rounds: int) -> list[list[Any]]:
    """Takes each measure `rounds` times, in an order that reverses every round."""
    samples: list[list[Any]] = [[] for _ in measures]
    turns = list(zip(measures, samples, strict=True))
    for _ in range(rounds):
        for measure, taken in turns:
            taken.append(measure())
        turns.reverse()
    return samples


def paired(samples: Sequence[Sequence[float]]) -> list[float]:
    """The last side's median, and for each other side that times its median ratio in the same round."""
    last = statistics.median(samples[-1])
    return [last * statistics.median(map(operator.truediv, side, samples[-1])) for side in samples]


def seconds_per_call(work: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in repeat(None, calls):
        work()
    return (time.perf_counter() - start) / calls


def medians(works: Sequence[Callable[[], object]], seconds: float = 2.0, pause: float = 0.0) -> list[float]:
    """The median seconds that a call of each takes, over alternating rounds that last about `seconds` in all.

    `pause` is slept before each turn, for the threads of a peer that go on spinning after its last call.
    """
    # Short turns, so that most of them escape the scheduler.
    turn = max(0.001, 2 * pause)

    def timer(work: Callable[[], object]) -> tuple[Callable[[], float], float]:
        work()
        calls = 1
        while (elapsed := min(seconds_per_call(work, calls) for _ in range(2)) * calls) < turn / 2:
            calls *= 2

        def measure() -> float:
            if pause:
                time.sleep(pause)
                work()
            return seconds_per_call(work, calls)

        return measure, elapsed + pause

    measures, lengths = zip(*map(timer, works), strict=True)
    rounds = max(5, round(seconds * SCALE / sum(lengths)))
    return paired(alternate(measures, rounds))


def compare(
    work: str,
    against: str,
    ours: Callable[[], Any],
    peer: Callable[[], Any],
    *,
    target: float | None,
    note: str = "",
    seconds: float = 2.0,
    pause: float = 0.0,
    tolerance: float = 1e-5,
    check: Callable[[Any, Any], None] | None = None,
) -> Row:
    """Checks that both give the same result, with `check` or else within `tolerance`, and times them."""
    if check:
        check(ours(), peer())
    else:
        check_equal(ours(), peer(), tolerance)
    own, other = medians([ours, peer], seconds, pause)
    unit = next((unit for unit, factor in UNITS.items() if max(own, other) * factor >= 1), "ns")
    return Row(work, against, own * UNITS[unit], other * UNITS[unit], unit, target, "lower", note)
