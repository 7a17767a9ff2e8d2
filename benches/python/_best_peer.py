"""Compares sequences of runs, in CPU time on one thread, with the fastest way to do them in ONNX Runtime."""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ferrule
import numpy as np

from . import harness
from ._common import PEER, peer_session
from .harness import Row

Feeds = dict[str, np.ndarray]
Runs = Callable[[], Iterator[Any]]
"""Starts a sequence of runs, and yields the result of each."""


def peers(source: Path | bytes) -> dict[str, Any]:
    """A session for each setting that can be the fastest. Turning the arena off is far slower."""
    return {
        "memory patterns on": peer_session(source, 1),
        "memory patterns off": peer_session(source, 1, memory_pattern=False),
    }


def compare(
    work: str, ours: Runs, theirs: Mapping[str, Runs], *, rounds: int, note: str, untimed: int = 0
) -> Row:
    """The mean time of a run, with the sides taking turns run by run.

    The first `untimed` runs of a sequence do not count.
    A median would hide the few runs in which memory grows. For the same reason there is no warm-up.
    """
    sides = [ours, *theirs.values()]
    seconds: list[list[float]] = [[] for _ in sides]
    for _ in range(max(1, round(rounds * harness.SCALE))):
        turns = [(side(), taken) for side, taken in zip(sides, seconds, strict=True)]
        for done in itertools.count():
            results = []
            for runs, taken in turns:
                start = time.process_time()
                results.append(next(runs, None))
                if done >= untimed and results[-1] is not None:
                    taken.append(time.process_time() - start)
            if results[0] is None:
                break
            for other in results[1:]:
                harness.check_equal(results[0], other, 1e-4)
            turns.append(turns.pop(0))
    own, *others = (float(np.mean(taken)) * 1e3 for taken in seconds)
    best, setting = min(zip(others, theirs, strict=True))
    note = f"{note}; CPU time on one thread; the peer has {setting}"
    return Row(work, f"{PEER}, best settings", own, best, "ms", 1.0, note=note)


def compare_streams(
    work: str, source: Path | bytes, state: dict[str, str], steps: Sequence[Feeds], **settings: Any
) -> Row:
    """Compares a stream, whose state starts empty, with a loop that feeds outputs back.

    Both read the first output.
    """
    session = ferrule.Session(source, threads=1)
    result = session.outputs[0].name

    def ours() -> Iterator[Any]:
        with session.stream(state) as stream:
            for feeds in steps:
                yield stream.step(feeds, [result])[result]

    def theirs(peer: Any) -> Iterator[Any]:
        shapes = {
            spec.name: [size if isinstance(size, int) else 0 for size in spec.shape]
            for spec in peer.get_inputs()
        }
        past = {name: np.zeros(shapes[name], np.float32) for name in state.values()}
        for feeds in steps:
            # The arrays share the runtime's memory, so the state is not copied.
            first, *present = peer.run([result, *state], feeds | past)
            past = dict(zip(state.values(), present, strict=True))
            yield first

    return compare(
        work, ours, {name: partial(theirs, peer) for name, peer in peers(source).items()}, **settings
    )
