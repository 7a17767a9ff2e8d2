"""Ferrule needs only the C and C++ libraries: no /proc, /dev, shell or locale."""

import json
import re
import shutil
import subprocess

import ferrule
import onnx
import pytest

from tests import toolchain
from tests.models._build import parse
from tests.packages.test_custom_ops import compile_library

from .loading import two_weights


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A root that holds Ferrule in /opt, the libraries that it links, and a false runtime in /work."""
    if subprocess.run(["unshare", "--map-root-user", "chroot", "/", "true"], capture_output=True).returncode:
        pytest.skip("this user may not change the root, even in a user namespace")
    root = tmp_path_factory.mktemp("root")
    shutil.copytree(toolchain.library().parent, root / "opt", ignore=shutil.ignore_patterns("*_jni.so"))
    toolchain.build([toolchain.ROOT / "tests/c/programs/open.c"], root / "open")
    linked = toolchain.run("ldd", root / "opt/ferrule", root / "opt/libonnxruntime_ferrule.so")
    for library in re.findall(r"(/\S+) \(0x", linked):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    for folder in ("work", "tmp", "bin"):
        (root / folder).mkdir(exist_ok=True)
    (root / "bin/ferrule").symlink_to("/opt/ferrule")
    (root / "work/libonnxruntime_ferrule.so").write_text("never loaded")
    onnx.save(two_weights(1, 400), root / "work/m.onnx")
    return root


def run_in(root, *command, **env):
    chroot = [shutil.which("unshare"), "--map-root-user", f"--root={root}", "--wd=/work"]
    printed = toolchain.run(*chroot, *command, env={"PATH": "/bin", **env})
    # ONNX Runtime writes this to standard error, and goes on.
    return re.sub(r"Error in cpuinfo: .*\n", "", printed)


@pytest.mark.parametrize("program", ["/opt/ferrule", "../opt/ferrule", "ferrule"])
def test_the_command_finds_its_own_runtime(program, root):
    assert "It runs on the inputs" in run_in(root, program, "check", "m.onnx")


@pytest.mark.parametrize("folder", ["/opt", "../opt"])
def test_the_library_finds_its_own_runtime(folder, root):
    assert ferrule.runtime_version() in run_in(root, "/open", "m.onnx", LD_LIBRARY_PATH=folder)


@pytest.mark.parametrize("option", ["isolated=true", "cache_dir=cache", "threads=2"])
def test_a_model_runs(option, root):
    row = json.dumps([[1] * 400])
    for _ in range(2):
        printed = run_in(root, "ferrule", "run", "m.onnx", row, "--json", "-O", option)
        assert json.loads(printed) == {"y": [[800] * 400]}


def test_a_text_model_runs(root):
    graph = '(string[1] x) => (string[1] y) { y = StringNormalizer<case_change_action="LOWER">(x) }'
    onnx.save(parse(graph), root / "work/text.onnx")
    printed = run_in(root, "ferrule", "run", "text.onnx", '["Ab"]', "--json", "-O", "log_level=warning")
    warning, result = printed.splitlines()
    assert "en_US.UTF-8 is not installed" in warning
    assert json.loads(result) == {"y": ["ab"]}


def test_the_operator_library_of_a_package_loads(root, models, tmp_path, monkeypatch):
    library = compile_library(tmp_path, "marker.c", '-DMARKER="used"')
    monkeypatch.chdir(tmp_path)
    ferrule.pack(models / "relu.onnx", root / "work/p.zip", session_options={"custom_ops": library})
    run_in(root, "ferrule", "check", "p.zip", "-O", "trust_package=true")
    assert (root / "work/used").exists()
