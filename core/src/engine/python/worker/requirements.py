"""Comparing a package's `requirements.lock` with what is installed."""

from __future__ import annotations

import re
import sys
from importlib import metadata
from pathlib import Path

# More would crowd the advice out of an error message.
MAX_LISTED = 16
# A line such as `name[extra]==1.2 ; marker`. Comments, options, hashes, paths and bare URLs do not match.
REQUIREMENT = re.compile(
    r"\s*([A-Za-z0-9][\w.-]*)(?![\w.+:/-])\s*(?:\[[^]]*\])?\s*(?:===?\s*([^\s,;#\\]+))?[^;#]*(;)?"
)


def is_release(installed: str, wanted: str) -> bool:
    """Whether the version is a build of that release: a label such as `+cpu` and final zeros do not count."""
    installed, wanted = (version.split("+")[0].lower() for version in (installed, wanted))
    if wanted.endswith(".*"):
        return f"{installed}.0.".startswith(wanted[:-1])
    return re.sub(r"(\.0)+$", "", installed) == re.sub(r"(\.0)+$", "", wanted)


def mismatch(lock_file: Path) -> str | None:
    """A sentence on the requirements that the interpreter does not meet, if there are any.

    Markers are not evaluated. So a requirement with one may be absent, and any of a name's lines may hold.
    """
    lines: dict[str, list[re.Match[str]]] = {}
    for match in filter(
        None, map(REQUIREMENT.match, lock_file.read_text("utf-8-sig", "replace").splitlines())
    ):
        lines.setdefault(match[1], []).append(match)
    unmet = []
    for name, matches in lines.items():
        wanted = " or ".join(match[2] or "in any version" for match in matches)
        try:
            installed = metadata.version(name)
        except metadata.PackageNotFoundError:
            if not all(match[3] for match in matches):
                unmet.append(f"{name} {wanted}, but it is not installed")
        else:
            if not any(match[2] is None or is_release(installed, match[2]) for match in matches):
                unmet.append(f"{name} {wanted}, but {installed} is installed")
    if len(unmet) > MAX_LISTED:
        unmet[MAX_LISTED:] = [f"{len(unmet) - MAX_LISTED} more that differ"]
    return f'requirements.lock asks for {"; for ".join(unmet)} in "{sys.executable}"' if unmet else None
