"""The wheel, and installs from outside the checkout with a clean environment."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import ferrule
import numpy as np
import pytest

from tests import target
from tests.pytorch.support import scaler

from .support import model

pytestmark = target.needs_linux_tools

ROOT = Path(__file__).parents[2]
NATIVE = Path(os.environ["FERRULE_LIBRARY"]).parent
USE = f"""
import ferrule, numpy
for isolated in (False, True):
    session = ferrule.Session({str(model("scale_2"))!r}, isolated=isolated)
    assert session.submit({{"x": [[1, 2, 3, 4]]}}).result()["y"].tolist() == [[2, 4, 6, 8]]
print(*{{line.split()[-1] for line in open("/proc/self/maps") if "libferrule" in line or "libonnx" in line}})
"""


def run(*command, **keywords):
    done = subprocess.run(command, capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(*arguments, **env):
    """Without an index or build isolation: the build's requirements are those of the tests."""
    options = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("FERRULE", "PYTHONPATH"))}
    run(sys.executable, "-m", "pip", *arguments, *options, env=kept | env)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a git URL, in a repository whose `make native` gives the files that are already built."""
    folder = tmp_path_factory.mktemp("wheel")
    repository = folder / "repository"
    shutil.copytree(
        ROOT / "python-ctypes", repository / "python-ctypes", ignore=shutil.ignore_patterns(".*", "*.pyc")
    )
    for name in ("Cargo.toml", "LICENSE-MIT", "LICENSE-APACHE"):
        shutil.copy(ROOT / name, repository)
    (repository / "Makefile").write_text(f"native:\n\tmkdir build && ln -s '{NATIVE}' build/native\n")
    for step in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "all"],
    ):
        run("git", *step, cwd=repository)
    pip("wheel", "--wheel-dir", folder, f"git+{repository.as_uri()}#subdirectory=python-ctypes")
    (path,) = folder.glob("*.whl")
    return path


def test_the_tag_names_the_glibc_that_the_binaries_need(wheel, tmp_path):
    tag = re.fullmatch(
        rf"ferrule-{ferrule.__version__}-py3-none-manylinux_2_(\d+)_{target.PROCESSOR}\.whl", wheel.name
    )
    zipfile.ZipFile(wheel).extractall(tmp_path)
    native = tmp_path / "ferrule" / "_native"
    binaries = [path for path in native.iterdir() if path.read_bytes()[:4] == b"\x7fELF"]
    needed = re.findall(r"GLIBC_2\.(\d+)", run("objdump", "--private-headers", *binaries))
    assert len(binaries) == 5 and int(tag[1]) == max(28, *map(int, needed))
    notices = {
        "LICENSE-MIT",
        "LICENSE-APACHE",
        "onnxruntime-LICENSE.txt",
        "onnxruntime-ThirdPartyNotices.txt",
    }
    assert (
        notices <= {path.name for path in native.iterdir()} and (tmp_path / "ferrule" / "py.typed").exists()
    )


def test_an_install_is_self_contained_and_has_the_command(wheel, tmp_path):
    venv = tmp_path / "my venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (site,) = venv.glob("lib/*/site-packages")
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (site / path.name).symlink_to(path)
    pip("--python", venv / "bin/python", "install", wheel)
    libraries = run(venv / "bin/python", "-c", USE, cwd=tmp_path, env={})
    assert libraries.count("ferrule/_native/") == len(libraries.split()) >= 2
    assert "float32[batch, 4]" in run(venv / "bin/ferrule", "inspect", model("scale_2"), cwd=tmp_path, env={})

    package = scaler(tmp_path / "package")
    opening = f"import ferrule; session = ferrule.Session('{package}', trust_package=True)"
    script = opening + "; print(session.run({'x': [[1, 2, 3]]})['y'])"
    assert run(venv / "bin/python", "-c", script, cwd=tmp_path, env={}) == "[[2. 4. 6.]]\n"
    words = "run", package, "x=[[1, 2, 3]]", "-O", "trust_package=true", "--json"
    assert json.loads(run(venv / "bin/ferrule", *words, cwd=tmp_path, env={})) == {"y": [[2, 4, 6]]}
