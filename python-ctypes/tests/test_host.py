"""Behaviour inside a host program: its network, files, CPUs, forks and other libraries."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import ferrule
import numpy as np
import pytest
from ferrule import Session

from tests import target

from .support import floats, model, same, script


@target.needs_linux_tools
def test_no_internet_socket_is_opened_and_nothing_is_written_at_home(tmp_path):
    home, trace = tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    # Every attempt is recorded and made to fail, so that even a faulty build reaches nothing.
    tracer = ["strace", "-f", "-o", trace, "-e", "trace=socket", "-e", "inject=socket:error=EACCES"]
    script(
        """
        for isolated in (False, True):
            ferrule.Session(model("scale_2"), isolated=isolated).submit({"x": ROW}).result()
        time.sleep(0.5)
        """,
        prefix=["env", "-u", "ORT_DISABLE_TELEMETRY", "-u", "XDG_CACHE_HOME", *tracer],
        env={"HOME": home},
    )
    assert "exited with 0" in trace.read_text() and "AF_INET" not in trace.read_text()
    assert not list(home.iterdir())


@pytest.mark.parametrize("order", ["ours, theirs", "theirs, ours"])
def test_onnx_runtimes_own_package_works_in_the_same_process(order):
    done = script(f"""
        def ours():
            session = ferrule.Session(model("mlp"), engine="onnxruntime")
            return lambda inputs: session.run(inputs)["y"]
        def theirs():
            import onnxruntime
            session = onnxruntime.InferenceSession(model("mlp"))
            return lambda inputs: session.run(None, inputs)[0]
        runs = [load() for load in ({order}, {order})]
        results = [run({{"x": np.ones((2, 16), np.float32)}}) for run in runs]
        assert all(np.array_equal(result, results[0]) for result in results)
    """)
    assert done.stderr == ""


@target.needs_linux_tools
def test_a_missing_or_old_runtime_names_the_path_and_the_fix(tmp_path):
    source, old = tmp_path / "old.c", tmp_path / "old.so"
    source.write_text("""
        static const void *api(unsigned version) { return 0; }
        static const char *version(void) { return "1.2.0"; }
        static const void *base[] = {api, version};
        const void *OrtGetApiBase(void) { return base; }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", old, source], check=True)
    code = "for _ in range(2): print(raises(ferrule.Error, lambda: ferrule.Session(model('relu'))))"
    for path, detail in ((tmp_path / "missing.so", ""), (old, "1.2.0"), (source, "")):
        message = script(code, env={"FERRULE_ONNXRUNTIME": path}).stdout
        assert str(path) in message and "FERRULE_ONNXRUNTIME" in message and detail in message


def test_the_runtime_is_the_pinned_version():
    pin = (Path(__file__).parents[2] / "tools/runtime-requirement.txt").read_text()
    assert f"=={ferrule.runtime_version()}" in pin


ONE_THREAD = """
    import logging
    logging.basicConfig()
    ferrule.runtime_version()
    before = len(os.listdir("/proc/self/task"))
    session = ferrule.Session(model("mlp"))
    session.run({"x": np.ones((500, 16), np.float32)})
    assert session.stats()["threads"] == 1 and len(os.listdir("/proc/self/task")) == before
    ferrule.Session(model("mlp"), threads=3).run({"x": np.ones((500, 16), np.float32)})
"""


@target.needs_linux_tools
def test_default_threads_follow_the_affinity_mask():
    cpu = max(os.sched_getaffinity(0))
    assert script(ONE_THREAD, prefix=["taskset", "-c", str(cpu)]).stderr == ""


@target.needs_linux_tools
def test_default_threads_follow_the_cgroup_quota():
    # A private mount stands in for the cgroup files, of either version, so the machine's own are not touched.
    stage = """mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup &&
        for folder in . cpu cpu,cpuacct; do
            for own in / $(cut -d: -f3 /proc/self/cgroup); do
                mkdir -p $folder$own && echo cpu > $folder$own/cgroup.controllers &&
                echo 100000 100000 > $folder$own/cpu.max &&
                echo 100000 | tee $folder$own/cpu.cfs_quota_us > $folder$own/cpu.cfs_period_us
            done
        done && exec "$@"
    """
    prefix = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", stage, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no private mount namespace")
    assert script(ONE_THREAD, prefix=prefix).stderr == ""


def test_threads_spin_only_during_a_run():
    script(
        """
        session, used = ferrule.Session(model("mlp_wide"), threads=2), 0
        for _ in range(10):
            session.run({"x": np.ones((64, 256), np.float32)})
            start = time.process_time()
            time.sleep(0.02)
            used += time.process_time() - start
        assert used < 0.05, used
    """,
        env={"OPENBLAS_NUM_THREADS": 1},
    )


