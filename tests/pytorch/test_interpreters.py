"""Which interpreter runs a model, and whether it has what the package asks for."""

import json
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

import ferrule
import numpy as np
import pytest

from tests.packages.support import adder, spec
from tests.toolchain import library, run

from .support import TORCH, WITH_NUMPY, X, python_package, scaler, torch_models, wait_for

COMMAND = library().with_name("ferrule")


def environment(folder, with_numpy=True):
    """A virtual environment that has nothing else."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    (site,) = folder.glob("lib/*/site-packages")
    for path in Path(np.__file__).parents[1].glob("numpy*") if with_numpy else ():
        (site / path.name).symlink_to(path)
    return folder


def test_the_interpreter_is_the_first_that_is_named_and_needs_no_ferrule(tmp_path):
    code = """
    import importlib.util
    assert importlib.util.find_spec("ferrule") is None
    def run(x): return sys.prefix
    """
    folder = python_package(tmp_path / "p", code, outputs=[spec("prefix", [], "string")])
    names = ["option", "variable", "active", "conda", "on path"]
    option, variable, active, conda, on_path = (environment(tmp_path / name) for name in names)
    variables = {"FERRULE_PYTHON": variable / "bin/python", "VIRTUAL_ENV": active, "CONDA_PREFIX": conda}
    # Neither is taken from the working directory.
    (tmp_path / "json.py").write_text("raise SystemExit(1)")
    (tmp_path / "python3").symlink_to(option)

    def chosen(*words):
        words = "run", folder, "x=[[1, 2, 3]]", "--json", "-O", "trust_package=true", *words
        printed = run(COMMAND, *words, env={"PATH": on_path / "bin", **variables}, cwd=tmp_path)
        return Path(json.loads(printed)["prefix"]).name

    found = [chosen("-O", "python=option")]
    for name in list(variables):
        found.append(chosen())
        del variables[name]
    assert [*found, chosen()] == names


def test_a_python_host_uses_its_own_interpreter(tmp_path, monkeypatch):
    monkeypatch.delenv("FERRULE_PYTHON", raising=False)
    monkeypatch.setenv("VIRTUAL_ENV", "/no/such/environment")
    assert ferrule.Session(scaler(tmp_path), trust_package=True).metadata["python"] == sys.executable


def test_a_missing_interpreter_or_library_says_what_to_do(tmp_path):
    folder = scaler(tmp_path / "p")
    for missing in ("/no/such/python", "no-such-python"):
        with pytest.raises(
            ferrule.NotFoundError, match=f'{missing}".*set the option "python", or FERRULE_PYTHON'
        ):
            ferrule.Session(folder, trust_package=True, python=missing)
    with pytest.raises(ferrule.NotFoundError, match=r'bare/bin/python" has no module "numpy"; install it'):
        ferrule.Session(folder, trust_package=True, python=environment(tmp_path / "bare", with_numpy=False))
    with pytest.raises(ferrule.NotFoundError, match='has no module "torch"; install it') as raised:
        ferrule.Session(torch_models() / "traced.pt", **WITH_NUMPY)
    assert raised.value.option == "python"


def test_a_script_may_start_the_interpreter_if_it_uses_exec(tmp_path):
    folder, script = scaler(tmp_path / "p"), tmp_path / "start"
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    script.chmod(0o755)
    assert ferrule.Session(folder, trust_package=True, python=script).run({"x": X})["y"][1, 2] == 10
    script.write_text(f'#!/bin/sh\n"{sys.executable}" "$@" || exit\n')
    with pytest.raises(ferrule.WorkerError, match="must use `exec`"):
        ferrule.Session(folder, trust_package=True, python=script)


def test_requirements_that_are_met_pass_in_every_form(tmp_path):
    major = np.__version__.split(".")[0]
    lock = f"""\ufeff# Written by pip-compile
--index-url https://example.invalid/simple
NumPy=={np.__version__}.0+local \\
    --hash=sha256:00
Scikit_Learn[extra] == {version("scikit-learn")}  # via nothing
numpy=={major}.*
pandas==0.1 ; python_version < "3"
pandas=={version("pandas")} ; python_version >= "3"
only-for-windows==1.0 ; sys_platform == "win32"
pytest>=1
git+https://example.invalid/repository.git
"""
    files = {"0/requirements.lock": lock.encode()}
    folder = scaler(tmp_path, files=files, platform_version_semver=f"^{platform.python_version()}")
    assert ferrule.Session(folder, **WITH_NUMPY).run({"x": X})["y"][1, 2] == 10


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (
            {"files": {"0/requirements.lock": b"numpy==1.18.0\nabsent==2.0\n"}},
            f"numpy 1.18.0, but {np.__version__} is installed; for absent 2.0, but it is not installed",
        ),
        ({"platform_version_semver": "2.7.x"}, f"Python 2.7.x, but this is {platform.python_version()}"),
    ],
)
def test_a_mismatch_names_both_versions_before_any_code_runs(asked, words, tmp_path, caplog):
    marker = tmp_path / "imported"
    folder = python_package(tmp_path / "p", f"open({str(marker)!r}, 'w')\ndef run(x): return x", **asked)
    with pytest.raises(ferrule.UnsupportedError, match=f'{words}.*set "ignore_versions"') as raised:
        ferrule.Session(folder, **WITH_NUMPY)
    assert raised.value.option == "ignore_versions"
    assert not marker.exists()
    assert ferrule.Session(folder, ignore_versions=True, **WITH_NUMPY).run({"x": X})["y"][1, 2] == 5
    wait_for(lambda: words in caplog.text)


def test_the_option_to_go_on_serves_onnx_packages_too(tmp_path):
    session = ferrule.Session(adder(tmp_path, platform_version_semver="0.1"), ignore_versions=True)
    assert session.run({"x": X, "y": X})["out"][1, 2] == 10


def test_doctor_reports_the_interpreter_and_pytorch():
    def checks(python):
        printed = run(COMMAND, "doctor", "--json", env=os.environ | {"FERRULE_PYTHON": python})
        found = {check["name"]: (check["works"], check["detail"]) for check in json.loads(printed)["checks"]}
        return found["python"], found.get("pytorch")

    python, pytorch = checks(sys.executable)
    assert python == (True, f"{platform.python_version()} at {sys.executable}, with NumPy {np.__version__}")
    assert not pytorch[0] and 'has no module "torch"; install it' in pytorch[1]
    works, detail = checks(TORCH)[1]
    (installed,) = {path.name.split("-")[1] for path in TORCH.glob("lib/*/site-packages/torch-*-info")}
    assert works and detail.startswith(installed.split("+")[0].removesuffix(".dist")) and "on cpu" in detail
    (works, detail), _ = checks("/no/such/python")
    assert not works and "FERRULE_PYTHON" in detail
