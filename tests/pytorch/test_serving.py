"""Deadlines, workers, batching, streams, reload and packing, on Python models."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ferrule
import numpy as np
import pytest
from PIL import Image

from tests.packages.support import spec

from .support import ROWS, WITH_NUMPY, X, python_package, scaler, wait_for


@pytest.fixture
def executor(tmp_path):
    """Opens a model that executes the statement in its input, and then gives its process id."""
    code = f"""
    import ctypes, pathlib
    here = pathlib.Path({str(tmp_path)!r})
    def run(statement):
        exec(statement.item())
        return os.getpid()
    """
    folder = python_package(
        tmp_path / "p", code, [spec("statement", [], "string")], [spec("id", [], "int64")]
    )
    return lambda **options: ferrule.Session(folder, **WITH_NUMPY, **options)


def execute(session, statement="pass", **options):
    return int(session.run({"statement": statement}, **options)["id"])


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("endless", ["while True: pass", "time.sleep(1000)"])
def test_a_deadline_interrupts_python_code_and_keeps_the_worker(executor, endless):
    session = executor()

    def keeps_its_worker():
        before = execute(session)
        with pytest.raises(ferrule.DeadlineError):
            execute(session, endless, timeout=0.05)
        return execute(session) == before

    # On a busy machine the worker may answer too late, and is then rightly replaced.
    wait_for(keeps_its_worker)


def test_a_cancelled_run_that_holds_the_gil_loses_its_worker(executor, tmp_path):
    session, options = executor(), ferrule.RunOptions()
    before = execute(session)
    stuck = "signal.signal(2, signal.SIG_IGN); (here / 'started').touch(); ctypes.PyDLL(None).pause()"
    with ThreadPoolExecutor() as pool:
        future = pool.submit(execute, session, stuck, options=options)
        wait_for((tmp_path / "started").exists)
        options.terminate = True
        with pytest.raises(ferrule.CancelledError):
            future.result()
    assert execute(session) != before
    wait_for(lambda: not is_running(before))


def test_a_crash_fails_one_run_and_signals_for_the_host_fail_none(executor):
    session = executor()
    before = execute(session)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        os.kill(before, number)
        assert execute(session, f"os.kill(os.getpid(), {int(number)}); time.sleep(0.01)") == before
    with pytest.raises(ferrule.WorkerError, match="SIGSEGV"):
        execute(session, "ctypes.string_at(0)")
    assert execute(session) != before


def test_a_model_may_use_a_pool_of_processes(executor):
    statement = """
