"""A real model, the sentence encoder MiniLM, on 64 tokens: speed, memory, tuning, loading and CPU time."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import ferrule

from tests import models
from tests.models import minilm

from . import harness
from ._common import PEER, peak_memory, peer_session, sentence
from .harness import Row

DEFAULTS = f"{PEER}, defaults"
# ONNX Runtime's threads spin for a while after a run, and would take a core from whatever runs next.
SPIN = 0.1


def plain(path: Path) -> Row:
    inputs = sentence()
    runs = (
        partial(ferrule.Session(path, threads=1).run, inputs),
        partial(peer_session(path, 1).run, None, inputs),
    )
    return harness.compare("Python run, MiniLM", PEER, *runs, target=1.02, seconds=5, note="one thread")


def tuned(path: Path, label: str, target: float) -> Row:
    inputs = sentence()
    best = ferrule.tune(path, inputs, seconds=12)
    runs = partial(ferrule.Session(path, **best).run, inputs), partial(peer_session(path).run, None, inputs)
    note = f"tuning chose {dict(best)}".replace("'", "")
    work = f"Python run, MiniLM {label} after tuning"
    return harness.compare(
        work, DEFAULTS, *runs, target=target, seconds=16, pause=SPIN, tolerance=1e-3, note=note
    )


def warm_cache(path: Path) -> Row:
    inputs = sentence()
    with tempfile.TemporaryDirectory() as folder:
        ferrule.Session(path, cache_dir=folder).close()
        cached = ferrule.Session(path, cache_dir=folder).run(inputs)
        harness.check_equal(cached, peer_session(path).run(None, inputs))

        def load(open_model: Callable[[], object]) -> float:
            start = time.perf_counter()
            session = open_model()
            elapsed = time.perf_counter() - start
            del session
            return elapsed * 1e3

        ways = partial(ferrule.Session, path, cache_dir=folder), partial(peer_session, path)
        samples = harness.alternate([partial(load, way) for way in ways], max(3, round(15 * harness.SCALE)))
    ours, peer = harness.paired(samples)
    return Row("Python open, MiniLM from a warm cache", f"{PEER}, an ordinary load", ours, peer, "ms", 0.35)


def paced(run: Callable[[], object]) -> tuple[float, float]:
    """The cores kept busy, and the median milliseconds a run, over a second at 20 requests a second."""
    time.sleep(SPIN)
    latencies = []
    start, used = time.perf_counter(), time.process_time()
    for request in range(1, 21):
        latencies.append(harness.seconds_per_call(run, 1) * 1e3)
        time.sleep(max(0, start + request / 20 - time.perf_counter()))
    return (time.process_time() - used) / (time.perf_counter() - start), statistics.median(latencies)


def light_load(path: Path, tokens: int) -> Iterator[Row]:
    inputs, work = sentence(tokens), f"MiniLM at 20 requests a second, {tokens} tokens"
    runs = partial(ferrule.Session(path).run, inputs), partial(peer_session(path).run, None, inputs)
    harness.check_equal(runs[0](), runs[1]())
    samples = harness.alternate([partial(paced, run) for run in runs], max(1, round(5 * harness.SCALE)))
    cores, latency = (harness.paired([[each[at] for each in side] for side in samples]) for at in (0, 1))
    yield Row(f"Python, CPU time for {work}", DEFAULTS, *cores, "cores", 0.3)
    yield Row(f"Python, latency of {work}", DEFAULTS, *latency, "ms", 1.1)


def rows() -> Iterator[Row]:
    files = minilm.link(models.default_folder())
    yield plain(files.model)
    yield peak_memory("Python run, MiniLM", files.model, "sentence")
    yield warm_cache(files.model)
    for tokens in (12, 64):
        yield from light_load(files.model, tokens)
    yield tuned(files.model, "fp32", 0.85)
    yield tuned(files.quantized, "int8", 1.0)
