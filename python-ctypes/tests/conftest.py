import dataclasses
import gc
import time

import ferrule
import pytest


@pytest.fixture(autouse=True)
def nothing_leaks(models, request):
    """Every test ends with no more handles and bytes than it began with."""
    before, failures = dataclasses.astuple(ferrule.counters())[:2], request.session.testsfailed
    yield
    # The traceback of a failure holds the test's objects.
    if request.session.testsfailed > failures:
        return
    for attempt in range(30):
        after = dataclasses.astuple(ferrule.counters())[:2]
        if after[0] <= before[0] and after[1] <= before[1]:
            return
        gc.collect()
        # A run that was cancelled may not have ended yet.
        time.sleep(0.01 * attempt)
    pytest.fail(f"handles and bytes went from {before} to {after}")


@pytest.fixture(params=[False, True], ids=["in_process", "isolated"])
def isolated(request):
    return request.param
