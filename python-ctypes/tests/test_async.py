"""Deadlines, futures and Ctrl-C."""

import asyncio
import concurrent.futures
import contextlib
import queue
import sys
import threading
import time

import ferrule
import numpy as np
import pytest
from ferrule import RunOptions, Session

from tests import target

from .support import AT_ONCE, FOREVER, floats, in_threads, model, same, script, until


@contextlib.contextmanager
def blocked(**options):
    """A session that runs one request at a time, and the endless future that keeps it busy."""
    with Session(model("endless"), threads=1, concurrency=1, **options) as session:
        first = session.submit(FOREVER)
        try:
            until(lambda: session.stats()["queue_depth"] == 0)
            yield session, first
        finally:
            first.cancel()


@pytest.mark.parametrize("timeout", [-1, 0, 0.01, 0.08])
def test_a_deadline_stops_a_run_and_marks_neither_session_nor_options(timeout, isolated):
    session, options = Session(model("endless"), isolated=isolated), RunOptions(tag="reused")
    start = time.perf_counter()
    with pytest.raises(ferrule.DeadlineError) as caught:
        session.run(FOREVER, timeout=timeout, options=options)
    assert time.perf_counter() - start >= timeout and isinstance(caught.value, TimeoutError)
    assert not options.terminate
    for limit in (None, 30, 1e300, float("inf")):
        assert session.run(AT_ONCE, options=options, timeout=limit)["y"] == 1
    assert session.stats()["errors.deadline"] == 1


@pytest.mark.parametrize("timeout", [float("nan"), "soon"])
def test_a_timeout_that_is_no_number_is_refused_with_advice_that_works(timeout):
    session, y = Session(model("endless")), {"y": np.zeros((), np.float32)}
    for use in (
        lambda limit: session.run(AT_ONCE, timeout=limit),
        lambda limit: in_threads(1, lambda _: session.run(AT_ONCE, timeout=limit)),
        lambda limit: session.submit(AT_ONCE, timeout=limit).result(),
        lambda limit: session.bind(AT_ONCE, y, timeout=limit)(),
        lambda limit: session.stream({}).step(AT_ONCE, timeout=limit),
        session.drain,
    ):
        with pytest.raises(ferrule.ArgumentError, match=r"give a number of seconds, or None for no limit$"):
            use(timeout)
        use(None), use(20)


def test_a_deadline_spares_other_runs_that_share_its_options():
    session, options = Session(model("endless"), threads=1), RunOptions()

    def work(index):
        if index == 0:
            return session.run({"trips": 100_000}, options=options)["y"]
        with pytest.raises(ferrule.DeadlineError):
            session.run(FOREVER, timeout=0.005 * index, options=options)

    assert in_threads(6, work)[0] == pytest.approx(0.739085)


def test_a_deadline_covers_time_in_the_queue():
    with blocked() as (session, first):
        assert isinstance(session.submit(AT_ONCE, timeout=0.02).exception(20), ferrule.DeadlineError)
        assert not first.done() and session.stats()["queue_depth"] == 0


def test_a_caller_may_drop_its_inputs_and_its_session_at_once(isolated):
    session, futures = Session(model("scale_2"), isolated=isolated), []
    x = np.zeros((5000, 4), np.float32)
    for index in range(50):
        x.fill(index)
        futures.append(session.submit({"x": x}))
    del session
    assert len(list(concurrent.futures.as_completed(futures, 60))) == 50
    for index, future in enumerate(futures):
        assert isinstance(future, concurrent.futures.Future) and future.result().generation == 1
        assert (future.result()["y"] == 2 * index).all()


def test_an_error_of_the_engine_arrives_through_the_future():
    future = Session(model("gather")).submit({"index": [99]})
    assert isinstance(future.exception(20), ferrule.EngineError) and not future.cancel()


