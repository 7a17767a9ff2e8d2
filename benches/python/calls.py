"""What a call costs, on models so small that the call is most of the work. One engine thread each."""

import itertools
import signal
from collections.abc import Iterator
from functools import partial

import ferrule
import numpy as np

from tests.models.churn import customers

from . import harness
from ._common import PEER, floats, model, peer_session
from .harness import Row

# With the same engine on both sides, a row measures only the call.
open_session = partial(ferrule.Session, threads=1, engine="onnxruntime")


def small(name: str, label: str) -> Iterator[Row]:
    path, inputs = model("tensors", name), {"x": floats(1, 16)}
    ours, peer = open_session(path), peer_session(path, 1)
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

    dense = partial(open_session(path, dense_maps=True).run, inputs)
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
        ("ZipMap, 1 row", model("classifiers", "logistic"), {"x": floats(1, 30)}, {}),
    ):
        ours = partial(open_session(path).run, inputs, **keywords)
        peer = partial(peer_session(path, 1).run, None, inputs)
        yield harness.compare(f"Python run, {label}", PEER, ours, peer, target=1.1, seconds=1)


def timeout_in_a_server() -> Row:
    """Servers handle SIGINT themselves, and give each run the time that its request has left."""
    path, inputs = model("tensors", "relu"), {"x": floats(1, 16)}
    session, timeouts = open_session(path), itertools.cycle([0.9, 1.0])
    previous = signal.signal(signal.SIGINT, lambda *given: signal.default_int_handler(*given))
    peer = peer_session(path, 1)
    try:
        return harness.compare(
            "Python run, Relu 1×16 with a timeout, and the host's own SIGINT handler",
            PEER,
            lambda: session.run(inputs, timeout=next(timeouts)),
            lambda: peer.run(None, inputs),
            target=1.1,
            seconds=1,
        )
    finally:
        signal.signal(signal.SIGINT, previous)


def pipeline(rows: int, target: float) -> Row:
    """The default engine, on rows that differ from call to call."""
    path, requests = model("churn", "churn"), [customers(rows, seed) for seed in range(64)]
    session, peer = ferrule.Session(path, threads=1), peer_session(path, 1)
    for inputs in requests:
        harness.check_equal(session.run(inputs), peer.run(None, inputs))
    ours = partial(next, map(session.run, itertools.cycle(requests)))
    theirs = partial(next, map(partial(peer.run, None), itertools.cycle(requests)))
    work = f"Python run, scikit-learn pipeline with a string column, {rows:,} row{'s' * (rows > 1)}"
    return harness.compare(work, f"{PEER}, without ZipMap", ours, theirs, target=target)


def many_inputs() -> Row:
    def run(count: int) -> partial[ferrule.Outputs]:
        session = open_session(model("tensors", f"inputs_{count}"))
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
    yield timeout_in_a_server()
    yield pipeline(1, 1.0)
    yield pipeline(2000, 0.5)
    yield many_inputs()
