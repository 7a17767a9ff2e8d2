"""Usage: python -m tests.soak.limits MODELS SECONDS, with thread_limit.c built and in LD_PRELOAD.

Opens and runs a model in a child that is short of threads, descriptors or disk. The child gets right results
or an error, and never hangs or dies. Once the limit is lifted, everything must work.
"""

import os
import random
import resource
import shutil
import signal
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import ferrule

from tests.soak.processes import descriptors
from tests.soak.support import in_child, ones, rounds, run_soak, save_model, version_of


@contextmanager
def soft_limit(kind: int, value: int) -> Iterator[None]:
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (value, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


@contextmanager
def few_threads(share: float) -> Iterator[None]:
    with tempfile.NamedTemporaryFile() as file:
        os.environ.update(SOAK_THREAD_LIMIT_FILE=file.name, SOAK_THREAD_LIMIT=str(int(10 * share)))
        yield


def few_descriptors(share: float):
    return soft_limit(resource.RLIMIT_NOFILE, descriptors() + int(16 * share))


def full_disk(share: float):
    """Python ignores SIGXFSZ, so a write past the limit fails as on a full disk."""
    return soft_limit(resource.RLIMIT_FSIZE, int(share * (3 << 20)))


def small_files(share: float):
    """Like `ulimit -f` for a C program, which a write past the limit kills."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    return full_disk(share)


def use(session: ferrule.Session) -> None:
    assert version_of(session.run(ones(64), timeout=600)) == 1
    assert version_of(session.submit(ones()).result()) == 1


def is_refused(model: Path, limit, share: float, options: dict[str, object]) -> bool:
    session, was_refused = None, False
    try:
        with limit(share):
            session = ferrule.Session(model, **options)
            use(session)
    except ferrule.Error as error:
        assert not isinstance(error, ferrule.InternalError), error
        assert limit is not full_disk, f"the cache is optional, but: {error}"
        was_refused = True
    except RuntimeError as error:
        # Python's own error, for the thread that delivers the results of futures.
        assert limit is few_threads and "thread" in str(error), error
        was_refused = True
    with session or ferrule.Session(model, **options) as recovered:
        use(recovered)
    return was_refused


def soak(_models: Path, scratch: Path, seconds: float) -> Counter[str]:
    model, cache = save_model(scratch / "model.onnx", 1), scratch / "cache"
    cases = [
        (full_disk, {"threads": 1, "cache_dir": cache}),
        (small_files, {"threads": 1, "isolated": True}),
        (few_threads, {"threads": 6}),
        (few_threads, {"threads": 6, "isolated": True}),
        (few_descriptors, {"threads": 1, "cache_dir": cache}),
        (few_descriptors, {"threads": 1, "isolated": True}),
    ]
    # This imports and loads all that the children need, so that they meet the limits only in Ferrule.
    with ferrule.Session(model, threads=1) as session:
        use(session)
    counts, chance = Counter(trials=0), random.Random(1)
    for turn in rounds(seconds, at_least=len(cases)):
        limit, options = cases[turn % len(cases)]
        shutil.rmtree(cache, ignore_errors=True)
        share = chance.random()
        try:
            counts[f"refused_for_{limit.__name__}"] += in_child(
                partial(is_refused, model, limit, share, options)
            )
        except AssertionError as error:
            error.add_note(f"under {limit.__name__}({share}), with {options}")
            raise
        counts["trials"] += 1
    return counts


if __name__ == "__main__":
    run_soak(soak)
