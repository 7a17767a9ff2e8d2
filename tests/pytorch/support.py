"""Python packages made by hand, and PyTorch's models with its own results."""

import functools
import hashlib
import os
import shutil
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from tests import models, target
from tests.packages.support import package, read_recording, spec
from tests.toolchain import ROOT, WARNINGS, run

HERE = Path(__file__).parent
TORCH = ROOT / "build/venv-torch"
WITH_TORCH = {"trust_package": True, "python": TORCH}
# The tests' own interpreter has NumPy but no PyTorch, and so starts quickly.
WITH_NUMPY = {"trust_package": True, "python": target.worker_python()}
X = np.arange(6, dtype=np.float32).reshape(2, 3)
ROWS = ["rows", 3]


def python_package(folder, code, inputs=None, outputs=None, files=None, **config):
    """A package with this code. Unless the code has its own `load`, the model is its function `run`."""
    code = "import os, signal, sys, time\nimport numpy as np\ndef load(data): return run\n" + textwrap.dedent(
        code
    )
    entrypoint = {"entrypoint_package": "model", "entrypoint": "load"}
    files = {"0/config.json": entrypoint, "0/code/model.py": code.encode(), **(files or {})}
    return package(
        folder, "python", inputs or [spec("x", ROWS)], outputs or [spec("y", ROWS)], files, **config
    )


def scaler(folder, factor=2, **more):
    return python_package(folder, f"def run(x): return {{'y': x * {factor}}}", **more)


def torchscript_package(folder, name, inputs, outputs, files=None, **config):
    files = {"0/data/model.pt": torch_models() / f"{name}.pt", **(files or {})}
    return package(folder, "torchscript", inputs, outputs, files, **config)


@functools.cache
def torch_models():
    """The folder that oracle.py fills. It is slow to make, so it is kept between runs."""
    if not (TORCH / "bin/python").exists():
        pytest.fail(f"{TORCH} is missing: run `make venv-torch`", pytrace=False)
    script, operator, folder = HERE / "oracle.py", HERE / "triple.c", models.default_folder() / "pytorch"
    data = [f"{os.environ['FERRULE_TEST_DATA']}/neuropod"] if "FERRULE_TEST_DATA" in os.environ else []
    recipe = b"".join(
        path.read_bytes()
        for path in (script, operator, HERE / "scoring.py", ROOT / "tools/requirements-torch.txt")
    )
    stamp = folder / hashlib.sha256(recipe + str(data).encode()).hexdigest()
    # Spark's tests run beside the others, and need these models too.
    with FileLock(folder.with_suffix(".lock")):
        if not stamp.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            # conda-forge keeps PyTorch's libraries in the first place, and the wheel in the second.
            places = [f"-L{place}" for place in (TORCH / "lib", *TORCH.glob("lib/*/site-packages/torch/lib"))]
            run(
                "cc",
                *WARNINGS,
                "-shared",
                "-fPIC",
                operator,
                *places,
                "-ltorch_cpu",
                "-o",
                folder / "triple.so",
            )
            run(TORCH / "bin/python", script, folder, *data)
            stamp.touch()
    return folder


def recorded(name):
    """The inputs that PyTorch was given, and the outputs that it gave."""
    return read_recording(torch_models() / f"{name}.npz")


def assert_same(outputs, expected):
    assert list(outputs) == list(expected)
    for name, value in expected.items():
        if value.dtype.kind == "f":
            np.testing.assert_allclose(outputs[name], value, rtol=1e-5, atol=1e-6, strict=True)
        else:
            np.testing.assert_array_equal(outputs[name], value, strict=True)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
