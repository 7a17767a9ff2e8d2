"""Runs the commands of docs/cli.md."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image

PAGE = (Path(__file__).parents[2] / "docs/cli.md").read_text()
SESSIONS = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL))
EXAMPLES = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", SESSIONS, re.MULTILINE)
# What these print depends on the machine.
VARYING = ("ferrule bench", "ferrule tune", "ferrule doctor")


def words(text):
    """The text without its folders and fractions, whose last digits differ between processors."""
    text = re.sub(r"(?<= )/\S*/", "", text)
    return re.sub(r"-?\d+(\.\d+)?e-\d+|-?\d+\.\d+", " # ", text).split()


def test_the_examples_print_what_the_page_shows(ferrule, models):
    for name in ("digits.onnx", "zipmap.onnx", "add.onnx", "convnet.prototxt", "convnet.caffemodel"):
        Path(name).symlink_to(models / name)
    Path("resnet-50").symlink_to(models / "image_folder")
    np.save("pixels.npy", np.loadtxt(models / "digits.txt", np.float32)[:3, 1:])
    for name, colour in (("cat.jpg", "orange"), ("dog.png", "brown")):
        Image.new("RGB", (64, 48), colour).save(name)
    Path("flowers.csv").write_text(re.findall(r"```csv\n(.*?)```", PAGE, re.DOTALL)[0])
    environment = {**os.environ, "PATH": f"{ferrule.program.parent}:{os.environ['PATH']}"}

    for command, shown in EXAMPLES:
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        result = subprocess.run(command, shell=True, env=environment, encoding="utf-8", **merged)
        assert bool(result.returncode) == shown.startswith("error"), f"{command}\n{result.stdout}"
        if not command.startswith(VARYING):
            assert words(result.stdout) == words(shown), command


def test_the_page_has_an_example_of_every_subcommand_and_names_every_flag(ferrule):
    commands = set(re.findall(r"^  ([a-z]+)  ", ferrule.text("--help"), re.MULTILINE)) - {"help"}
    assert commands == {command.split()[1] for command, _ in EXAMPLES}
    for command in commands:
        flags = set(re.findall(r"--[a-z]+", ferrule.text(command, "--help"))) - {"--help"}
        assert {flag for flag in flags if flag not in PAGE} == set()