def test_cancel_stops_a_running_or_queued_run(isolated):
    with blocked(isolated=isolated) as (session, running):
        queued, last = session.submit(FOREVER), session.submit(AT_ONCE)
        with pytest.raises(concurrent.futures.TimeoutError):
            running.result(0.01)
        assert queued.cancel() and running.cancel()
        assert last.result(20)["y"] == 1
        assert not concurrent.futures.wait([running, queued], 20).not_done
        with pytest.raises(ferrule.CancelledError) as caught:
            running.result()
        assert isinstance(caught.value, concurrent.futures.CancelledError) and running.cancelled()
        assert session.stats()["errors.cancelled"] == 2


def test_a_full_queue_is_overloaded_until_there_is_room():
    with blocked(max_queue=3) as (session, first):
        queued = [session.submit(AT_ONCE) for _ in range(3)]
        with pytest.raises(ferrule.OverloadedError, match="max_queue"):
            session.submit(AT_ONCE)
        stats = session.stats()
        assert (stats["queue_depth"], stats["errors.overloaded"]) == (3, 1)
        queued.pop().cancel()
        queued.append(session.submit(AT_ONCE))
        first.cancel()
        assert [future.result(20)["y"] for future in queued] == [1, 1, 1]


def test_a_cancel_takes_the_same_steps_however_many_futures_are_queued():
    def steps_of_a_cancel(count):
        with blocked(max_queue=count) as (session, _):
            futures, events = [session.submit(AT_ONCE) for _ in range(count)], []
            sys.settrace(trace := lambda *event: events.append(None) or trace)
            try:
                futures[-1].cancel()
            finally:
                sys.settrace(None)
            assert all(future.cancel() for future in reversed(futures))
            assert not concurrent.futures.wait(futures, 60).not_done
            return len(events)

    assert steps_of_a_cancel(2000) == steps_of_a_cancel(2) > 0


def test_the_standard_waits_take_these_futures_among_others():
    with blocked() as (session, first), concurrent.futures.ThreadPoolExecutor(1) as pool:
        good, late = session.submit(AT_ONCE), session.submit(AT_ONCE, timeout=0.05)
        found = concurrent.futures.wait([good, late], 20, concurrent.futures.FIRST_EXCEPTION)
        assert found == ({late}, {good})
        foreign = pool.submit(good.result, 20)
        ending = concurrent.futures.as_completed([good, late, foreign], 20)
        assert next(ending) is late and first.cancel()
        assert set(ending) == {good, foreign}
        # Each of these finishes at about the moment that the wait begins.
        for _ in range(300):
            futures = [session.submit(AT_ONCE) for _ in range(3)]
            assert len(list(concurrent.futures.as_completed(futures, 20))) == 3


def test_a_wait_on_a_future_ends_however_little_of_its_timeout_is_left():
    script("""
        import concurrent.futures, faulthandler, itertools, types
        from ferrule import _base_future
        faulthandler.dump_traceback_later(60, exit=True)
        # The clock's readings in each wait: at the start, just before the thread blocks, and when it wakes.
        readings = itertools.cycle([0, 1 - 1e-9, 2])
        _base_future.time = types.SimpleNamespace(monotonic=readings.__next__)
        future = ferrule.Session(model("endless"), threads=1).submit(FOREVER)
        # Many tries, so that in some the thread stalls past its deadline just before it blocks.
        end = time.monotonic() + 2
        while time.monotonic() < end:
            raises(concurrent.futures.TimeoutError, lambda: future.result(1))
        assert future.cancel()
    """)


def test_close_fails_what_is_queued():
    with blocked() as (session, first):
        queued = session.submit(AT_ONCE)
        session.close()
        assert isinstance(queued.exception(20), ferrule.ClosedError) and not first.done()


def test_drain_finishes_what_is_queued():
    with blocked() as (session, first):
        queued = [session.submit({"trips": 1000}) for _ in range(20)]
        with pytest.raises(ferrule.DeadlineError):
            session.drain(0.01)
        first.cancel()
        session.drain()
        assert all(future.done() and not future.exception() for future in queued)


def test_a_callback_runs_on_no_engine_thread_and_may_wait_for_another_future():
    results = queue.Queue()
    with blocked() as (session, first):

        def chain(_):
            results.put((threading.current_thread().name, session.submit(AT_ONCE).result()["y"]))

        session.submit(AT_ONCE).add_done_callback(chain)
        first.cancel()
        assert results.get(timeout=20) == ("ferrule-futures", 1)


