"""How the library finds ONNX Runtime, and what it says when it cannot."""

import shutil
from pathlib import Path

import onnxruntime
import pytest
import tomllib

from tests.toolchain import ROOT, build, library, run

PROGRAMS = Path(__file__).with_name("programs")
NOT_FOUND, UNSUPPORTED = 4, 6


@pytest.fixture(scope="module")
def open_model(tmp_path_factory, models):
    program = build([PROGRAMS / "open.c"], tmp_path_factory.mktemp("open") / "open")
    return lambda status, **env: run(program, models / "relu.onnx", env=env, status=status, timeout=60)


def test_the_runtime_beside_the_library_needs_no_setting(open_model):
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert open_model(0) == f"{version} {onnxruntime.__version__}\n"


def test_another_build_of_the_runtime_can_be_named(open_model):
    theirs = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*"))
    assert onnxruntime.__version__ in open_model(0, FERRULE_ONNXRUNTIME=theirs)


def test_a_library_without_its_runtime_names_the_path_and_the_fix(open_model, tmp_path):
    shutil.copy(library(), tmp_path / "libferrule.so.1")
    message = open_model(NOT_FOUND, LD_LIBRARY_PATH=tmp_path)
    assert str(tmp_path) in message and "FERRULE_ONNXRUNTIME" in message


def test_a_named_runtime_that_is_missing_is_not_replaced_by_the_bundled_one(open_model, tmp_path):
    message = open_model(NOT_FOUND, FERRULE_ONNXRUNTIME=tmp_path / "absent.so")
    assert str(tmp_path / "absent.so") in message and "FERRULE_ONNXRUNTIME" in message


def test_a_runtime_that_is_too_old_is_named_with_its_version(open_model, tmp_path):
    old = tmp_path / "libold.so"
    run("cc", "-shared", "-fPIC", PROGRAMS / "old_runtime.c", "-o", old)
    message = open_model(UNSUPPORTED, FERRULE_ONNXRUNTIME=old)
    assert str(old) in message and "1.10.0" in message