import multiprocessing
for method in ("fork", "spawn"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
"""
    assert execute(executor(), statement) != os.getpid()


def test_concurrency_gives_workers_that_run_at_once_and_end_with_the_session(executor):
    # No run ends before all three have started.
    meet = "(here / f'{os.getpid()}.met').touch()\nwhile len([*here.glob('*.met')]) < 3: time.sleep(0.01)"
    with executor(concurrency=3) as session:
        futures = [session.submit({"statement": meet}, timeout=60) for _ in range(3)]
        workers = {int(future.result()["id"]) for future in futures}
        assert len(workers) == 3
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(execute, [session] * 200)) <= workers
    wait_for(lambda: not any(map(is_running, workers)))


def test_one_worker_takes_the_runs_of_many_threads_in_turn(tmp_path):
    session = ferrule.Session(scaler(tmp_path), **WITH_NUMPY)
    inputs = [np.full((count % 7, 3), count, np.float32) for count in range(300)]
    with ThreadPoolExecutor(8) as pool:
        for x, outputs in zip(inputs, pool.map(lambda x: session.run({"x": x}), inputs), strict=True):
            np.testing.assert_array_equal(outputs["y"], x * 2, strict=True)


def test_worker_memory_caps_the_model(executor):
    session = executor(worker_memory=1 << 30, threads=1)
    before = execute(session, "np.empty(1 << 24, 'u1')")
    with pytest.raises(ferrule.OutOfMemoryError):
        execute(session, "np.empty(1 << 30, 'u1')")
    assert execute(session) == before


def test_the_worker_and_its_files_go_when_the_host_is_killed(tmp_path):
    code = "def run(x): return os.getpid()"
    folder, temporary = (
        python_package(tmp_path / "p", code, outputs=[spec("id", [], "int64")]),
        tmp_path / "tmp",
    )
    temporary.mkdir()
    script = """
import ferrule, sys
session = ferrule.Session(sys.argv[1], trust_package=True)
print(session.run({"x": [[1, 2, 3]]})["id"], flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", script, folder], env=os.environ | {"TMPDIR": temporary}, **pipes
    ) as host:
        worker = int(host.stdout.readline())
        assert list(temporary.iterdir())
        host.kill()
    wait_for(lambda: not is_running(worker) and not list(temporary.iterdir()))


def test_waiting_runs_are_joined_into_a_batch(tmp_path):
    code = f"""
    def run(x):
        while not os.path.exists({str(tmp_path / "go")!r}):
            time.sleep(0.01)
        return x * 2
    """
    session = ferrule.Session(python_package(tmp_path / "p", code), max_batch=64, **WITH_NUMPY)
    futures = [session.submit({"x": X + count}) for count in range(20)]
    (tmp_path / "go").touch()
    for count, future in enumerate(futures):
        np.testing.assert_array_equal(future.result()["y"], (X + count) * 2)
    assert session.stats()["batch_size.max"] > len(X)


def test_streams_and_bound_calls_run(tmp_path):
    code = "def run(x, total): return {'sum': total + x}"
    folder = python_package(tmp_path, code, [spec("x", [2, 3]), spec("total", [2, 3])], [spec("sum", [2, 3])])
    session = ferrule.Session(folder, concurrency=2, **WITH_NUMPY)
    stream = session.stream({"sum": "total"})
    assert [stream.step({"x": X})["sum"][1, 2] for _ in range(3)] == [5, 10, 15]
    x, result = X.copy(), np.zeros_like(X)
    call = session.bind({"x": x, "total": X}, {"sum": result})
    for factor in (1, 10):
        x *= factor
        call()
        np.testing.assert_array_equal(result, x + X)


def test_a_reload_swaps_the_code_and_refuses_a_broken_model(tmp_path):
    session = ferrule.Session(scaler(tmp_path / "two"), **WITH_NUMPY)
    session.reload(scaler(tmp_path / "three", 3))
    with pytest.raises(ferrule.ModelError, match=r"(?s)warm-up.*NameError"):
        session.reload(scaler(tmp_path / "broken", "undefined"))
    np.testing.assert_array_equal(session.run({"x": X})["y"], X * 3)


def test_packing_again_renames_and_keeps_the_code_requirements_defaults_and_tests(tmp_path):
    lock = f"numpy=={np.__version__}\n".encode()
    folder = scaler(tmp_path / "p", files={"0/requirements.lock": lock}, platform_version_semver="3")
    first, second = tmp_path / "first.zip", tmp_path / "second"
    options = {**WITH_NUMPY, "threads": 3}
    ferrule.pack(
        folder, first, rename={"x": "rows"}, test_input={"one": {"rows": X}}, session_options=options
    )
    ferrule.pack(first, second, rename={"rows": "table", "y": "twice"}, session_options=WITH_NUMPY)
    assert (second / "0/requirements.lock").read_bytes() == lock
    assert sys.executable not in (second / "config.json").read_text()
    assert ferrule.Session(second).engine == "none"
    session = ferrule.Session(second, **WITH_NUMPY)
    assert (session.check(), session.options["threads"]) == (1, 3)
    np.testing.assert_array_equal(session.run({"table": X})["twice"], X * 2)
    with pytest.raises(ferrule.Error, match="wrong"):
        cases = {"test_input": {"wrong": {"x": X}}, "test_output": {"wrong": {"y": X}}}
        ferrule.pack(folder, tmp_path / "third", session_options=WITH_NUMPY, **cases)


def test_tables_images_and_labels_reach_a_packed_model(tmp_path):
    options = {**WITH_NUMPY, "feature_names": ["a", "b", "c"]}
    session = ferrule.Session(scaler(tmp_path / "table"), **options)
    assert session.run([{"c": 3, "a": 1, "b": 2}])["y"].tolist() == [[2, 4, 6]]

    code = "def run(pixels): return pixels.mean((2, 3))"
    folder = python_package(tmp_path / "p", code, [spec("pixels", ["rows", 3, 4, 4])], [spec("y", ROWS)])
    options = {**WITH_NUMPY, "labels": {"y": ["red", "green", "blue"]}}
    ferrule.pack(
        folder,
        tmp_path / "p.zip",
        session_options=options,
        transform=ferrule.ImageTransform(width=4, height=4),
    )
    Image.new("RGB", (8, 8), (10, 20, 30)).save(tmp_path / "a.png")
    session = ferrule.Session(tmp_path / "p.zip", **WITH_NUMPY)
    assert session.run({"pixels": [(tmp_path / "a.png").read_bytes()]})["y"].tolist() == [[10, 20, 30]]
    assert session.outputs[0].labels == ("red", "green", "blue")
