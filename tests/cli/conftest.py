"""Runs the `ferrule` command, which lies beside the library, in an empty folder."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.models._build import write


class Command:
    def __init__(self, program):
        self.program = program

    def start(self, *words, **settings):
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **settings}
        return subprocess.run([self.program, *map(str, words)], encoding="utf-8", **settings)

    def text(self, *words, **settings):
        """What a command that succeeds prints."""
        result = self.start(*words, **settings)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *words, **settings):
        def refuse(constant):
            pytest.fail(f"{constant} is not JSON")

        return json.loads(self.text(*words, "--json", **settings), parse_constant=refuse)

    def error(self, *words, status=1, **settings):
        """The message of a command that fails and prints no result."""
        result = self.start(*words, **settings)
        assert (result.returncode, result.stdout or "") == (status, ""), result.stderr
        return result.stderr


@pytest.fixture
def ferrule(tmp_path, monkeypatch):
    program = Path(os.environ["FERRULE_LIBRARY"]).absolute().with_name("ferrule")
    monkeypatch.chdir(tmp_path)
    return Command(program)


@pytest.fixture
def convnet(models):
    """The words that open the generated Caffe net."""
    return models / "convnet.prototxt", "--weights", models / "convnet.caffemodel"


@pytest.fixture(scope="session")
def echo(tmp_path_factory):
    """A model that gives back its three columns: a float, an integer and a text."""
    folder = tmp_path_factory.mktemp("echo")
    graph = """(double[n,1] fare_paid, int64[n,1] seats, string[n,1] port)
        => (double[n,1] fare, int64[n,1] count, string[n,1] city) {
        fare = Identity(fare_paid)
        count = Identity(seats)
        city = Identity(port)
    }"""
    write(folder, "echo", graph)
    return folder / "echo.onnx"
