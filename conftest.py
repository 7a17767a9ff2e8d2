"""Points the tests at what `make` built, so that a bare `pytest` works as `make pytest` does."""

import os
from pathlib import Path

import pytest

from tests.target import LIBRARY

ROOT = Path(__file__).parent

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
DEFAULT_PATHS = {
    "FERRULE_LIBRARY": ROOT / "build/native" / LIBRARY,
    "FERRULE_TEST_LIBRARY": ROOT / "build/native-test" / LIBRARY,
    "FERRULE_MODELS": ROOT / "build/models",
    # For the interpreters that tests start.
    "PYTHONPATH": ROOT / "python-ctypes",
}
for variable, default in DEFAULT_PATHS.items():
    # Tests change the working directory, and on Windows its drive.
    paths = os.environ.get(variable, str(default)).split(os.pathsep)
    os.environ[variable] = os.pathsep.join(map(os.path.abspath, paths))


@pytest.fixture(scope="session")
def models():
    """The folder of generated models."""
    folder = Path(os.environ["FERRULE_MODELS"])
    if not folder.is_dir():
        pytest.fail(f"{folder} is missing: run `make models`", pytrace=False)
    return folder


@pytest.fixture(scope="session")
def test_data():
    """The folder of other projects' models, which is not part of this one."""
    if "FERRULE_TEST_DATA" not in os.environ:
        pytest.skip("FERRULE_TEST_DATA does not name a folder of other projects' models")
    return Path(os.environ["FERRULE_TEST_DATA"])
