"""The public interface only grows."""

from pathlib import Path

import pytest

from tests.abi import record
from tests.toolchain import build, run
from tools import option_page

FROZEN = Path(__file__).with_name("frozen")


@pytest.mark.parametrize("name", record.LISTS)
def test_nothing_recorded_was_removed_or_changed(name):
    assert sorted(record.recorded(name) - set(record.LISTS[name]())) == []


@pytest.mark.parametrize("name", record.LISTS)
def test_every_addition_is_recorded(name):
    assert sorted(set(record.LISTS[name]()) - record.recorded(name)) == [], "run `make record`"


def test_the_page_of_options_is_current():
    assert option_page.PAGE.read_text() == option_page.render(), "run `make record`"


def test_a_client_of_the_first_header_runs_on_this_library(tmp_path, models):
    client = build([FROZEN / "client.c"], tmp_path / "client", include=FROZEN)
    assert run(client, models / "scale_2.onnx").splitlines() == [
        "x: rank 2, dtype 1, axis 0 is batch",
        "run: [1, 4] 2 4 6 8",
        "future: [1, 4] 2 4 6 8",
        "views: 2 4 6 8",
        "closed: status 2, index -1",
        "live handles: 0",
    ]
