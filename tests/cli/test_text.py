"""The command on a text model's folder."""

import json
from pathlib import Path

import numpy as np

from tests.text import oracle


def test_sentences_give_embeddings_from_the_folder_and_from_its_package(ferrule, models):
    folder = models / "text/wordpiece"
    Path("texts.json").write_text(json.dumps({"text": oracle.TEXTS}))
    ferrule.text("pack", folder, "embedder.zip")
    for model in (folder, "embedder.zip"):
        ferrule.text("run", model, "texts.json", "--save", "out.npz")
        oracle.assert_close(np.load("out.npz")["embedding"], oracle.embed(folder, oracle.TEXTS))
