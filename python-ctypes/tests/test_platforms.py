"""What must hold on every platform, and goes wrong most easily on Windows."""

import os
import shutil
from pathlib import Path

import ferrule
import numpy as np
import pytest
from ferrule import Session

from tests import target

from .support import MODELS, model, script

NATIVE = Path(os.environ["FERRULE_LIBRARY"]).parent
FOLDER = "модель 模型 نموذج 🙂"
ROW = {"x": [[1, 2, 3, 4]]}


def test_paths_may_be_in_any_script(tmp_path, isolated):
    folder = tmp_path / FOLDER
    folder.mkdir()
    for name in ("external.onnx", "external.data"):
        shutil.copy(MODELS / name, folder)
    with Session(model("external"), engine="onnxruntime") as original:
        inputs = original.sample()
        expected = original.run(inputs)
    ferrule.pack(folder / "external.onnx", folder / "πακέτο")
    options = {"isolated": isolated, "engine": "onnxruntime", "cache_dir": folder / "кэш"}
    for path in (folder / "external.onnx", folder / "πακέτο"):
        with Session(path, **options) as session:
            np.testing.assert_allclose(session.run(inputs)["y"], expected["y"], atol=1e-6)
            assert FOLDER in session.files[0]
    with Session(folder / "external.onnx", isolated=isolated, profile=folder / "след.json") as session:
        session.run(inputs)
        session.end_profiling()
    assert (folder / "след.json").stat().st_size > 0
    with pytest.raises(ferrule.NotFoundError, match=FOLDER):
        Session(folder / "missing.onnx")


def test_the_library_works_from_such_a_folder_and_ignores_other_runtimes(tmp_path):
    folder = shutil.copytree(
        NATIVE, tmp_path / FOLDER, ignore=shutil.ignore_patterns("*jni*", "ferrule", "ferrule.exe")
    )
    # Decoys, where Windows would look for a DLL or a program that is asked for by name.
    for name in ("onnxruntime.dll", "onnxruntime_ferrule.dll", "ferrule-worker.exe", "msvcp140_1.dll"):
        (tmp_path / name).write_text("no program")
    code = """
        for isolated in (False, True):
            session = ferrule.Session(model("scale_2"), engine="onnxruntime", isolated=isolated)
            assert session.run({"x": ROW})["y"][0, 0] == 2
    """
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    script(code, cwd=tmp_path, env={"FERRULE_LIBRARY": folder / target.LIBRARY, "PATH": path})


@pytest.mark.parametrize("engine", ["builtin", "onnxruntime"])
def test_a_model_can_be_replaced_and_removed_while_it_is_open(tmp_path, engine, isolated):
    path = Path(shutil.copy(model("scale_2"), tmp_path / "model.onnx"))
    with Session(path, engine=engine, isolated=isolated) as session:
        os.replace(shutil.copy(model("scale_3"), tmp_path / "next.onnx"), path)
        assert session.run(ROW)["y"][0, 0] == 2
        session.reload(path)
        path.unlink()
        assert session.run(ROW)["y"][0, 0] == 3


@pytest.mark.parametrize("name", ["package", "package.zip"])
def test_a_package_can_be_packed_again_while_it_is_open(tmp_path, name):
    ferrule.pack(model("scale_2"), tmp_path / name)
    with Session(tmp_path / name) as session:
        ferrule.pack(model("scale_3"), tmp_path / name)
        session.reload(tmp_path / name)
        assert session.run(ROW)["y"][0, 0] == 3
    assert [path.name for path in tmp_path.iterdir()] == [name]
