"""The examples of docs/python-services.md."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.toolchain import ROOT

from .pages import python_blocks

EXAMPLE = ROOT / "examples/fastapi-service"
SERVICE, REPLACEMENT = python_blocks("python-services.md")


@pytest.fixture
def post(models, tmp_path):
    """Posts a row to the service, which has two workers and serves `current.onnx`, a link to `scale_2`."""
    (tmp_path / "current.onnx").symlink_to(models / "scale_2.onnx")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        workers = ["--worker-class", "uvicorn_worker.UvicornWorker", "--workers", "2", "--timeout", "120"]
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", "app:app", *workers, "--bind", f"fd://{listener.fileno()}"],
            pass_fds=[listener.fileno()],
            cwd=EXAMPLE,
            env=os.environ | {"MODEL": str(tmp_path / "current.onnx"), "HOME": str(tmp_path)},
        )

        def post(row):
            connection = http.client.HTTPConnection(*listener.getsockname(), timeout=120)
            connection.request("POST", "/score", json.dumps(row), {"Content-Type": "application/json"})
            with connection.getresponse() as response:
                return response.status, json.load(response)

        yield post
        server.terminate()
        assert server.wait(120) == 0


def until_both_workers_give(post, expected):
    answers, end = {}, time.monotonic() + 120
    while list(answers.values()) != [expected] * 2:
        assert time.monotonic() < end, answers
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(post, [{"x": [1, 2, 3, 4]}] * 16))
        # A busy machine may miss a deadline.
        assert {status for status, _ in replies} <= {200, 504}
        answers |= {reply["worker"]: reply["y"] for status, reply in replies if status == 200}


def test_a_deploy_reaches_every_worker_and_a_bad_row_is_refused(post, models, tmp_path):
    assert (EXAMPLE / "app.py").read_text().endswith(SERVICE)
    until_both_workers_give(post, [2, 4, 6, 8])
    (tmp_path / "next.onnx").symlink_to(models / "scale_3.onnx")
    (tmp_path / "next.onnx").replace(tmp_path / "current.onnx")
    until_both_workers_give(post, [3, 6, 9, 12])
    for row in ({"x": [1, 2]}, {"x": "text"}, {}):
        status, reply = post(row)
        assert status == 422 and "x" in reply["detail"], row


def test_a_model_with_other_inputs_is_swapped_in_and_the_old_one_closes(models, monkeypatch):
    monkeypatch.chdir(models)
    first, second = REPLACEMENT.split("before = score(customer)\n")
    exec(first + "before = score(customer)", names := {})
    old = weakref.ref(names["scorer"][0])
    exec(second, names)
    # The rules that made each model's training labels.
    assert names["before"]["label"].tolist() == [1] and names["after"]["label"].tolist() == ["leaves"]
    assert old() is None
