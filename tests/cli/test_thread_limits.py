"""The command, and TensorFlow under it, when threads cannot start."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from tests.packages import support

ONE_THREAD = ("-O", "threads=1")


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    """Makes the environment of a process that may start only so many threads."""
    library = tmp_path_factory.mktemp("thread_limit") / "thread_limit.so"
    source = Path(__file__).with_name("thread_limit.c")
    subprocess.run(
        ["cc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", source, "-o", library], check=True
    )
    fixed = {"LD_PRELOAD": str(library), "FERRULE_TENSORFLOW": str(support.TENSORFLOW), "TERM": "xterm"}
    return lambda threads: {**os.environ, **fixed, "THREAD_LIMIT": str(threads)}


def test_progress_needs_no_thread(ferrule, models, limited):
    words = ["bench", models / "relu.onnx", "--seconds", "0.05", *ONE_THREAD]
    assert ferrule.json(*words, env=limited(0))["runs"] > 0
    screen, device = pty.openpty()
    with open(screen, "rb"), open(device, "wb") as terminal:
        assert ferrule.json(*words, env=limited(0), stderr=terminal)["runs"] > 0


def test_bench_says_how_many_callers_can_start(ferrule, models, limited):
    words = ["bench", models / "relu.onnx", "--seconds", "0.05", *ONE_THREAD]
    report = json.loads(ferrule.error(*words, "--callers", "9", "--json", env=limited(3)))
    assert report["status"] == "limit"
    [possible] = re.findall(r"only (\d+) of 9 callers.*lower --callers", report["error"])
    assert ferrule.json(*words, "--callers", possible, env=limited(3))["callers"] == 4


@pytest.mark.parametrize("name", ["keras", "frozen.pb"])
def test_tensorflow_gives_the_limit_status_and_runs_with_the_threads_that_it_asks_for(ferrule, limited, name):
    words = ["check", support.tensorflow_models() / name, "-O", "threads=8"]
    message = ferrule.error(*words, "--json", env=limited(4))
    # On some CPUs, TensorFlow first prints a note about oneDNN.
    report = json.loads(message[message.index("{") :])
    assert (report["status"], report["option"]) == ("limit", "threads")
    [needed] = re.findall(r"needs (\d+) more", report["error"])
    assert ferrule.json(*words, env=limited(needed))["inputs"]

    assert 'lower "inter_threads" too' in report["error"]
    fewest = ("-O", "threads=1", "-O", "inter_threads=1")
    assert ferrule.json(*words, *fewest, env=limited(int(needed) - 7))["inputs"]
