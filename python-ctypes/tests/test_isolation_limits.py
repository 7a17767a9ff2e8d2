"""Isolated sessions in operation: every wait ends, every pool is bounded, and restarts need no files."""

import json
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ferrule
import psutil
import pytest
from ferrule import DeadlineError, RunOptions, WorkerError

from tests import target

from .support import AT_ONCE, FOREVER, MB, build, model, script, thread_count, until
from .test_isolation import FINE, is_running, with_worker

# For scripts, which have no other children.
WORKERS = """
        import glob, pathlib
        def workers():
            found = []
            # This is /proc, by a path that QEMU does not redirect.
            for path in glob.glob("/proc/self/root/proc/[0-9]*/stat"):
                try:
                    state, parent = open(path).read().rpartition(") ")[2].split()[:2]
                except (OSError, ValueError):
                    continue
                found += [int(path.split("/")[-2])] * (int(parent) == os.getpid() and state != "Z")
            return found
        def until(condition):
            end = time.monotonic() + 30
            while not condition():
                assert time.monotonic() < end
                time.sleep(0.01)
        def kill_worker():
            os.kill(*workers(), signal.SIGKILL)
            until(lambda: not workers())
        AT_ONCE = {"trips": np.array(0)}
"""

# The loop can be stopped between trips. The product of two `size` matrices is one operator, and cannot.
LOOP_THEN_PRODUCT = build("""(int64 trips, int64[2] size) => (float y) <bool go = {1}, float one = {1}> {
    root = Loop(trips, go, one) <body = trip(int64 i, bool on, float v) => (bool next, float w) {
        next = Identity(on)
        w = Sqrt(v)
    }>
    ones = Expand(root, size)
    product = MatMul(ones, ones)
    y = ReduceMax<keepdims = 0>(product)
}""")
QUICK, ENDLESS = {"trips": 0, "size": [2, 2]}, {"trips": 2**62, "size": [2, 2]}
UNSTOPPABLE = {"trips": 0, "size": [5000, 5000]}


def compile_faults(library, version="1"):
    source = Path(__file__).with_name("worker_faults.c")
    flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f'-DVERSION="{version}"']
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    return library


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return compile_faults(tmp_path_factory.mktemp("faults") / "faults.so")


def run_with_faults(code, faults, folder):
    """In `code`, `inject(fault)` makes the next worker that loads the library FAULTS misbehave."""
    prelude = f"""
        FAULTS, fault_file = {str(faults)!r}, pathlib.Path(os.environ["FAULT_FILE"])
        inject = fault_file.write_text
    """
    script(WORKERS + prelude + code, env={"FAULT_FILE": folder / "fault"})


def kill(workers):
    (worker,) = workers()
    psutil.Process(worker).kill()
    until(lambda: not workers())


def descriptors():
    return len(os.listdir("/proc/self/fd"))


REPLACEMENT_STALLS = """
        session = ferrule.Session(model("endless"), isolated=True, custom_ops=FAULTS)
        kill_worker()
        inject({!r})
        assert session.run(AT_ONCE, timeout=90)["y"] == 1
        assert not fault_file.exists()
        until(lambda: len(workers()) == 1)
"""
STALLS = {
    "a stopped replacement is replaced": REPLACEMENT_STALLS.format("stop"),
    "a deadlocked replacement is replaced": REPLACEMENT_STALLS.format("deadlock"),
    "a first worker that stops before main fails the open": """
        os.environ["LD_PRELOAD"] = FAULTS
        inject("stop")
        error = raises(ferrule.WorkerError, lambda: ferrule.Session(model("endless"), isolated=True))
        assert "did not respond for 10 s" in str(error), error
        until(lambda: not workers())
    """,
    "a first load that is only slow succeeds": """
        inject("slow")
        assert ferrule.Session(model("endless"), isolated=True, custom_ops=FAULTS).run(AT_ONCE)["y"] == 1
        assert not fault_file.exists()
    """,
    "a run without a timeout leaves a stopped worker": """
        session = ferrule.Session(model("endless"), isolated=True)
        session.run(AT_ONCE)
        os.kill(*workers(), signal.SIGSTOP)
        assert session.run(AT_ONCE)["y"] == 1
    """,
    "end_profiling on a stopped worker fails": """
        session = ferrule.Session(model("endless"), isolated=True, profile=fault_file.with_name("trace.json"))
        os.kill(*workers(), signal.SIGSTOP)
        assert "did not respond" in str(raises(ferrule.WorkerError, session.end_profiling))
    """,
}


