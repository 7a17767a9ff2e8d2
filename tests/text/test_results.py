"""Embeddings and logits from strings, under a folder's settings and the caller's options."""

import ferrule
import numpy as np
import pandas
import pytest

from tests.models import minilm, text
from tests.models.text import LABELS, encoder, modules

from . import oracle
from .oracle import TEXTS, assert_close

POOLING, PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
BERT_CONFIG, TOKENIZER_CONFIG = "sentence_bert_config.json", "tokenizer_config.json"


def embed(folder, texts=TEXTS, **options):
    with ferrule.Session(folder, threads=1, **options) as session:
        return session.run({"text": texts})["embedding"]


def prefixed(prompt):
    return [prompt + sentence for sentence in TEXTS]


@pytest.mark.parametrize("kind", ["wordpiece", "bpe", "unigram"])
def test_each_kind_of_tokenizer_gives_the_oracles_embeddings(models, kind):
    folder = models / "text" / kind
    assert_close(embed(folder), oracle.embed(folder, TEXTS))
    pairs = ferrule.Session(folder).run({"text": TEXTS, "text_pair": TEXTS[::-1]})["embedding"]
    assert_close(pairs, oracle.embed(folder, TEXTS, pairs=TEXTS[::-1]))


@pytest.mark.parametrize("file", ["model.onnx", "model_quantized.onnx"])
def test_minilm_gives_the_oracles_embeddings(real_folder, file):
    texts = TEXTS + minilm.paragraphs()[:12]
    expected = oracle.embed(real_folder, texts, max_length=256, file=file)
    assert_close(embed(real_folder, texts, model_file=file), expected)


def test_the_specs_are_strings_and_one_vector_a_row(models):
    session = ferrule.Session(models / "text/wordpiece")
    assert [(spec.name, spec.optional) for spec in session.inputs] == [("text", False), ("text_pair", True)]
    assert [(spec.name, spec.dims, spec.labels) for spec in session.outputs] == [
        ("embedding", ("batch", 16), None)
    ]
    assert session.run({"text": np.array([], object)})["embedding"].shape == (0, 16)


def test_a_classifier_gives_labelled_logits_for_texts_and_pairs(models):
    folder = models / "text/classifier"
    session = ferrule.Session(folder)
    assert list(session.outputs[0].labels) == LABELS
    assert_close(session.run({"text": TEXTS})["logits"], oracle.run(folder, TEXTS))
    pairs = TEXTS[3:] + TEXTS[:3]
    assert_close(session.run({"text_pair": pairs, "text": TEXTS})["logits"], oracle.run(folder, TEXTS, pairs))


def test_a_classifiers_only_output_is_its_logits_whatever_its_name(variant):
    folder = variant(
        {"model.onnx": encoder([part.replace("logits", "y") for part in text.LOGITS])}, "classifier"
    )
    session = ferrule.Session(folder)
    assert list(session.outputs[0].labels) == LABELS
    assert_close(session.run({"text": TEXTS})["logits"], oracle.run(folder, TEXTS))


@pytest.mark.parametrize("mode", oracle.POOLINGS)
def test_each_pooling_comes_from_the_folder_or_the_option(models, variant, mode):
    folder = variant({POOLING: {"pooling_mode": mode}, "modules.json": modules("Transformer", "Pooling")})
    expected = oracle.embed(folder, TEXTS, [mode], normalize=False)
    assert_close(embed(folder), expected)
    assert_close(embed(models / "text/wordpiece", pooling=mode, normalize=False), expected)


def test_several_poolings_are_joined_and_then_cut_to_the_folders_dimensions(variant):
    flags = {
        "pooling_mode_mean_tokens": True,
        "pooling_mode_cls_token": True,
        "pooling_mode_max_tokens": True,
    }
    folder = variant({POOLING: flags, PROMPTS: {"truncate_dim": 40}})
    assert_close(embed(folder), oracle.embed(folder, TEXTS, ["cls", "max", "mean"])[:, :40])


def test_a_graph_that_holds_all_the_modules_gives_its_own_embedding(variant):
    outputs = "float[batch, 3] sentence_embedding, float[batch, tokens, 16] token_embeddings"
    nodes = text.LOGITS[1].replace("logits", "sentence_embedding") + " token_embeddings = Identity(states)"
    files = {
        "modules.json": modules("Transformer", "Pooling", "Dense"),
        "onnx/model.onnx": encoder((outputs, nodes)),
    }
    assert_close(embed(folder := variant(files)), oracle.run(folder, TEXTS))


@pytest.mark.parametrize(
    ("files", "options", "limit"),
    [
        ({}, {"max_length": 30}, 30),
        ({BERT_CONFIG: None}, {}, 48),
        ({BERT_CONFIG: None, "config.json": {"max_position_embeddings": 40}}, {}, 40),
        (
            {BERT_CONFIG: None, "config.json": {"max_position_embeddings": 40, "model_type": "roberta"}},
            {},
            38,
        ),
        ({BERT_CONFIG: {"max_seq_length": None}, TOKENIZER_CONFIG: {"model_max_length": int(1e30)}}, {}, 12),
        ({BERT_CONFIG: None, TOKENIZER_CONFIG: None, "tokenizer.json": text.bpe()}, {}, 64),
    ],
)
def test_the_length_limit_is_the_first_that_is_stated(variant, files, options, limit):
    folder = variant(files)
    assert_close(embed(folder, **options), oracle.embed(folder, TEXTS, max_length=limit))