def test_a_callback_may_drain():
    results = queue.Queue()
    with blocked() as (session, first):

        def chain(_):
            futures = [session.submit({"trips": 1000}), session.submit(FOREVER)]
            futures[1].cancel()
            session.drain()
            results.put(futures[0].done())

        session.submit(AT_ONCE).add_done_callback(chain)
        first.cancel()
        assert results.get(timeout=20)


def test_drain_waits_for_a_future_that_is_being_delivered():
    session, inputs = Session(model("zipmap"), threads=1), {"x": floats(20, 4)}
    for step in range(300):
        future = session.submit(inputs)
        time.sleep(step % 10 / 50_000)
        session.drain()
        assert future.done()


def test_submit_copies_a_dlpack_tensor():
    class Tensor:
        def __init__(self, array):
            self.__dlpack__ = array.__dlpack__

    trips = np.array(0)
    with blocked() as (session, first):
        future = session.submit({"trips": Tensor(trips)})
        trips[...] = 5
        first.cancel()
        assert future.result(20)["y"] == 1


def test_a_callback_that_exits_strands_no_other_future():
    script("""
        session = ferrule.Session(model("endless"))
        session.submit(FOREVER, timeout=0.1).add_done_callback(lambda _: sys.exit())
        time.sleep(0.3)
        assert session.submit({"trips": 0}).result(20)["y"] == 1
    """)


def test_futures_work_with_asyncio():
    async def main():
        session, x = Session(model("scale_2")), floats(2, 4)
        same((await session.submit({"x": x}))["y"], 2 * x)
        same((await asyncio.wrap_future(session.submit({"x": x})))["y"], 2 * x)
        many = await asyncio.gather(*(session.submit({"x": x * n}) for n in range(20)))
        same(many[-1]["y"], x * 19 * 2)
        endless = Session(model("endless"), concurrency=1)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(endless.submit(FOREVER), 0.02)
        assert (await endless.submit(AT_ONCE, timeout=20))["y"] == 1
        with pytest.raises(ferrule.DeadlineError):
            await endless.submit(FOREVER, timeout=0.01)
        # A terminated run is an error of the run, and not a cancellation of the task that awaits it.
        with pytest.raises(ferrule.CancelledError):
            await endless.submit(FOREVER, options=terminated_soon())

    def terminated_soon():
        options = RunOptions()
        asyncio.get_running_loop().call_later(0.02, setattr, options, "terminate", True)
        return options

    asyncio.run(main())


@pytest.mark.parametrize("options", ["", "isolated=True"])
def test_ctrl_c_interrupts_a_run_with_a_timeout_and_a_wait(options):
    script(f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session = ferrule.Session(model("endless"), {options})
        def interrupted(call):
            threading.Timer(0.2, ctrl_c).start()
            raises(KeyboardInterrupt, call)
        interrupted(lambda: session.run(FOREVER, timeout=1000))
        assert session.stats()["errors.cancelled"] == 1 and ferrule.counters().live_handles == 1
        interrupted(lambda: session.run(FOREVER, timeout=1000, options=ferrule.RunOptions()))
        interrupted(lambda: session.stream({{}}).step(FOREVER, timeout=1000))
        future = session.submit(FOREVER)
        interrupted(future.result)
        interrupted(session.drain)
        future.cancel()
        assert session.run({{"trips": 0}}, timeout=1000)["y"] == 1
    """)


@target.needs_unix
def test_a_run_with_a_timeout_leaves_the_hosts_signals_alone():
    script("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session, heard = ferrule.Session(model("endless")), []
        def outlasts(number):
            threading.Timer(0.1, os.kill, (os.getpid(), number)).start()
            raises(ferrule.DeadlineError, lambda: session.run(FOREVER, timeout=0.4))
            while number not in heard: time.sleep(0.01)
        signal.signal(signal.SIGUSR1, lambda number, _: heard.append(number))
        outlasts(signal.SIGUSR1)
        assert signal.set_wakeup_fd(-1) == -1

        source, target = os.pipe2(os.O_NONBLOCK)
        signal.set_wakeup_fd(target)
        threading.Timer(0.2, ctrl_c).start()
        raises(KeyboardInterrupt, lambda: session.run(FOREVER, timeout=1000))
        assert os.read(source, 9) == bytes([signal.SIGINT]) and signal.set_wakeup_fd(-1) == target

        signal.signal(signal.SIGINT, lambda number, _: heard.append(number))
        outlasts(signal.SIGINT)
    """)


