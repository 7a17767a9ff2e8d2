"""The Python engine: what a worker adds to a small call, and how pure Python scales over workers."""

import socket
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import ferrule
import numpy as np

from tests.packages.support import spec
from tests.pytorch.support import TORCH, WITH_NUMPY, WITH_TORCH, python_package

from . import harness
from .harness import Row, seconds_per_call

X = np.ones((1, 16), np.float32)
SPECS = [spec("input", ["batch", 16])], [spec("output", ["batch", 16])]
CALLS = 50
RELU = "def run(input): return {'output': np.maximum(input, 0)}"
LOOP = "def run(input): return {'output': input * (sum(i * i % 7 for i in range(100_000)) % 100)}"


def function_of(code: str) -> Callable[[], object]:
    """A call of a model's code in this process."""
    exec(code, names := {"np": np})
    return partial(names["run"], input=X)


def added(model: str, session: ferrule.Session, seconds_alone: Callable[[], float]) -> Row:
    """The time of a run less that of the model alone. It includes the cost of Ferrule's Python binding."""
    ours, theirs = socket.socketpair()
    with theirs, subprocess.Popen(["cat"], stdin=theirs, stdout=theirs), ours:
        message = bytes(128)
        works = partial(session.run, {"input": X}), lambda: (ours.send(message), ours.recv(128))
        whole, round_trip = (partial(seconds_per_call, work, CALLS) for work in works)
        samples = harness.alternate([whole, seconds_alone, round_trip], max(5, round(400 * harness.SCALE)))
    extra, peer = harness.paired([np.subtract(samples[0], samples[1]).tolist(), samples[2]])
    note = f"the model alone takes {statistics.median(samples[1]) * 1e6:.2g} µs"
    work = f"What the Python engine adds to a small call, {model}"
    return Row(work, "a socket-pair round trip", extra * 1e6, peer * 1e6, "µs", 4.0, note=note)


def small_calls(folder: Path) -> Iterator[Row]:
    with ferrule.Session(python_package(folder / "relu", RELU, *SPECS), **WITH_NUMPY) as session:
        harness.check_equal(session.run({"input": X}), (alone := function_of(RELU))())
        yield added("NumPy", session, partial(seconds_per_call, alone, CALLS))

    command = [
        TORCH / "bin/python",
        Path(__file__).with_name("_torch_peer.py"),
        "relu",
        folder / "relu.pt",
        "1",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def seconds_alone() -> float:
            print(CALLS, file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        expected = np.array([peer.stdout.readline().split()], np.float32)
        with ferrule.Session(folder / "relu.pt", threads=1, **WITH_TORCH) as session:
            harness.check_equal(session.run({"input": X}), [expected])
            yield added("TorchScript", session, seconds_alone)


def scaling(folder: Path) -> Row:
    package, runs, expected = python_package(folder / "loop", LOOP, *SPECS), 40, function_of(LOOP)()

    def rate(session: ferrule.Session) -> float:
        def work() -> None:
            for future in [session.submit({"input": X}) for _ in range(runs)]:
                future.result()

        return runs / seconds_per_call(work, 1)

    with (
        ferrule.Session(package, concurrency=2, **WITH_NUMPY) as two,
        ferrule.Session(package, **WITH_NUMPY) as one,
    ):
        harness.check_equal([two.run({"input": X}), one.run({"input": X})], [expected] * 2)
        samples = harness.alternate(
            [partial(rate, two), partial(rate, one)], max(3, round(21 * harness.SCALE))
        )
    ours, peer = map(statistics.median, samples)
    return Row("A pure Python model with two workers", "one worker", ours, peer, "runs/s", 1.7, "higher")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from small_calls(Path(folder))
        yield scaling(Path(folder))