def test_the_folder_may_ask_for_lower_case_and_for_cutting_on_the_left(variant):
    files = {
        BERT_CONFIG: {"max_seq_length": 9, "do_lower_case": True},
        TOKENIZER_CONFIG: {"truncation_side": "left"},
    }
    folder, texts = variant(files, "bpe"), ["The CAT sat on the Mat in the RAIN, Кот", "Cat"]
    expected = oracle.embed(folder, [sentence.lower() for sentence in texts], max_length=9, side="left")
    assert_close(embed(folder, texts), expected)


def test_a_prompt_comes_from_the_run_or_else_the_session_or_else_the_folder(variant):
    folder = variant({PROMPTS: {"prompts": text.PROMPTS, "default_prompt_name": "passage"}})
    for session_options, run_options, prompt in [
        ({}, {}, "passage: "),
        ({"prompt": ""}, {}, ""),
        ({"prompt_name": "query"}, {}, "query: "),
        ({"prompt_name": "query", "prompt": "a, "}, {}, "a, "),
        ({"prompt": "a, "}, {"prompt_name": "query"}, "query: "),
        ({}, {"prompt": "cat "}, "cat "),
    ]:
        session = ferrule.Session(folder, **session_options)
        actual = session.run({"text": TEXTS}, options=ferrule.RunOptions(**run_options))["embedding"]
        assert_close(actual, oracle.embed(folder, prefixed(prompt)))


def test_the_folder_may_leave_the_prompt_out_of_the_pooling(variant):
    modes = ["mean", "weightedmean"]
    folder = variant({POOLING: {"pooling_mode": modes, "include_prompt": False}})
    # [CLS], "query" and ":".
    assert_close(
        embed(folder, prompt_name="query"), oracle.embed(folder, prefixed("query: "), modes, skipped=3)
    )
    assert_close(embed(folder), oracle.embed(folder, TEXTS, modes))


def test_a_text_without_any_token_gets_zeros(variant):
    folder = variant({"tokenizer.json": text.bpe() | {"post_processor": None}}, "bpe")
    assert_close(embed(folder, ["", "a", ""]), [np.zeros(16), oracle.embed(folder, ["a"])[0], np.zeros(16)])


@pytest.mark.parametrize(
    "ids", ["int32[batch, tokens]", "int64[1, tokens]", "int64[batch, 20]", "int64[5, 20]"]
)
def test_a_graph_may_take_other_integers_or_fixed_sizes(models, variant, ids):
    folder = variant({"onnx/model.onnx": encoder(ids=ids)})
    assert_close(
        embed(folder), oracle.embed(models / "text/wordpiece", TEXTS, max_length=20 if "20" in ids else 24)
    )


def test_a_graph_may_take_positions_and_give_half_precision(variant):
    nodes = "p = Gather(place_table, position_ids)  y = Add(states, p)  out = Cast<to = 10>(y)"
    model = encoder(
        ("float16[batch, tokens, 16] out", nodes), more_inputs=", int64[batch, tokens] position_ids"
    )
    folder = variant({"onnx/model.onnx": model})
    np.testing.assert_allclose(embed(folder), oracle.embed(folder, TEXTS), atol=1e-3)


def test_files_with_a_byte_order_mark_and_windows_line_ends_give_the_same(variant):
    folder = variant({})
    expected = embed(folder)
    for path in folder.rglob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes() + b"\r\n")
    assert_close(embed(folder), expected)


def test_a_tables_columns_are_matched_by_name(models):
    folder, pairs = models / "text/classifier", TEXTS[::-1]
    session, frame = ferrule.Session(folder), pandas.DataFrame({"id": 7, "text_pair": pairs, "text": TEXTS})
    assert_close(session.run(frame)["logits"], oracle.run(folder, TEXTS, pairs))
    assert_close(session.run(frame[["id", "text"]])["logits"], oracle.run(folder, TEXTS))


def test_a_classifiers_own_probabilities_and_label_come_back_in_the_callers_order(variant):
    declaration = f"{text.LOGITS[0]}, float[batch, 3] probabilities, int64[batch] label"
    nodes = (
        f"{text.LOGITS[1]}  probabilities = Softmax(logits)  label = ArgMax<axis = 1, keepdims = 0>(logits)"
    )
    session = ferrule.Session(folder := variant({"model.onnx": encoder((declaration, nodes))}, "classifier"))
    logits, outputs = np.array(oracle.run(folder, TEXTS)), session.run({"text": TEXTS})
    assert_close(outputs["logits"], logits)
    assert_close(outputs["probabilities"], np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True))
    assert session.run({"text": TEXTS}, ["label"])["label"].tolist() == logits.argmax(axis=1).tolist()
    assert session.run({"text": np.array([], object)})["probabilities"].shape == (0, 3)
