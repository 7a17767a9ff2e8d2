from importlib.util import find_spec

import ferrule
import pytest

pytest.register_assert_rewrite("tests.export.support")

# These folders have environments of their own: see `make test-export` and `make test-export-pretrained`.
collect_ignore = [
    folder
    for folder, module in (("pytorch", "torch"), ("pretrained", "torchvision"))
    if not find_spec(module)
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def export():
    return lambda model, example, **options: ferrule.export(model, "model.zip", example, **options)


@pytest.fixture
def cached_bytecode(tmp_path_factory, monkeypatch):
    """Every export to Python starts several workers, which would each compile pandas and scikit-learn."""
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