@pytest.fixture(scope="module")
def stalls(faults, tmp_path_factory):
    """Each case sleeps for ten seconds or more, so they run side by side."""
    with ThreadPoolExecutor(len(STALLS)) as pool:
        return {
            name: pool.submit(run_with_faults, code, faults, tmp_path_factory.mktemp("stall"))
            for name, code in STALLS.items()
        }


@target.needs_linux_tools
@pytest.mark.parametrize("case", STALLS)
def test_every_wait_on_a_stalled_worker_ends(stalls, case):
    stalls[case].result()


@target.needs_linux_tools
def test_closing_kills_a_worker_that_is_still_starting(faults, tmp_path):
    code = """
        session = ferrule.Session(model("endless"), isolated=True, custom_ops=FAULTS)
        kill_worker()
        inject("deadlock")
        raises(ferrule.DeadlineError, lambda: session.run(AT_ONCE, timeout=0.5))
        until(lambda: not fault_file.exists())
        session.close()
        assert not workers()
    """
    run_with_faults(code, faults, tmp_path)


def start_endless_run(session, worker):
    """Returns once the run is in the worker."""
    process = psutil.Process(worker)
    idle, future = process.cpu_times().user, session.submit(ENDLESS, timeout=100)
    until(lambda: process.cpu_times().user > idle + 0.025)
    return future


def get_stuck(session):
    """This may take several tries, since a deadline that passes before the product starts stops the run."""

    def is_stuck():
        with pytest.raises(DeadlineError) as caught:
            session.run(UNSTOPPABLE, timeout=0.3)
        return "killed" in str(caught.value)

    until(is_stuck)


def test_a_stuck_run_spares_the_other_runs_and_the_workers_stay_few():
    session, workers = with_worker(LOOP_THEN_PRODUCT, threads=1, concurrency=2)
    (first,) = workers()
    runs = [start_endless_run(session, first)]
    try:
        get_stuck(session)
        assert session.run(QUICK)["y"] == 2
        assert is_running(first) and not runs[0].done()

        (second,) = workers() - {first}
        runs.append(start_endless_run(session, second))
        get_stuck(session)
        with pytest.raises(DeadlineError):
            session.run(QUICK, timeout=0.3)
        assert workers() == {first, second}

        runs[0].cancel()
        assert session.run(QUICK)["y"] == 2
        until(lambda: not is_running(first))
        assert is_running(second) and not runs[1].done()
    finally:
        for run in runs:
            run.cancel()
    session.close()
    until(lambda: not workers())


@target.needs_linux
def test_the_runs_on_a_retired_worker_that_never_wakes_move_to_another():
    session, workers = with_worker(LOOP_THEN_PRODUCT, threads=1)
    (worker,) = workers()
    session.run(QUICK)
    os.kill(worker, signal.SIGSTOP)
    before = descriptors()
    with ThreadPoolExecutor(2) as pool:
        # The second of these opens a channel, which shows that both have reached the worker.
        innocent = [pool.submit(session.run, QUICK) for _ in range(2)]
        until(lambda: descriptors() > before)
        with pytest.raises(DeadlineError, match="killed"):
            session.run(QUICK, timeout=0.1)
        assert [run.result()["y"] for run in innocent] == [2, 2]
    until(lambda: not is_running(worker))


