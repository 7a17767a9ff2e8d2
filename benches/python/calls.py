"""What a call costs, on models so small that the call is most of the work. One engine thread each."""

from collections.abc import Iterator
from functools import partial

import ferrule
import numpy as np

from . import harness
from ._common import PEER, floats, model, peer_session
from .harness import Row


def small(name: str, label: str) -> Iterator[Row]:
    path, inputs = model("tensors", name), {"x": floats(1, 16)}
    ours, peer = ferrule.Session(path, threads=1), peer_session(path, 1)
    runs = partial(ours.run, inputs), partial(peer.run, None, inputs)
    yield harness.compare(f"Python run, {label}", PEER, *runs, target=0.8)

    own_y, peer_y = np.zeros((1, 16), np.float32), np.ones((1, 16), np.float32)
    binding = peer.io_binding()
    binding.bind_cpu_input("x", inputs["x"])
    binding.bind_output("y", "cpu", 0, np.float32, peer_y.shape, peer_y.ctypes.data)
    yield harness.compare(
        f"Python bound call, {label}",
        f"{PEER}, I/O binding",
        ours.bind(inputs, {"y": own_y}),
        partial(peer.run_with_iobinding, binding),
        target=0.7,
        check=lambda *_: harness.check_equal(own_y, peer_y),
    )


def classifier() -> Iterator[Row]:
    path, inputs = model("classifiers", "logistic"), {"x": floats(1024, 30)}
    peer = partial(peer_session(path, 1).run, None, inputs)

    def same_scores(ours: ferrule.Outputs, theirs: list) -> None:
        harness.check_equal(ours, [theirs[0], np.array([[row[0], row[1]] for row in theirs[1]])])

    dense = partial(ferrule.Session(path, threads=1, dense_maps=True).run, inputs)
    work = "Python logistic regression, 1024 rows, dense_maps"
    yield harness.compare(work, f"{PEER}, ZipMap", dense, peer, target=0.15, check=same_scores)


def other_values() -> Iterator[Row]:
    """Calls that need more of Python than the usual one does."""
    words = {"text": np.array(["a short text"] * 100, object)}
    for label, path, inputs, keywords in (
        ("Relu 1×16 with a timeout of 1 s", model("tensors", "relu"), {"x": floats(1, 16)}, {"timeout": 1}),
        ("128 KiB through Relu", model("tensors", "relu"), {"x": floats(2048, 16)}, {}),
        ("100 strings", model("values", "strings"), words, {}),
        ("ZipMap, 1024 rows", model("classifiers", "logistic"), {"x": floats(1024, 30)}, {}),
    ):
        ours = partial(ferrule.Session(path, threads=1).run, inputs, **keywords)
        peer = partial(peer_session(path, 1).run, None, inputs)
        yield harness.compare(f"Python run, {label}", PEER, ours, peer, target=None, seconds=1)


def many_inputs() -> Row:
    def run(count: int) -> partial[ferrule.Outputs]:
        session = ferrule.Session(model("tensors", f"inputs_{count}"), threads=1)
        inputs = {f"x{index}": np.ones(1, np.float32) for index in range(count)}
        harness.check_equal(session.run(inputs)["y"], np.array([count], np.float32))
        return partial(session.run, inputs)

    many, few = harness.medians([run(1000), run(10)])
    work = "Python run, time for each of 1,000 inputs"
    return Row(work, "each of 10 inputs", many * 1e3, few * 1e5, "µs", note="1 or less is linear growth")


def rows() -> Iterator[Row]:
    yield from small("relu", "Relu 1×16")
    yield from small("mlp", "small MLP")
    yield from classifier()
    yield from other_values()
    yield many_inputs()
