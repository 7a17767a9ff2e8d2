"""Generates the models that the tests, examples and benchmarks run.

`python -m tests.models FOLDER` writes them, and `python -m tests.models --list` describes them. Tests read
the folder from FERRULE_MODELS.

To add models, add a module to this package with a function `generate(folder)`, and list their names, inputs
and outputs in its docstring. It must be seeded and quick, and it runs again only when its source changes.
"""

import hashlib
import importlib
import os
import pkgutil
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from ._dtypes import DTYPES as DTYPES

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

PACKAGE = Path(__file__).parent


def default_folder() -> Path:
    """FERRULE_MODELS, or else build/models."""
    return Path(os.environ.get("FERRULE_MODELS") or PACKAGE.parents[1] / "build" / "models").absolute()


def module_names() -> list[str]:
    """The modules of this package, less the helpers, whose names start with an underscore."""
    return [module.name for module in pkgutil.iter_modules([str(PACKAGE)]) if not module.name.startswith("_")]


def ensure(folder: Path | None = None, only: Iterable[str] | None = None) -> Path:
    """Brings the models of every module, or of `only` those, up to date, and returns their folder."""
    folder = folder or default_folder()
    stamps = folder / ".stamps"
    stamps.mkdir(parents=True, exist_ok=True)
    helpers = b"".join(path.read_bytes() for path in sorted(PACKAGE.glob("_[!_]*.py")))
    # Suites that run side by side share the folder.
    with FileLock(stamps / "lock"):
        for name in only or module_names():
            digest = hashlib.sha256(helpers + (PACKAGE / f"{name}.py").read_bytes()).hexdigest()
            stamp = stamps / name
            if stamp.exists() and stamp.read_text() == digest:
                continue
            module = importlib.import_module(f"{__name__}.{name}")
            if hasattr(module, "generate"):
                module.generate(folder)
            stamp.write_text(digest)
    return folder