@target.needs_linux
def test_a_burst_of_callers_shares_a_bounded_pool_that_shrinks():
    channels = max(32, 2 * len(os.sched_getaffinity(0)))
    session, workers = with_worker(model("endless"), threads=1)
    (worker,) = workers()
    # The first run with a timeout opens the descriptors that watch for Ctrl-C.
    session.run(AT_ONCE, timeout=60)
    before, threads = descriptors(), thread_count(worker)
    os.kill(worker, signal.SIGSTOP)
    with ThreadPoolExecutor(channels + 101) as pool:
        try:
            runs = [pool.submit(session.run, AT_ONCE) for _ in range(channels + 100)]
            # A channel has two descriptors, and a third until the worker has confirmed it.
            until(lambda: descriptors() >= before + 3 * (channels - 1))
            # Callers beyond the pool never reach the worker, so their deadlines and cancels do not kill it.
            with pytest.raises(DeadlineError):
                session.run(AT_ONCE, timeout=0.2)
            options = RunOptions()
            waiting = pool.submit(session.run, AT_ONCE, options=options)
            time.sleep(0.1)
            options.terminate = True
            with pytest.raises(ferrule.CancelledError):
                waiting.result(20)
            assert descriptors() <= before + 3 * channels and is_running(worker)
        finally:
            os.kill(worker, signal.SIGCONT)
        assert all(run.result()["y"] == 1 for run in runs)
    until(lambda: descriptors() <= before and thread_count(worker) <= threads)
    assert workers() == {worker}


@target.needs_linux_tools
def test_running_out_of_descriptors_is_a_limit_error_and_passes():
    script("""
        import resource
        session = ferrule.Session(model("scale_2"), isolated=True)
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        error = raises(ferrule.LimitError, lambda: session.run({"x": ROW}))
        assert "ulimit -n" in str(error), error
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert session.run({"x": ROW})["y"][0, 0] == 2
    """)


@target.needs_linux_tools
def test_a_limit_on_file_size_gives_an_error_only_for_what_exceeds_it():
    script("""
        import resource
        # Python ignores this signal, and a C program does not.
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_024_000, limits[1]))
        session = ferrule.Session(model("relu"), isolated=True)
        fits, too_large = (np.ones((rows, 16), np.float32) for rows in (15_000, 17_000))
        assert session.run({"x": fits})["y"].all()
        error = raises(ferrule.LimitError, lambda: session.run({"x": too_large}))
        assert "ulimit -f" in str(error), error
        assert session.run({"x": fits})["y"].all()
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert ferrule.Session(model("relu"), isolated=True).run({"x": too_large})["y"].all()
    """)


@target.needs_linux_tools
def test_threads_that_exceed_worker_memory_are_a_limit_error():
    script("""
        def start(cap): return ferrule.Session(model("scale_2"), isolated=True, threads=16, worker_memory=cap)
        error = raises(ferrule.LimitError, lambda: start(100_000_000))
        assert "worker_memory" in str(error), error
        assert start(1_000_000_000).run({"x": ROW})["y"][0, 0] == 2
    """)


@target.needs_linux_tools
def test_a_channel_that_exceeds_worker_memory_fails_only_its_own_call():
    session, workers = with_worker(model("endless"), threads=1, concurrency=24, worker_memory=150 * MB)
    first = workers()
    runs = [session.submit(FOREVER, timeout=60) for _ in range(24)]
    try:
        error = until(lambda: [run for run in runs if run.done()])[0].exception()
        assert isinstance(error, ferrule.LimitError) and "worker_memory" in str(error), error
        assert workers() == first and not all(run.done() for run in runs)
    finally:
        for run in runs:
            run.cancel()


