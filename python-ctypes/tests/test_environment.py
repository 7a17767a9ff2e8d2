"""What the package needs of its surroundings: nothing but the C library, and no calm moment for a fork."""

import subprocess
import sys

import pytest

from tests import target

from .support import script

PLUGIN = """
import pathlib
pathlib.Path({marker!r}).touch()
def get_library_path(): return "/nonexistent/plugin.so"
"""


@target.needs_linux_tools
@target.needs_openvino
@pytest.mark.parametrize("entry", ["''", "'.'", "os.getcwd()"])
def test_no_plugin_and_no_engine_is_taken_from_the_working_directory(entry, tmp_path):
    marker = tmp_path / "imported"
    for name in ("onnxruntime_ep_stray", "onnxruntime_ep_openvino"):
        (tmp_path / f"{name}.py").write_text(PLUGIN.format(marker=str(marker)))
    (tmp_path / "tensorflow").mkdir()
    (tmp_path / "tensorflow/libtensorflow_cc.so.2").touch()
    code = f"""
        sys.path.insert(0, {entry})
        assert ferrule.Session(model("relu"), provider=["cuda", "cpu"]).providers == ["cpu"]
        assert "openvino" in open("/proc/self/maps").read()
        assert ferrule._wheels.tensorflow() is None
    """
    script(code, cwd=tmp_path)
    assert not marker.exists()


@pytest.mark.skipif(target.SYSTEM == "windows", reason="Windows cannot remove a working directory")
def test_it_works_when_the_working_directory_is_gone(tmp_path):
    code = """
        os.rmdir(os.getcwd())
        assert ferrule.Session(model("scale_2"), provider=["cuda", "cpu"]).run({"x": ROW})["y"][0, 0] == 2
        assert "relu.onnx" in str(raises(ferrule.NotFoundError, lambda: ferrule.Session("relu.onnx")))
    """
    script(code, cwd=tmp_path)


@target.needs_linux
def test_the_python_code_starts_no_program_reads_no_system_file_and_needs_no_locale(models, tmp_path):
    (tmp_path / "modèle.onnx").write_bytes((models / "scale_2.onnx").read_bytes())
    code = """if True:
        import os, sys, numpy
        seen = []
        def audit(event, arguments):
            is_system_file = event == "open" and str(arguments[0]).startswith(("/proc", "/dev", "/sys"))
            if is_system_file or event in ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"):
                seen.append((event, arguments))
        sys.addaudithook(audit)
        import ferrule
        session, x = ferrule.Session(sys.argv[1], provider=["cuda", "cpu"]), {"x": [[1, 1, 1, 1]]}
        options = ferrule.RunOptions(tag="\\xe9")
        assert session.run(x, timeout=20, options=options)["y"][0, 0] == 2 and options.tag == "\\xe9"
        assert session.submit(x).result()["y"][0, 0] == 2
        assert sys.getfilesystemencoding() == "ascii" and not seen, seen
    """
    bare = ["env", "LC_ALL=C", "PYTHONUTF8=0", "PYTHONCOERCECLOCALE=0", "PATH="]
    subprocess.run([*bare, sys.executable, "-c", code, tmp_path / "modèle.onnx"], check=True, timeout=120)


IN_CHILD = """
        def in_child(work):
            if not (child := os.fork()):
                signal.alarm(20)
                work()
                os._exit(7)
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
"""


@target.needs_linux_tools
@target.needs_openvino
def test_a_fork_during_another_threads_first_use_of_a_plugin(tmp_path):
    (tmp_path / "onnxruntime_ep_slow.py").write_text(
        "import __main__, time\n"
        "__main__.importing.set()\n"
        "time.sleep(0.3)\n"
        "from onnxruntime_ep_openvino import get_library_path\n"
    )
    script(f"""{IN_CHILD}
        sys.path.append({str(tmp_path)!r})
        importing = threading.Event()
        threading.Thread(target=ferrule._wheels.plugins).start()
        assert importing.wait(20)
        assert in_child(lambda: ferrule.Session(model("relu"), provider=["cuda", "cpu"])) == 7
    """)


@target.needs_unix
def test_a_child_forked_during_a_reload_opens_a_pickled_copy():
    script(f"""{IN_CHILD}
        import pickle
        session = ferrule.Session(model("endless"), threads=1)
        def reload():
            session.reload(model("endless"), warm_up=FOREVER)
        threading.Thread(target=reload, daemon=True).start()
        time.sleep(0.3)
        assert in_child(lambda: pickle.loads(pickle.dumps(session)).run({{"trips": 0}})) == 7
    """)


@target.needs_unix
def test_a_fork_during_a_timed_run_leaves_the_childs_signals_to_the_child():
    script(f"""{IN_CHILD}
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session, statuses = ferrule.Session(model("endless"), threads=1), []
        def child():
            assert signal.set_wakeup_fd(-1) == -1
            assert ferrule.Session(model("scale_2")).run({{"x": ROW}}, timeout=20)["y"][0, 0] == 2
        def fork_and_end_the_run():
            try:
                time.sleep(0.3)
                statuses.append(in_child(child))
            finally:
                os.kill(os.getpid(), signal.SIGINT)
        session.run({{"trips": 0}}, timeout=20)
        threading.Thread(target=fork_and_end_the_run).start()
        raises(KeyboardInterrupt, lambda: session.run(FOREVER, timeout=1000))
        assert statuses == [7], statuses
    """)


@target.needs_unix
def test_a_child_forked_by_a_callback_works_and_prints_nothing():
    done = script("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        session, children = ferrule.Session(model("endless"), threads=1, concurrency=1), []
        def fork(_):
            if child := os.fork():
                children.append(child)
            else:
                signal.alarm(20)
                # The child's only thread is about to leave the callback, so another ends the process.
                def finish():
                    time.sleep(0.3)
                    future = ferrule.Session(model("scale_2")).submit({"x": ROW})
                    print(future.result()["y"][0, 0], flush=True)
                    os._exit(0)
                threading.Thread(target=finish).start()
        blocker, first = session.submit(FOREVER), session.submit({"trips": 0})
        first.add_done_callback(fork)
        blocker.cancel()
        session.drain(20)
        while not children: time.sleep(0.01)
        assert os.waitpid(children[0], 0)[1] == 0
    """)
    assert (done.stdout, done.stderr) == ("2.0\n", "")
