"""The examples of docs/pytorch.md. The Java one runs on the jar, as users have it."""

import json
import os
import re
import sys

from tests.packages.support import write
from tests.toolchain import ROOT, library, run

from .support import TORCH

PAGE = (ROOT / "docs/pytorch.md").read_text(encoding="utf-8")
JAVA = """import dev.ferrule.*; import java.nio.file.*; import java.util.*;
class Example { public static void main(String[] arguments) { %s } }"""


def first_block(language):
    return re.search(rf"(?ms)^```{language}\n(.*?)^```", PAGE)[1]


def test_a_file_that_python_saves_runs_from_python_and_from_java(tmp_path):
    python, java = first_block("python"), first_block("java")
    (tmp_path / "venv").symlink_to(TORCH)
    (tmp_path / "Example.java").write_text(JAVA % java)
    flags = "-XX:TieredStopAtLevel=1", "--enable-native-access=ALL-UNNAMED", f"-Dferrule.tmpdir={tmp_path}"
    printed = [
        run(TORCH / "bin/python", "-W", "ignore", "-c", python, cwd=tmp_path),
        run("java", *flags, "-cp", ROOT / "dist/ferrule.jar", "Example.java", cwd=tmp_path),
    ]
    assert printed == re.findall(r"(?:#|//) prints (.*\n)", python + java)


def test_the_python_package_gives_what_the_page_shows(tmp_path):
    files = re.findall(r"(?ms)^`(greeter/\S+)`\n\n```\w+\n(.*?)^```", PAGE)
    write(tmp_path, {name: text.encode() for name, text in files})
    command, shown = first_block("console").removeprefix("$ ").splitlines()
    environment = {"PATH": f"{library().parent}:{os.environ['PATH']}", "FERRULE_PYTHON": sys.executable}
    assert json.loads(run("sh", "-c", command, cwd=tmp_path, env=environment)) == json.loads(shown)
