import shutil

import pytest

from tests.models import minilm, text


@pytest.fixture
def variant(models, tmp_path):
    """Returns a function that copies a generated folder, with some files replaced, or removed by None."""

    def make(files, base="wordpiece"):
        folder = tmp_path / f"folder{len(list(tmp_path.iterdir()))}"
        return text.write(shutil.copytree(models / "text" / base, folder), files)

    return make


@pytest.fixture(scope="session")
def real_folder(models):
    return minilm.sentence_folder(models)
