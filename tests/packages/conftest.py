import pytest

from .support import TENSORFLOW, tensorflow_models


@pytest.fixture
def tf(monkeypatch):
    """The folder of TensorFlow models, with the library in reach."""
    monkeypatch.setenv("FERRULE_TENSORFLOW", str(TENSORFLOW))
    return tensorflow_models()
