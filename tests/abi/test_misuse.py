"""Misuse of the ABI gives a status. Each check runs in its own process, in case it crashes instead."""

import sys

import pytest

from tests.abi.header import FUNCTIONS
from tests.toolchain import ROOT, run


@pytest.mark.parametrize("sweep", ["nulls", "handles", "panics"])
def test_every_function_withstands(sweep, models):
    assert f"swept {len(FUNCTIONS) - 1} functions" in run(
        sys.executable, "-m", "tests.abi.sweep", sweep, cwd=ROOT
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_calls_agree_with_a_model_of_the_table(seed, models):
    assert "agree" in run(sys.executable, "-m", "tests.abi.sequences", seed, 3000, cwd=ROOT)
