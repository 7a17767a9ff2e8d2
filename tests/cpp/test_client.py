"""Runs the tests that are written in C++, under AddressSanitizer and UndefinedBehaviorSanitizer."""

import re
from pathlib import Path

import pytest

from tests.abi.header import CONSTANTS, FUNCTIONS
from tests.c.harness import HARNESS, names_in
from tests.toolchain import ROOT, build, run

SOURCES = sorted(Path(__file__).parent.glob("*.cpp"))
SANITIZE = ("-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


@pytest.fixture(scope="module")
def client(tmp_path_factory, models):
    return build([*SOURCES, HARNESS], tmp_path_factory.mktemp("cpp") / "client", *SANITIZE)


@pytest.mark.parametrize("name", names_in(SOURCES))
def test_cpp(client, name, tmp_path):
    assert run(client, name, cwd=tmp_path, timeout=120) == "1 passed\n"


def test_the_wrapper_covers_the_abi():
    words = {word for path in ROOT.glob("include/ferrule/*") for word in re.findall(r"\w+", path.read_text())}
    # These are for bindings in which each call into native code is costly, and for binding generators.
    for_bindings = {"ferrule_session_run_views", "FERRULE_VIEW_RANK", "ferrule_option_table"}
    for_bindings |= {"ferrule_session_submit_views", "ferrule_future_views", "ferrule_session_is_predictable"}
    for_bindings |= {"ferrule_blob_gather_strings", "ferrule_blob_distinct_strings"}
    for_bindings |= {"FERRULE_COPY_STRINGS", "FERRULE_COPY_SCORES"}
    # These are for bindings whose threads must not block.
    for_bindings |= {"ferrule_session_start", "ferrule_session_start_views", "ferrule_run_options_attach"}
    # These only label rows of the option table.
    scopes = {"FERRULE_SCOPE_RUN", "FERRULE_SCOPE_PROCESS"}
    assert {*FUNCTIONS, *CONSTANTS} - words == for_bindings | scopes
