"""Taking a run out of the queue costs about the same however many others wait there."""

import contextlib
import os
import random
import signal
import time
from pathlib import Path

import ferrule
import pytest

WAITING, REMOVED = 20_000, 500
# A search through the queue makes the long queue cost over 20 times what the short one does.
MOST_GROWTH = 6


def children():
    return {
        int(pid) for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()
    }


@pytest.fixture(scope="module")
def sessions(models):
    """Two sessions whose workers are stopped, so that no run ends. The second has a long queue."""
    others, options = children(), {"isolated": True, "threads": 1, "concurrency": 1, "max_queue": 2 * WAITING}
    with (
        ferrule.Session(models / "endless.onnx", **options) as short,
        ferrule.Session(models / "endless.onnx", **options) as long,
    ):
        workers = children() - others
        try:
            for worker in workers:
                os.kill(worker, signal.SIGSTOP)
            queue(short, 1)
            queue(long, WAITING)
            yield short, long
        finally:
            for worker in workers:
                os.kill(worker, signal.SIGCONT)


def queue(session, count, timeout=None):
    return [session.submit({"trips": 0}, timeout=timeout) for _ in range(count)]


def timer_cpu_time():
    """The nanoseconds of CPU that the thread which fires deadlines has used."""
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            if (task / "comm").read_text() == "ferrule-timer\n":
                return int((task / "schedstat").read_text().split()[0])
    return 0


@pytest.mark.parametrize(
    "reorder", [list.reverse, random.Random(1).shuffle], ids=["newest_first", "shuffled"]
)
def test_a_cancel_does_not_search_the_queue(sessions, reorder):
    def cost(session):
        futures = queue(session, REMOVED)
        reorder(futures)
        depth, start = session.stats()["queue_depth"], time.thread_time()
        assert all(future.cancel() for future in futures)
        spent = time.thread_time() - start
        assert session.stats()["queue_depth"] <= depth - REMOVED
        return spent

    short, long = sessions
    assert cost(long) < MOST_GROWTH * cost(short)


def test_a_deadline_does_not_search_the_queue(sessions):
    def cost(session):
        start, deadline = timer_cpu_time(), time.monotonic() + 1
        # The deadlines fall together, or the cost of waking the timer would hide that of the removals.
        futures = [queue(session, 1, max(deadline - time.monotonic(), 1e-3))[0] for _ in range(REMOVED)]
        assert all(isinstance(future.exception(), ferrule.DeadlineError) for future in futures)
        return timer_cpu_time() - start

    short, long = sessions
    assert cost(long) < MOST_GROWTH * cost(short)
