"""Compiles and runs the C and C++ in the README and docs/.

A block with a `main` is a program. Any other is a list of statements that needs no other block, and that
may use what PRELUDES declares. They run in a folder of the generated models, where model.onnx is mlp.onnx.
"""

import re

import pytest

from tests.toolchain import ROOT, build, run

PRELUDES = {
    "c": """#include <ferrule.h>
        #include <stdio.h>
        #include <stdlib.h>
        ferrule_error error;
        void check(ferrule_status status) { if (status) { puts(error.message); exit(1); } }
    """,
    "cpp": """#include <ferrule.hpp>
        #include <array>
        #include <fstream>
        #include <iostream>
        using namespace std::chrono_literals;
    """,
}


def programs():
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")]):
        for language, prelude in PRELUDES.items():
            blocks = re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
            texts = [block for block in blocks if " main(" in block]
            if statements := "".join(f"{{\n{block}}}\n" for block in blocks if block not in texts):
                texts.append(f"{prelude}\nint main(void) {{\n{statements}}}\n")
            for number, text in enumerate(texts, 1):
                yield pytest.param(language, text, id=f"{page.name}-{language}-{number}")


@pytest.mark.parametrize(("language", "text"), list(programs()))
def test_an_example_runs(language, text, models, tmp_path):
    for model in models.iterdir():
        (tmp_path / model.name).symlink_to(model)
    (tmp_path / "model.onnx").symlink_to(models / "mlp.onnx")
    source = tmp_path / f"example.{language}"
    source.write_text(text)
    run(build([source], tmp_path / "example"), cwd=tmp_path)
