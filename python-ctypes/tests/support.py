"""What several test files share."""

import os
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from tests import target
from tests.models._build import parse

if target.EMULATOR and target.SYSTEM == "linux":
    # QEMU would list the /proc of its own root, which holds no process.
    psutil.PROCFS_PATH = "/proc/self/root/proc"

MODELS = Path(os.environ["FERRULE_MODELS"])
FOREVER = {"trips": np.array(2**62)}
AT_ONCE = {"trips": np.array(0)}
MB = 1 << 20

PRELUDE = f"""
import os, signal, sys, threading, time
import numpy as np
import ferrule
def model(name): return {str(MODELS)!r} + "/" + name + ".onnx"
ROW, FOREVER = np.ones((1, 4), np.float32), {{"trips": np.array(2**62)}}
def ctrl_c():
    signal.raise_signal(signal.SIGINT) if os.name == "nt" else os.kill(os.getpid(), signal.SIGINT)
def raises(kind, call):
    try:
        call()
    except kind as error:
        return error
    raise AssertionError(f"no {{kind.__name__}}")
"""


def model(name):
    return MODELS / f"{name}.onnx"


def build(graph, opset=17, **weights):
    """The bytes of a model, from ONNX's text syntax."""
    return parse(graph, opset, **weights).SerializeToString()


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)


def peer(source):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def command(code):
    """The arguments that run `code` in a new interpreter, after PRELUDE."""
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]


def script(code, *, status=0, env=None, prefix=(), cwd=None):
    """Runs `code` in a new interpreter, and checks its exit status."""
    done = subprocess.run(
        [*prefix, *command(code)],
        env=os.environ | {key: str(value) for key, value in (env or {}).items()},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def until(condition, seconds=20):
    """Polls until `condition` gives something true, and returns that."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "the condition never came true"
        time.sleep(0.002)
    return result


def in_threads(count, work):
    """Calls `work(index)` on `count` threads that start together, and returns the results."""
    gate = threading.Barrier(count)

    def start(index):
        gate.wait()
        return work(index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(start, range(count)))


def in_background(work, *arguments, **keywords):
    """Starts `work` on a thread, and returns its future once the thread has spent a while at it."""
    pool = ThreadPoolExecutor(1)
    thread = pool.submit(threading.get_native_id).result()

    def seconds_spent():
        return sum(
            found.user_time + found.system_time for found in psutil.Process().threads() if found.id == thread
        )

    future = pool.submit(work, *arguments, **keywords)
    until(lambda: future.done() or seconds_spent() > 0.025)
    pool.shutdown(wait=False)
    return future


def resident(process=None):
    return psutil.Process(process).memory_info().rss


def thread_count(process=None):
    return psutil.Process(process).num_threads()


def children():
    """The ids of this process's children, zombies included."""
    return {child.pid for child in psutil.Process().children()}
