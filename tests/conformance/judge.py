"""Runs a case through a driver and says what was wrong."""

import re

from tests.target import without_emulator_notes

from .case import Case, Failure
from .compare import difference
from .driver import Died, Driver, Refused

# A leak of one small allocation a run adds up to more than this over 100,000 runs.
FLAT_BYTES = 1 << 20
ROUNDS = 4


def fault(driver: Driver, case: Case) -> str | None:
    """The first way in which the library departs from the case, or None."""
    try:
        try:
            found = _exercise(driver, case)
        except Refused as error:
            found = _wrong_error(error, case)
        live = driver.close()
    except Died as death:
        return str(death)
    printed = without_emulator_notes(driver.printed())
    if live and not found:
        return f"{live} handles are still alive"
    # A case with an environment loads another engine or library, which may print.
    if printed and not found and not case.environment:
        return f"it printed: {printed}"
    return found


def _exercise(driver: Driver, case: Case) -> str | None:
    specs = driver.open(case)
    for name, spec in case.specs.items():
        if specs.get(name) != spec:
            return f"the spec of {name!r} is {specs.get(name)}, not {spec}"
    outputs = driver.run(case)
    if isinstance(case.expected, Failure):
        return f"it succeeded, instead of giving {case.expected.status}"
    if case.repeat and (growth := _lasting_growth(driver, case)):
        return f"memory grew by {growth} bytes in each of {ROUNDS} rounds of {case.repeat} runs"
    if list(outputs) != list(case.expected):
        return f"the outputs are {list(outputs)}, not {list(case.expected)}"
    return difference(outputs, dict(case.expected), case.rtol, case.atol)


def _lasting_growth(driver: Driver, case: Case) -> int:
    """The least growth in any round. A leak shows in every round, and warm-up only in the first ones."""
    growths = []
    for _ in range(ROUNDS):
        before = driver.resident_bytes()
        driver.run(case, case.repeat)
        growths.append(driver.resident_bytes() - before)
        if growths[-1] <= FLAT_BYTES:
            return 0
    return min(growths)


def _wrong_error(error: Refused, case: Case) -> str | None:
    if not isinstance(case.expected, Failure):
        return str(error)
    says_all = all(part in error.message for part in case.expected.parts)
    if not says_all or not re.fullmatch(case.expected.status, error.status):
        return f"{error}\n    instead of {case.expected.status} with {case.expected.parts}"
    return None
