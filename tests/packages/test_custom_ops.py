"""Native libraries inside packages."""

import subprocess

import ferrule
import numpy as np
import pytest

from .support import HERE, TENSORFLOW, package, spec, zipped


def compile_library(folder, source, *flags):
    library = (folder / source).with_suffix(".so")
    strict = ["-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *strict, "-shared", "-fPIC", HERE / source, "-o", library, *flags], check=True)
    return library


@pytest.mark.parametrize("isolated", [False, True])
def test_a_packed_library_is_loaded_only_with_trust(isolated, models, tmp_path):
    marker = tmp_path / "used"
    library = compile_library(tmp_path, "marker.c", f'-DMARKER="{marker}"')
    ferrule.pack(models / "relu.onnx", tmp_path / "p.zip", session_options={"custom_ops": library})
    library.unlink()
    marker.rmdir()
    with pytest.raises(ferrule.ModelError, match=r"0/ops/marker\.so is native code.*trust_package"):
        ferrule.Session(tmp_path / "p.zip", isolated=isolated)
    assert not marker.exists()
    ferrule.Session(tmp_path / "p.zip", isolated=isolated, trust_package=True).close()
    assert marker.exists()


def test_a_tensorflow_operator_runs_from_a_zip_in_any_number_of_sessions_and_from_the_option(tf, tmp_path):
    (wheel,) = TENSORFLOW.glob("lib/*/site-packages/tensorflow")
    flags = [
        "-isystem",
        wheel / "include",
        "-L",
        wheel,
        "-l:libtensorflow_framework.so.2",
        "-l:libtensorflow_cc.so.2",
    ]
    files = {
        "0/data/model.pb": tf / "twice.pb",
        "0/ops/twice.so": compile_library(tmp_path, "twice.cpp", *flags),
    }
    specs = [spec("x", ["n"])], [spec("y", ["n"])]
    archive = zipped(package(tmp_path / "p", "tensorflow", *specs, files, custom_ops=["twice.so"]))
    with pytest.raises(ferrule.ModelError, match=r"twice\.so is native code"):
        ferrule.Session(archive)
    for isolated in (False, False, True):
        with ferrule.Session(archive, trust_package=True, isolated=isolated) as session:
            assert session.run({"x": np.float32([1, -3])})["y"].tolist() == [2, -6]

    with pytest.raises(ferrule.ModelError, match='set the option "custom_ops"') as missing:
        ferrule.Session(tf / "twice.pb", isolated=True)
    assert missing.value.option == "custom_ops"
    with ferrule.Session(tf / "twice.pb", isolated=True, custom_ops=files["0/ops/twice.so"]) as session:
        assert [y.tolist() for y in session.run({"x": np.float32([1, -3])}).values()] == [[2, -6]]