def test_a_run_with_a_timeout_does_not_wait_behind_submitted_ones_or_feel_an_old_ctrl_c():
    script("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session = ferrule.Session(model("endless"), concurrency=1)
        future = session.submit(FOREVER)
        def run_for_ever():
            threading.Timer(0.01, ctrl_c).start()
            while True: assert session.run({"trips": 0}, timeout=1000)["y"] == 1
        for _ in range(30):
            raises(KeyboardInterrupt, run_for_ever)
        assert session.run({"trips": 0}, timeout=20)["y"] == 1 and not future.done()
        future.cancel()
    """)


@target.needs_linux
def test_a_plain_session_starts_no_thread_and_one_timer_serves_all_runs():
    script("""
        def threads(): return len(os.listdir("/proc/self/task"))
        ferrule.runtime_version()
        before = threads()
        sessions = [ferrule.Session(model("scale_2"), threads=1) for _ in range(5)]
        for session in sessions:
            session.run({"x": ROW}), session.bind({"x": ROW}, {"y": ROW.copy()})(), session.stats()
        assert threads() == before, threads()
        for session in sessions:
            try:
                session.run({"x": ROW}, timeout=0.05)
            except ferrule.DeadlineError:
                pass
        assert threads() == before + 1, threads()
    """)


def test_statistics_count_runs_errors_and_latency():
    session = Session(model("endless"))
    assert session.stats()["runs"] == 0
    for _ in range(20):
        session.run(AT_ONCE)
    session.submit(AT_ONCE).result()
    session.bind(AT_ONCE, {"y": np.zeros((), np.float32)})()
    start = time.monotonic()
    session.run({"trips": 30_000})
    slow = time.monotonic() - start
    with pytest.raises(ferrule.SpecError):
        session.run({"trips": floats(1)})
    stats = session.stats()
    assert (stats["runs"], stats["errors"], stats["errors.spec_mismatch"], stats["generation"]) == (
        24,
        1,
        1,
        1,
    )
    assert 0 < stats["latency.p50"] <= stats["latency.p90"] <= stats["latency.p99"] <= stats["latency.max"]
    assert stats["latency.p50"] < slow / 10 < stats["latency.max"]


def test_statistics_have_a_latency_histogram_and_count_reloads():
    session = Session(model("endless"), threads=1)
    times = []
    for trips in (300, 300, 3000, 30_000):
        start = time.perf_counter()
        session.submit({"trips": trips}).result()
        times.append(time.perf_counter() - start)
    session.reload(model("endless"))
    with pytest.raises(ferrule.ModelError):
        session.reload(b"junk")
    stats = session.stats()
    assert (stats["reloads"], stats["reload_errors"]) == (2, 1)
    prefix = "latency.le."
    buckets = sorted((float(key.removeprefix(prefix)), n) for key, n in stats.items() if prefix in key)
    assert (buckets[0][0], buckets[-1]) == (5e-6, (10, 4))
    for bound, count in buckets:
        # The caller's clock includes more than the session's, and the longest run takes over a millisecond.
        assert sum(1.02 * seconds <= bound for seconds in times) <= count <= (3 if bound <= 1e-3 else 4)
    assert stats["latency.count"] == stats["latency.recent.count"] == 4
    assert stats["latency.max"] <= stats["latency.sum"] <= sum(times)
    assert stats["latency.recent.p99"] == pytest.approx(stats["latency.max"], rel=0.02)
