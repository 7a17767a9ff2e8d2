"""A short soak, which is too brief to judge memory but keeps the programs working."""

import pytest

from tests.soak.measure import soak


@pytest.mark.parametrize(("part", "calls"), [("c", 100_000), ("cpp", 100_000), ("python", 30_000)])
def test_runs_race_closes_cancels_and_reloads(part, calls, models):
    figures = soak(part, calls)
    assert figures["results"] > calls / 2 and figures["reloads"] > 0


def test_workers_are_killed_and_replaced(models):
    assert soak("kills", 6)["kills"] == 6


@pytest.mark.parametrize(
    ("part", "count"),
    [
        ("deploys", "deploys"),
        ("stops", "stops"),
        ("forks", "forks"),
        ("interrupts", "results"),
        ("limits", "trials"),
    ],
)
def test_each_operational_fault_is_survived(part, count, models):
    assert soak(part, 0)[count] >= 3
