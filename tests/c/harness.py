"""The pytest side of harness.h."""

import re
from collections.abc import Iterable
from pathlib import Path

HARNESS = Path(__file__).with_name("harness.c")


def names_in(sources: Iterable[Path], macro: str = "TEST(?:_ALONE)?") -> list[str]:
    """The tests that these files define."""
    return [name for path in sources for name in re.findall(rf"^{macro}\((\w+)\)", path.read_text(), re.M)]
