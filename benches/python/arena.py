"""Workloads that are hard on an allocator: sizes that grow, sizes that alternate, and many blocks at once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import ferrule

from tests.models import allocating

from ._best_peer import Feeds, compare, compare_streams, peers
from ._common import floats
from .harness import Row


def growing() -> Row:
    source, state = allocating.growing_cache(48, 1024)
    steps = [{"row": row} for row in floats(200, 1, 1, 1024)]
    note = "48 tensors that grow by 4 KB a step, for 200 steps"
    return compare_streams("Python stream, a growing cache", source, state, steps, rounds=2, note=note)


def fan_out(work: str, outputs: int, sizes: Sequence[tuple[int, int]], rounds: int, note: str) -> Row:
    source = allocating.fan_out(outputs)
    session = ferrule.Session(source, threads=1)
    cycle = [{"a": floats(a), "b": floats(b)} for a, b in sizes]

    def runs(run: Callable[[Feeds], Sequence[Any]]) -> Iterator[Any]:
        for feeds in cycle:
            # Only a sample is kept, so that freeing the outputs is timed too.
            yield run(feeds)[-1][:16].copy()

    ours = partial(runs, lambda feeds: list(session.run(feeds).values()))
    theirs = {name: partial(runs, partial(peer.run, None)) for name, peer in peers(source).items()}
    return compare(work, ours, theirs, rounds=rounds, note=note)


def rows() -> Iterator[Row]:
    yield growing()
    sizes = [(20_000, 30_000), (1_000_000, 100), (70_000, 300_000), (200_000, 150_000)]
    yield fan_out(
        "Python run, alternating sizes", 32, sizes, 50, "32 outputs of up to 4 MB, in four sets of sizes"
    )
    yield fan_out("Python run, many blocks", 300, [(20_000, 100_000)], 100, "300 outputs of 80 and 400 KB")
