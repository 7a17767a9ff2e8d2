"""Usage: python -m tests.soak.stops MODELS SECONDS.

Stops an isolated session's worker, as a debugger or a frozen container does: for a moment under a burst of
callers, for good, and while it starts. Every call must end, the session must come back, and no worker or
descriptor may be left.
"""

import contextlib
import os
import signal
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ferrule
import numpy as np

from tests.soak.processes import children, descriptors, only_child, status
from tests.soak.support import rounds, run_soak, wait_until

CALLERS = 100
# A silent worker is given up only after 10 s, so a soak that is shorter than this leaves that case out.
SECONDS_FOR_A_STALLED_START = 12


def check(session: ferrule.Session, value: int = 1, timeout: float | None = None) -> None:
    outputs = session.run({"x": np.full((1, 4), value, np.float32)}, timeout=timeout)
    assert outputs["y"].tolist() == [[2 * value] * 4]


def answers_within(session: ferrule.Session, timeout: float) -> bool:
    try:
        check(session, timeout=timeout)
    except (ferrule.DeadlineError, ferrule.WorkerError):
        return False
    return True


@contextlib.contextmanager
def stopped(worker: int) -> Iterator[None]:
    os.kill(worker, signal.SIGSTOP)
    try:
        wait_until(lambda: status(worker)[:1] == ["T"], "the worker did not stop")
        yield
    finally:
        if worker in children():
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, signal.SIGCONT)


def pause_under_a_burst(session: ferrule.Session) -> None:
    before = descriptors()
    with ThreadPoolExecutor(CALLERS) as pool, stopped(only_child()):
        calls = [pool.submit(check, session, value) for value in range(CALLERS)]
        time.sleep(0.1)
    for call in calls:
        call.result()
    wait_until(lambda: descriptors() < before + CALLERS, "the session keeps descriptors for every caller")


def stop_for_good(session: ferrule.Session) -> None:
    with stopped(worker := only_child()):
        assert not answers_within(session, 0.02)
        check(session)
        wait_until(lambda: worker not in children(), "a stopped worker was not killed")


@contextlib.contextmanager
def stalled_replacement(session: ferrule.Session) -> Iterator[int]:
    os.kill(old := only_child(), signal.SIGKILL)

    def start_another() -> bool:
        answers_within(session, 0.001)
        return bool(set(children()) - {old})

    wait_until(start_another, "the worker was not replaced")
    (new,) = set(children()) - {old}
    with stopped(new):
        yield new


def close_during_a_stalled_start(session: ferrule.Session) -> None:
    with stalled_replacement(session):
        session.close()
        wait_until(lambda: not children(), "a stalled worker outlived its session")


def recover_from_a_stalled_start(session: ferrule.Session) -> None:
    with stalled_replacement(session) as worker:
        wait_until(lambda: answers_within(session, 1), "a stalled worker was not replaced")
        wait_until(lambda: worker not in children(), "a stalled worker was not killed")


def soak(models: Path, _scratch: Path, seconds: float) -> Counter[str]:
    # The first run with a long timeout starts Python's Ctrl-C watcher, whose descriptors stay open.
    with ferrule.Session(models / "scale_2.onnx", threads=1) as session:
        check(session, timeout=600)
    counts, before, end = Counter(stops=0), descriptors(), time.monotonic() + seconds

    def survive(fault) -> None:
        with ferrule.Session(models / "scale_2.onnx", isolated=True, threads=1) as session:
            check(session)
            fault(session)
        wait_until(lambda: not children() and descriptors() <= before, "a worker or a descriptor was left")
        counts.update(["stops", fault.__name__])

    if seconds >= SECONDS_FOR_A_STALLED_START:
        survive(recover_from_a_stalled_start)
    faults = [pause_under_a_burst, stop_for_good, close_during_a_stalled_start]
    for turn in rounds(end - time.monotonic(), at_least=len(faults)):
        survive(faults[turn % len(faults)])
    return counts


if __name__ == "__main__":
    run_soak(soak)
