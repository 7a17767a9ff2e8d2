"""Installs through pip and Cargo, used from outside the checkout. The wheel has tests in python-ctypes."""

import re
import shutil
import sys

from tests.toolchain import ROOT, library, run

PYTHON_PROGRAM = """
import sys, ferrule
assert ferrule.__file__.startswith(sys.prefix)
with ferrule.Session(sys.argv[1], isolated=True) as session:
    print(session.run({"x": [[1, 2, 3, 4]]})["y"].tolist())
"""


def test_pip_builds_and_installs_from_a_git_url(stranger, repository, quick_cargo, models, tmp_path):
    environment = stranger | {"TMPDIR": quick_cargo, "CARGO_TARGET_DIR": quick_cargo / "target"}
    requirement = f"git+{repository}#subdirectory=python-ctypes"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv", env=environment)
    python = tmp_path / "venv/bin/python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-compile",
        requirement,
        env=environment,
        timeout=1500,
    )
    bare = {"HOME": tmp_path}
    assert (
        run(python, "-c", PYTHON_PROGRAM, models / "scale_2.onnx", cwd=tmp_path, env=bare)
        == "[[2.0, 4.0, 6.0, 8.0]]\n"
    )
    assert "probabilities" in run(
        tmp_path / "venv/bin/ferrule", "inspect", models / "digits.onnx", cwd=tmp_path, env=bare
    )


def test_the_core_is_a_git_dependency(stranger, repository, quick_cargo, models):
    """Builds the Rust example in docs/rust.md."""
    blocks = dict(re.findall(r"(?ms)^```(toml|rust)\n(.*?)^```", (ROOT / "docs/rust.md").read_text()))
    project = quick_cargo / "app"
    (project / "src").mkdir(parents=True)
    dependencies = re.sub(r'git = "[^"]*"', f'git = "{repository}"', blocks["toml"])
    (project / "Cargo.toml").write_text(
        f'[package]\nname = "app"\nversion = "1.0.0"\nedition = "2024"\n{dependencies}'
    )
    (project / "src/main.rs").write_text(blocks["rust"])
    # For the versions that are already compiled.
    shutil.copy(ROOT / "Cargo.lock", project)
    run(
        "cargo",
        "build",
        "--release",
        cwd=project,
        env=stranger | {"CARGO_TARGET_DIR": quick_cargo / "target"},
        timeout=1500,
    )

    program = shutil.copy(quick_cargo / "target/release/app", project)
    shutil.copy(models / "scale_2.onnx", project / "model.onnx")
    assert "FERRULE_ONNXRUNTIME" in run(program, cwd=project, env={}, status=1)
    (project / "libonnxruntime_ferrule.so").symlink_to(library().with_name("libonnxruntime_ferrule.so"))
    assert run(program, cwd=project, env={}) == "[[2, 4, 6, 8]]\n"
