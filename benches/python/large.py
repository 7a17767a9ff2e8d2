"""A 64 MB tensor through Relu, where a copy would show."""

from collections.abc import Iterator
from functools import partial

import ferrule

from . import harness
from ._common import PEER, large_tensor, model, peak_memory, peer_session
from .harness import Row


def rows() -> Iterator[Row]:
    work, path, inputs = "Python run, 64 MB through Relu", model("tensors", "relu"), large_tensor()
    ours, peer = ferrule.Session(path, threads=1), peer_session(path, 1)
    runs = partial(ours.run, inputs), partial(peer.run, None, inputs)
    yield harness.compare(work, PEER, *runs, target=1.02, seconds=3, note="one thread")
    yield peak_memory(work, path, "large_tensor")
