"""A fork is safe at any moment for a child that opens new sessions."""

from pathlib import Path

from tests import toolchain


def test_children_that_are_forked_during_runs_and_reloads_work(models, tmp_path):
    program = toolchain.build([Path(__file__).with_name("fork.c")], tmp_path / "fork")
    assert toolchain.run(program, models / "relu.onnx", 100) == ""
