"""What the tests of loading share."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import onnx

from tests.models._build import parse

WIDTH = 64
ROW = {"x": np.ones((1, WIDTH), np.float32)}


def in_new_process(code, *arguments, cwd=None):
    """Runs `code` with `ferrule` imported and the `arguments` in `sys.argv`, and gives what it printed."""
    program = "import logging, resource, signal, sys, ferrule\nlogging.basicConfig()\n" + textwrap.dedent(
        code
    )
    command = [sys.executable, "-c", program, *map(os.fspath, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def two_weights(version, width=WIDTH):
    """A model whose weights all equal `version`, so that a row of ones gives `2 * width * version`."""
    weights = {name: np.full((width, width), version, np.float32) for name in "AB"}
    body = "a = MatMul(x, A) b = MatMul(x, B) y = Add(a, b)"
    return parse(f"(float[n,{width}] x) => (float[n,{width}] y) {{ {body} }}", **weights)


def save_in_three_files(folder, version):
    """Writes `two_weights` as m.onnx, with its weights in the files A and B."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in "AB":
        (folder / name).unlink(missing_ok=True)
    path = folder / "m.onnx"
    onnx.save(two_weights(version), path, save_as_external_data=True, all_tensors_to_one_file=False)
    return path


def version_of(session):
    return session.run(ROW, ["y"])["y"][0, 0] / (2 * WIDTH)
