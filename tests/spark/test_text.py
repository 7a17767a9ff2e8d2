"""A string column through a text model's folder."""

import shutil

from ferrule.spark import FerruleTransformer
from pyspark.ml import PipelineModel

from tests.text import oracle

from .support import assert_close


def test_a_string_column_becomes_embeddings_and_a_saved_pipeline_keeps_only_the_files_in_use(
    frame, models, tmp_path
):
    folder = shutil.copytree(models / "text/unigram", tmp_path / "encoder")
    expected = oracle.embed(folder, oracle.TEXTS)
    # A hub's cache holds links, and a repository holds the weights in several forms.
    (folder / "tokenizer.json").symlink_to((folder / "tokenizer.json").rename(tmp_path / "blob"))
    for name in ("model.safetensors", "onnx/model_O4.onnx"):
        (folder / name).write_bytes(b"unused")
    texts = frame("review string", [(text,) for text in oracle.TEXTS])
    embedder = FerruleTransformer(model=folder, inputs={"text": "review"})
    assert_close(embedder.transform(texts).collect(), "embedding", expected)

    PipelineModel([embedder]).save(str(tmp_path / "saved"))
    shutil.rmtree(folder)
    assert [path.name for path in (tmp_path / "saved").rglob("model[._]*")] == ["model.onnx"]
    assert_close(
        PipelineModel.load(str(tmp_path / "saved")).transform(texts).collect(), "embedding", expected
    )


def test_two_columns_are_scored_as_pairs(frame, models):
    folder, rows = models / "text/classifier", list(zip(oracle.TEXTS, oracle.TEXTS[::-1], strict=True))
    scorer = FerruleTransformer(model=folder, inputs={"text": "query", "text_pair": "passage"})
    scored = scorer.transform(frame("query string, passage string", rows)).collect()
    assert_close(scored, "logits", oracle.run(folder, oracle.TEXTS, oracle.TEXTS[::-1]))
