"""`make install`, and then C and C++ projects outside the checkout, after the prefix was moved."""

import json
import os
import shlex
import shutil
import sys

import pytest

from tests.pytorch.support import scaler
from tests.toolchain import ROOT, library, run

CMAKE_PROJECT = """cmake_minimum_required(VERSION 3.16)
project(app CXX)
find_package(ferrule {version} REQUIRED)
add_executable(app app.cpp)
target_compile_features(app PRIVATE cxx_std_17)
target_link_libraries(app PRIVATE ferrule::ferrule)
"""
CPP_PROGRAM = """#include <ferrule.hpp>
#include <iostream>
int main(int, char** argv) {
  ferrule::Session session(argv[1], {{"isolated", true}});
  std::cout << session.run(session.sample())["y"].at<float>({0, 0});
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, stranger):
    folder = tmp_path_factory.mktemp("install")
    run(
        "make",
        "install",
        f"PREFIX={folder}/first place",
        f"NATIVE={library().parent}",
        cwd=ROOT,
        env=stranger,
    )
    return (folder / "first place").rename(folder / "moved")


@pytest.fixture
def bare(tmp_path):
    return {"PATH": os.environ["PATH"], "HOME": tmp_path}


def test_pkg_config_builds_a_c_program(prefix, bare, models, tmp_path):
    shutil.copy(ROOT / "examples/digits/digits.c", tmp_path)
    flags = run(
        "pkg-config",
        "--cflags",
        "--libs",
        "ferrule",
        env=bare | {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"},
    )
    run("cc", "digits.c", *shlex.split(flags), "-o", "digits", cwd=tmp_path, env=bare)
    assert "[libferrule.so.1]" in run("readelf", "--dynamic", tmp_path / "digits")
    images = models / "digits.txt"
    found = run(
        tmp_path / "digits", models / "digits.onnx", images, env=bare | {"LD_LIBRARY_PATH": prefix / "lib"}
    )
    pairs = zip(found.splitlines(), images.read_text().splitlines(), strict=True)
    assert sum(answer[0] == image[0] for answer, image in pairs) > 340


def test_cmake_builds_a_cpp_program_that_finds_the_worker(prefix, bare, models, tmp_path):
    (tmp_path / "app.cpp").write_text(CPP_PROGRAM)
    configure = ["cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}"]
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_PROJECT.format(version="99"))
    assert "compatible" in run(*configure, env=bare, status=1)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_PROJECT.format(version="0.1"))
    run(*configure, env=bare)
    run("cmake", "--build", tmp_path / "build", env=bare)
    assert run(tmp_path / "build/app", models / "scale_3.onnx", env=bare) == "3"


def test_the_command_finds_the_runtime_even_through_a_link(prefix, bare, models, tmp_path):
    (tmp_path / "ferrule").symlink_to(prefix / "bin/ferrule")
    assert "probabilities" in run(tmp_path / "ferrule", "inspect", models / "digits.onnx", env=bare)


def test_the_command_finds_the_library_for_a_python_worker(prefix, bare, tmp_path):
    words = "x=[[1, 2, 3]]", "-O", "trust_package=true", "-O", f"python={sys.executable}", "--json"
    printed = run(prefix / "bin/ferrule", "run", scaler(tmp_path), *words, env=bare)
    assert json.loads(printed) == {"y": [[2, 4, 6]]}


def test_the_licences_are_installed(prefix):
    names = {path.name for path in prefix.rglob("*")}
    assert {
        "LICENSE-MIT",
        "LICENSE-APACHE",
        "onnxruntime-LICENSE.txt",
        "onnxruntime-ThirdPartyNotices.txt",
    } <= names


def test_a_missing_prerequisite_is_named_with_its_remedy(tmp_path):
    for program in ("bash", "uname"):
        (tmp_path / program).symlink_to(shutil.which(program))
    message = run(ROOT / "tools/need.sh", "cargo", "mvn", env={"PATH": tmp_path}, status=1)
    assert "rustup.rs" in message and "apt install maven" in message
