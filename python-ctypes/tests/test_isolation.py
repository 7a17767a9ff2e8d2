"""Sessions in a worker process. Most other files also run their tests in one."""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import ferrule
import numpy as np
import psutil
import pytest
from ferrule import Session, WorkerError

from tests import target

from .support import (
    AT_ONCE,
    FOREVER,
    MB,
    build,
    children,
    command,
    floats,
    in_threads,
    model,
    same,
    script,
    until,
)

FAULT, FINE = {"a": [-(2**31)], "b": [-1]}, {"a": [6], "b": [3]}


def with_worker(source, **options):
    """An isolated session, and a function that gives the ids of the workers started since."""
    others = children()
    return Session(source, isolated=True, **options), lambda: children() - others


def is_running(process):
    try:
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@target.needs_division_fault
def test_a_fault_in_the_engine_names_the_signal_and_the_next_call_works():
    session, workers = with_worker(model("div"))
    for _ in range(2):
        with pytest.raises(WorkerError, match=target.DIVISION_FAULT):
            session.run(FAULT)
        assert session.run(FINE)["y"] == 2
    assert session.stats()["errors.worker_died"] == 2 and len(workers()) == 1
    session.close()
    until(lambda: not workers())


def test_a_killed_worker_fails_all_of_its_calls():
    session, workers = with_worker(model("endless"), concurrency=3, threads=1)
    futures = [session.submit(FOREVER) for _ in range(3)]
    until(lambda: session.stats()["queue_depth"] == 0)
    time.sleep(0.2)
    (worker,) = workers()
    psutil.Process(worker).kill()
    try:
        for future in futures:
            with pytest.raises(WorkerError, match="exited with" if target.SYSTEM == "windows" else "SIGKILL"):
                future.result(20)
    finally:
        for future in futures:
            future.cancel()
    assert session.run(AT_ONCE)["y"] == 1


def test_a_new_worker_serves_the_same_model_and_state_whatever_became_of_the_file(tmp_path):
    path = Path(shutil.copy(model("accumulator"), tmp_path))
    session, workers = with_worker(path)
    stream, inputs = session.stream({"next_state": "state"}), {"x": np.ones((1, 4), np.float32)}
    stream.step(inputs)
    path.write_bytes(b"")
    (worker,) = workers()
    psutil.Process(worker).kill()
    until(lambda: not is_running(worker))
    # It died between calls, so no call fails.
    assert stream.step(inputs)["y"][0, 0] == 2


@target.needs_division_fault
def test_restarts_back_off_and_a_deadline_covers_the_wait():
    session = Session(model("div"), isolated=True)
    with pytest.raises(ferrule.DeadlineError):
        for _ in range(30):
            with pytest.raises(WorkerError):
                session.run(FAULT, timeout=0.4)
    assert session.run(FINE, timeout=60)["y"] == 2


def test_a_deadline_kills_a_stuck_worker():
    session, workers = with_worker(model("endless"))
    (worker,) = workers()
    psutil.Process(worker).suspend()
    with pytest.raises(ferrule.DeadlineError):
        session.run(AT_ONCE, timeout=0.05)
    until(lambda: not is_running(worker))
    assert session.run(AT_ONCE)["y"] == 1


def test_closing_does_not_wait_for_a_stuck_worker():
    session, workers = with_worker(model("endless"))
    (worker,) = workers()
    psutil.Process(worker).suspend()
    session.close()
    until(lambda: not workers())


@target.needs_memory_cap
def test_the_workers_memory_can_be_capped():
    source = build(
        "(int64[1] size) => (float y) { all = Expand(one, size) y = ReduceMax<keepdims = 0>(all) }",
        one=np.ones(1, np.float32),
    )
    session = Session(source, isolated=True, threads=1, worker_memory=300 * MB)
    with pytest.raises((ferrule.OutOfMemoryError, WorkerError)):
        session.run({"size": [200 * MB]})
    assert session.run({"size": [MB]})["y"] == 1
    with pytest.raises(ferrule.Error, match="worker_memory"):
        Session(source, isolated=True, worker_memory=MB)