@target.needs_linux
def test_a_worker_ignores_the_signals_that_are_meant_for_its_host():
    session, workers = with_worker(LOOP_THEN_PRODUCT, threads=1)
    (worker,) = workers()
    running = start_endless_run(session, worker)
    try:
        for name in ("TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "ALRM", "PIPE", "TSTP", "RTMIN"):
            os.kill(worker, getattr(signal, f"SIG{name}"))
        assert session.run(QUICK)["y"] == 2
        assert workers() == {worker} and not running.done()
    finally:
        running.cancel()


@target.needs_linux_tools
def test_a_worker_ignores_them_before_its_main_function_too(faults, tmp_path):
    code = """
        os.environ["LD_PRELOAD"] = FAULTS
        inject("terminate")
        assert ferrule.Session(model("endless"), isolated=True).run(AT_ONCE)["y"] == 1
        assert not fault_file.exists()
    """
    run_with_faults(code, faults, tmp_path)


@pytest.mark.parametrize("option", ["save_optimized", "profile", "cache_dir"])
def test_a_restart_does_without_folders_that_have_gone(tmp_path, monkeypatch, option):
    folder = tmp_path / "gone"
    folder.mkdir()
    monkeypatch.chdir(folder)
    session, workers = with_worker(model("div"), **{option: folder / "file"})
    monkeypatch.chdir(tmp_path)
    # In this order, because Windows lets nobody remove what a running worker has open.
    kill(workers)
    shutil.rmtree(folder)
    assert session.run(FINE)["y"] == 2 and not folder.exists()


def test_a_restart_writes_no_file_a_second_time(tmp_path):
    saved, trace = tmp_path / "saved.onnx", tmp_path / "trace.json"
    session, workers = with_worker(model("div"), save_optimized=saved, profile=trace)
    saved.unlink()
    kill(workers)
    session.run(FINE)
    # The trace had not been written, so the new worker records it.
    session.end_profiling()
    assert any(event["name"] == "model_run" for event in json.loads(trace.read_text()))
    trace.unlink()
    kill(workers)
    session.run(FINE)
    session.close()
    assert not saved.exists() and not trace.exists()


@target.needs_linux_tools
def test_a_restart_loads_the_custom_operators_that_the_session_opened_with(tmp_path, monkeypatch):
    library, log = compile_faults(tmp_path / "operators.so", "1"), tmp_path / "log"
    monkeypatch.setenv("LOAD_LOG", str(log))
    session, workers = with_worker(model("div"), custom_ops=library)
    monkeypatch.delenv("LOAD_LOG")
    for change in (lambda: compile_faults(tmp_path / "new.so", "2").replace(library), library.unlink):
        change()
        kill(workers)
        assert session.run(FINE)["y"] == 2
    assert log.read_text() == "111"


@target.needs_linux_tools
def test_a_restart_refuses_a_plugin_that_has_changed(tmp_path):
    link = tmp_path / "plugin.so"
    link.symlink_to(pytest.importorskip("onnxruntime_ep_openvino").get_library_path())
    session, workers = with_worker(model("div"), plugins=link)
    link.rename(tmp_path / "kept")
    link.symlink_to(compile_faults(tmp_path / "other.so"))
    kill(workers)
    with pytest.raises(WorkerError, match=r"plugin\.so.* was changed"):
        session.run(FINE)
    (tmp_path / "kept").replace(link)
    assert session.run(FINE)["y"] == 2


@target.needs_linux
def test_a_forked_child_does_not_keep_its_parents_channels_open():
    script(
        WORKERS
        + """
        session = ferrule.Session(model("endless"), isolated=True, threads=1, concurrency=4)
        (worker,) = workers()
        def threads(): return len(os.listdir(f"/proc/{worker}/task"))
        session.run(AT_ONCE)
        before = threads()
        os.kill(worker, signal.SIGSTOP)
        open_before = len(os.listdir("/proc/self/fd"))
        runs = [session.submit(AT_ONCE) for _ in range(4)]
        until(lambda: len(os.listdir("/proc/self/fd")) >= open_before + 6)
        reader, writer = os.pipe()
        if not os.fork():
            os.close(writer)
            os._exit(len(os.read(reader, 1)))
        os.kill(worker, signal.SIGCONT)
        assert all(run.result()["y"] == 1 for run in runs)
        until(lambda: threads() <= before)
    """
    )


@target.needs_unix
@target.needs_division_fault
def test_forks_while_workers_start_and_die_hang_neither_side():
    script("""
        FAULT, FINE = {"a": [-2**31], "b": [-1]}, {"a": [6], "b": [3]}
        reader, writer = os.pipe()
        session, done = ferrule.Session(model("div"), isolated=True, threads=1), threading.Event()
        def crash():
            for _ in range(6):
                raises(ferrule.WorkerError, lambda: session.run(FAULT))
                assert session.run(FINE)["y"] == 2
            done.set()
        crasher = threading.Thread(target=crash, daemon=True)
        crasher.start()
        children = []
        while crasher.is_alive() and len(children) < 40:
            if not (child := os.fork()):
                # Each child holds whatever sockets the parent had at that moment, until the parent is done.
                os.close(writer)
                os.read(reader, 1)
                works = len(children) % 8 or ferrule.Session(model("div"), isolated=True).run(FINE)["y"] == 2
                os._exit(0 if works else 1)
            children.append(child)
            time.sleep(0.003)
        assert done.wait(60)
        os.close(writer)
        assert all(os.waitpid(child, 0)[1] == 0 for child in children)
    """)
