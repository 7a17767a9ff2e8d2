"""Packages made by hand, and TensorFlow's models with its own results."""

import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests import models
from tests.models._build import parse

HERE = Path(__file__).parent
TENSORFLOW = HERE.parents[1] / "build/venv-tensorflow"
ADD = "(float[?,?] x, float[?,?] y) => (float[?,?] out) { out = Add(x, y) }"


def spec(name, shape, dtype="float32"):
    return {"name": name, "dtype": dtype, "shape": shape}


def write(folder, files):
    """Writes files, each given as bytes, as a path to copy, or as a value to store as JSON."""
    for name, contents in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, Path):
            (shutil.copytree if contents.is_dir() else shutil.copyfile)(contents, path)
        else:
            path.write_bytes(contents if isinstance(contents, bytes) else json.dumps(contents).encode())
    return folder


def package(folder, platform, inputs, outputs, files, **config):
    config = {"name": "by_hand", "platform": platform, "input_spec": inputs, "output_spec": outputs, **config}
    return write(folder, {"config.json": config, **files})


def adder(folder, graph=ADD, **config):
    """An ONNX package in which x and y, both [rows, columns], add up to out."""
    x, y, out = (spec(name, ["rows", "columns"]) for name in ("x", "y", "out"))
    return package(
        folder, "onnx", [x, y], [out], {"0/data/model.onnx": parse(graph).SerializeToString()}, **config
    )


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def add_manifest(folder):
    sums = {name: hashlib.sha256(data).hexdigest() for name, data in contents(folder).items()}
    return write(folder, {"manifest.json": {"manifest_version": 1, "files": sums}})


def zipped(folder, prefix="", extra=None, compression=zipfile.ZIP_DEFLATED):
    path = folder.with_suffix(".zip")
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in {**{prefix + n: d for n, d in contents(folder).items()}, **(extra or {})}.items():
            archive.writestr(name, data)
    return path


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


def python(script, *arguments, interpreter=sys.executable, **environment):
    """Runs a script in a new interpreter, without the variables given as None."""
    environment = {key: str(value) for key, value in (os.environ | environment).items() if value is not None}
    command = [interpreter, "-c", f"import sys, ferrule, numpy as np\n{script}", *map(str, arguments)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result


@functools.cache
def tensorflow_models():
    """The folder that tensorflow_oracle.py fills. It is slow to make, so it is kept between runs."""
    if not (TENSORFLOW / "bin/python").exists():
        pytest.fail(f"{TENSORFLOW} is missing: run `make venv-tensorflow`", pytrace=False)
    script, folder = HERE / "tensorflow_oracle.py", models.default_folder() / "tensorflow"
    data = [f"{os.environ['FERRULE_TEST_DATA']}/neuropod"] if "FERRULE_TEST_DATA" in os.environ else []
    recipe = script.read_bytes() + (HERE.parents[1] / "tools/requirements-tensorflow.txt").read_bytes()
    stamp = folder / hashlib.sha256(recipe + str(data).encode()).hexdigest()
    if not stamp.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        subprocess.run([TENSORFLOW / "bin/python", script, folder, *data], check=True)
        stamp.touch()
    return folder


def recorded(name):
    """The inputs that TensorFlow was given, and the outputs that it gave."""
    return read_recording(tensorflow_models() / f"{name}.npz")


def read_recording(path):
    """The arrays whose names start with `in.`, and those whose names start with `out.`."""
    with np.load(path) as file:
        arrays = {
            key: value.astype(object) if value.dtype.kind == "U" else value for key, value in file.items()
        }
    return [
        {k.removeprefix(side): v for k, v in arrays.items() if k.startswith(side)} for side in ("in.", "out.")
    ]


def twin_classifiers(folder):
    """The Keras classifier as a TensorFlow package and as an ONNX package, under one spec."""
    specs = [spec("features", ["batch", 4])], [spec("scores", ["batch", 3])]
    graph = """(float[n,4] features) => (float[n,3] scores) {
        linear = Gemm(features, w0, b0)
        hidden = Relu(linear)
        logits = Gemm(hidden, w1, b1)
        scores = Softmax(logits)
    }"""
    with np.load(tensorflow_models() / "keras.npz") as file:
        model = parse(graph, **{name: file[name] for name in ("w0", "b0", "w1", "b1")})
    return (
        package(
            folder / "on_tensorflow",
            "tensorflow",
            *specs,
            {"0/data/savedmodel": tensorflow_models() / "keras"},
        ),
        package(folder / "on_onnx", "onnx", *specs, {"0/data/model.onnx": model.SerializeToString()}),
    )
