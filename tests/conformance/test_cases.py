"""Runs every case in every language."""

import pkgutil
from dataclasses import replace

import pytest

from tests import target
from tests.pytorch.support import TORCH

from . import cases
from .drivers import LANGUAGES
from .judge import fault
from .values import Raw

TOPICS = [module.name for module in pkgutil.iter_modules(cases.__path__)]


def needs_this_machines_libraries(case):
    """TensorFlow, PyTorch, custom operators or a provider plugin, none of which an emulator has."""
    return case.environment or case.options.get("python") == TORCH or "plugins" in case.options


def applicable(all_cases, language, mode):
    if language == "python":
        all_cases = [case for case in all_cases if not any(isinstance(v, Raw) for v in case.inputs.values())]
    if target.EMULATOR:
        all_cases = [case for case in all_cases if not needs_this_machines_libraries(case)]
    if mode == "isolated":
        return [replace(c, options={**c.options, "isolated": True}) for c in all_cases if c.isolate]
    return all_cases


@pytest.mark.parametrize("mode", ["in_process", "isolated"])
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("topic", TOPICS)
def test_every_case_gives_its_expected_result(topic, language, mode, cases_of, driver_for):
    assert cases_of(topic), f"{topic} has no cases"
    chosen = applicable(cases_of(topic), language, mode)
    if not chosen:
        pytest.skip("none of these cases runs in this way")
    verdicts = [(case.name, fault(driver_for(language, case.environment), case)) for case in chosen]
    if faults := [f"{name}: {found}" for name, found in verdicts if found]:
        pytest.fail("\n".join([f"{len(faults)} of {len(chosen)} cases failed", *faults[:50]]), pytrace=False)