@target.needs_linux
def test_large_tensors_travel_and_leave_no_file_or_descriptor():
    def traces():
        return set(os.listdir("/proc/self/fd")), [
            name for name in os.listdir("/dev/shm") if "ferrule" in name
        ]

    Session(model("relu"), isolated=True).close()
    before = traces()
    with Session(model("relu"), isolated=True) as session:
        kept = [(x, session.run({"x": x})["y"]) for x in (floats(rows, 16) for rows in (1 << 18, 3, 1 << 16))]
    for x, y in kept:
        same(y, np.maximum(x, 0))
    until(lambda: traces()[0] <= before[0] and traces()[1] == before[1])


def test_the_worker_outlives_the_thread_that_opened_it():
    ((session, workers),) = in_threads(1, lambda _: with_worker(model("div")))
    first = workers()
    time.sleep(0.1)
    assert session.run(FINE)["y"] == 2 and workers() == first


def test_no_orphan_remains_after_kill_9_of_the_host():
    code = """
        idle, busy = (ferrule.Session(model("endless"), isolated=True) for _ in range(2))
        busy.submit(FOREVER)
        # A forked child inherits the host's ends of the connections, and must not keep the workers alive.
        if os.name == "nt" or os.fork():
            print(flush=True)
        sys.stdin.read()
    """
    with subprocess.Popen(command(code), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        host.stdout.readline()
        family = psutil.Process(host.pid).children()
        workers = [child.pid for child in family if "ferrule-worker" in str(child.cmdline())]
        host.kill()
        assert len(workers) == 2
        until(lambda: not any(map(is_running, workers)))


@target.needs_linux
@target.needs_division_fault
def test_the_hosts_signals_are_left_alone():
    script("""
        import re
        def dispositions(): return re.findall(r"Sig(?:Blk|Ign|Cgt).*", open("/proc/self/status").read())
        os.setpgid(0, 0)
        threading.Thread(target=int).start()
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGINT, lambda *_: None)
        # With this the system reaps children itself, as in many daemons.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        before = dispositions()
        session = ferrule.Session(model("div"), isolated=True)
        raises(ferrule.WorkerError, lambda: session.run({"a": [-2**31], "b": [-1]}))
        assert session.run({"a": [6], "b": [3]})["y"] == 2
        # Ctrl-C at a terminal goes to the whole group, and is the host's to handle.
        session = ferrule.Session(model("endless"), isolated=True)
        future = session.submit(FOREVER, timeout=0.5)
        time.sleep(0.1)
        os.killpg(0, signal.SIGINT)
        assert isinstance(future.exception(), ferrule.DeadlineError), future.exception()
        assert dispositions() == before
    """)


@target.needs_linux
def test_a_worker_holds_none_of_the_hosts_descriptors():
    reader, writer = os.pipe()
    os.set_inheritable(writer, True)
    os.set_blocking(reader, False)
    with Session(model("div"), isolated=True), open(reader, "rb", buffering=0) as pipe:
        os.close(writer)
        assert pipe.read() == b""


def test_a_timeout_shorter_than_the_cutting_of_a_graph_does_not_fail_for_ever():
    # Loading folds these products of constants, which takes far longer than a run.
    size = 500 if target.EMULATOR and target.PROCESSOR == "aarch64" else 2500
    graph = """(float[1] x) => (float[1] y) {
        ones = ConstantOfShape<value = float[1] {1}>(shape)
        product = MatMul(ones, ones)
        top = ReduceMax<keepdims = 0>(product)
        inner = Mul(x, top)
        y = Neg(inner)
    }"""
    session = Session(build(graph, shape=np.array([size, size])), isolated=True, expose=["inner"], threads=1)

    def inner():
        with contextlib.suppress(ferrule.DeadlineError):
            return session.run({"x": [2]}, ["inner"], timeout=0.04)["inner"].tolist()

    assert until(inner, 60) == [2 * size]
