"""Shares the drivers and the cases between tests."""

import functools
import importlib

import pytest

from tests import models, target

from .case import Files
from .driver import Driver
from .drivers import LANGUAGES
from .emulated_oracle import with_platforms_outputs


@pytest.fixture(scope="session")
def cases_of(tmp_path_factory):
    """Gives the cases of a module in `cases/`."""

    @functools.cache
    def load(topic):
        files = Files(models.ensure(), tmp_path_factory.mktemp(topic))
        cases = list(importlib.import_module(f"{__package__}.cases.{topic}").cases(files))
        return with_platforms_outputs(cases) if target.EMULATOR else cases

    return load


@pytest.fixture(scope="session")
def driver_for(tmp_path_factory):
    """Gives a language's driver. One that died is replaced, so that a crash fails only its own case."""
    drivers = {}
    command = functools.cache(lambda language: LANGUAGES[language](tmp_path_factory.mktemp(language)))

    def get(language, environment):
        key = (language, *sorted(environment.items()))
        if key in drivers and not drivers[key].alive():
            drivers.pop(key).stop()
        if key not in drivers:
            drivers[key] = Driver(command(language), environment)
        return drivers[key]

    yield get
    statuses = {key: driver.stop() for key, driver in drivers.items()}
    assert not any(statuses.values()), f"a driver did not exit cleanly: {statuses}"