@target.needs_linux
def test_many_sessions_can_share_one_pool():
    script("""
        ferrule.configure(shared_pool_threads=3)
        sessions = [ferrule.Session(model("mlp"), engine="onnxruntime")]
        before = len(os.listdir("/proc/self/task"))
        sessions += [ferrule.Session(model("mlp"), engine=name) for name in ["onnxruntime", "builtin"] * 5]
        for session in sessions:
            session.run({"x": np.ones((500, 16), np.float32)})
        assert len(os.listdir("/proc/self/task")) == before and session.stats()["threads"] == 3
        assert "first" in str(raises(ferrule.Error, lambda: ferrule.configure(shared_pool_threads=2)))
    """)


def forked(parent, child, afterwards=""):
    """Runs the three in turn, the second in a forked child that then exits in the ordinary way."""
    lines = [*parent, "if not (child := os.fork()):", "    signal.alarm(60)"]
    lines += [f"    {line}" for line in (*child, "sys.exit(7)")]
    script("\n".join([*lines, "assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7", afterwards]))


USE = "assert session.run({'x': ROW})['y'][0, 0] == 2"
SERVE = (
    "endless = ferrule.Session(model('endless'))",
    "raises(ferrule.DeadlineError, lambda: endless.run(FOREVER, timeout=0.01))",
    "assert endless.submit({'trips': 0}).result()['y'] == 1",
    "assert ferrule.Session(model('endless'), isolated=True).run({'trips': 0})['y'] == 1",
    "ferrule.Session(model('mlp_wide')).run({'x': np.ones((64, 256), np.float32)})",
)


@target.needs_unix
@pytest.mark.parametrize("setup", ["", "ferrule.configure(shared_pool_threads=2)"])
def test_a_forked_child_opens_sessions_with_working_deadlines_and_futures(setup):
    forked([setup, *SERVE], SERVE, "\n".join(SERVE))


@target.needs_unix
def test_an_inherited_plain_session_with_one_thread_works():
    # A long timeout on the main thread takes another path, so that Ctrl-C works.
    timed = "assert session.run({'x': ROW}, timeout=30)['y'][0, 0] == 2"
    parent = ["session = ferrule.Session(model('scale_2'), threads=1)", USE, timed]
    forked([*parent, "call = session.bind({'x': ROW}, {'y': ROW.copy()})"], [USE, timed, "call()"], USE)


@target.needs_unix
@pytest.mark.parametrize("options", ["threads=2", "threads=1, isolated=True", "threads=1, max_batch=4"])
@pytest.mark.parametrize("release", ["session.close()", "pass"])
def test_any_other_inherited_session_is_refused_and_releasing_it_spares_the_parent(options, release):
    parent = [
        f"session = ferrule.Session(model('scale_2'), {options})",
        "session.submit({'x': ROW}).result()",
    ]
    child = [f"raises(ferrule.ForkedError, lambda: session.{use}({{'x': ROW}}))" for use in ("run", "submit")]
    forked(parent, [*child, release], f"{USE}\nassert session.stats()['errors'] == 0")


@target.needs_unix
def test_a_future_from_before_the_fork_does_not_hang_the_child():
    parent = ["future = ferrule.Session(model('endless')).submit(FOREVER)", "time.sleep(0.1)"]
    forked(parent, ["raises(ferrule.ForkedError, future.result)"], "assert future.cancel()")


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_multiprocessing_works_with_each_start_method(method):
    script(f"""
        import multiprocessing
        sessions = [
            ferrule.Session(model("scale_2"), threads=2),
            ferrule.Session(open(model("scale_3"), "rb").read(), isolated=True),
        ]
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            results = pool.starmap(ferrule.Session.run, [(session, {{"x": ROW}}) for session in sessions])
            raises(ferrule.SpecError, lambda: pool.apply(sessions[0].run, ({{}},)))
        assert [(outputs["y"][0, 0], outputs.generation) for outputs in results] == [(2, 1), (3, 1)]
    """)


def test_a_pickle_keeps_the_options_and_the_folder_of_a_relative_path(tmp_path, monkeypatch):
    shutil.copy(model("scale_2"), tmp_path)
    monkeypatch.chdir(tmp_path)
    session = Session("scale_2.onnx", initializer={"factor": np.float32(5)}, profile=tmp_path / "trace.json")
    monkeypatch.chdir("/")
    with pickle.loads(pickle.dumps(session)) as copy:
        same(copy.run({"x": floats(1, 4)})["y"], 5 * floats(1, 4))
    assert not (tmp_path / "trace.json").exists()
