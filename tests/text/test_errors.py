"""What a text model refuses, and how it says so."""

import ferrule
import numpy as np
import pytest
from ferrule import ArgumentError, ModelError, NotFoundError, UnsupportedError

from tests.models.text import encoder, modules, wordpiece

MODEL = "onnx/model.onnx"
PER_TOKEN = "float[batch, tokens, 3] logits", "logits = MatMul(states, head)"
OUTSIDE = [{"type": "sentence_transformers.models.Pooling", "path": "../other"}]


@pytest.mark.parametrize(
    ("files", "options", "kind", "message"),
    [
        ({"1_Pooling/config.json": None}, {}, ArgumentError, 'does not say how to pool.*set "pooling"'),
        ({"modules.json": modules("Transformer", "Pooling", "Dense")}, {}, UnsupportedError, "models.Dense"),
        ({"modules.json": OUTSIDE}, {}, ModelError, "modules.json.*not a folder inside"),
        (
            {"1_Pooling/config.json": {"pooling_mode": "median"}},
            {},
            ModelError,
            "1_Pooling/config.json.*mode",
        ),
        ({"tokenizer.json": None, "vocab.txt": ""}, {}, ModelError, "vocab.txt but no tokenizer.json"),
        ({"tokenizer.json": {"model": 3}}, {}, ModelError, "tokenizer.json.*model"),
        ({"tokenizer.json": wordpiece() | {"normalizer": {"type": "Odd"}}}, {}, ModelError, "Odd"),
        ({"sentence_bert_config.json": {"max_seq_length": "x"}}, {}, ModelError, "sentence_bert_config.json"),
        (
            {MODEL: encoder(more_inputs=", float[batch, 4] pixel_values")},
            {},
            UnsupportedError,
            "pixel_values",
        ),
        ({MODEL: encoder(PER_TOKEN)}, {}, UnsupportedError, r"logits float32\[batch, tokens, 3\]"),
        ({}, {"prompt_name": "qurey"}, NotFoundError, 'did you mean "query"'),
        ({}, {"max_length": 2}, ArgumentError, "no room for text"),
        ({}, {"expose": ["states"]}, UnsupportedError, "expose"),
    ],
)
def test_a_folder_that_cannot_be_served_is_refused_by_name(variant, files, options, kind, message):
    with pytest.raises(kind, match=message):
        ferrule.Session(variant(files), **options)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1", "LFS"),
        (b'{"model": {', "EOF"),
        (b"[" * 9999, "recursion"),
    ],
)
def test_a_damaged_tokenizer_is_a_model_error(variant, contents, message):
    (folder := variant({})).joinpath("tokenizer.json").write_bytes(contents)
    with pytest.raises(ModelError, match=f"tokenizer.json.*{message}"):
        ferrule.Session(folder)


def test_a_broken_link_is_not_taken_for_an_absent_file(variant):
    (folder := variant({"modules.json": None})).joinpath("modules.json").symlink_to("gone")
    with pytest.raises(NotFoundError, match=r"modules.json"):
        ferrule.Session(folder)


def test_an_option_that_would_do_nothing_is_refused(models):
    for path, options in [
        ("mlp.onnx", {"max_length": 8}),
        ("text/wordpiece/onnx/model.onnx", {"pooling": "mean"}),
        ("text/classifier", {"pooling": "mean"}),
        ("text/classifier", {"normalize": True}),
    ]:
        with pytest.raises(ArgumentError) as caught:
            ferrule.Session(models / path, **options)
        assert [caught.value.option] == list(options)


def test_bad_rows_are_named(models):
    session = ferrule.Session(models / "text/wordpiece")
    with pytest.raises(ArgumentError, match='row 1: input "text": it is not UTF-8') as caught:
        session.run({"text": np.array([b"cat", b"caf\xe9"], object)})
    assert caught.value.index == 1
    with pytest.raises(ferrule.SpecError, match=r'"text_pair".*1 rows, but "text" has 2'):
        session.run({"text": ["a", "b"], "text_pair": ["c"]})
    with pytest.raises(NotFoundError, match='no prompt "document"'):
        session.run({"text": ["a"]}, options=ferrule.RunOptions(prompt_name="document"))
