"""Transformers and sentence-transformers models, against their libraries on unseen sentences."""

import ferrule
import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense

from ..support import assert_close, from_java, opened, run_sections

EXAMPLE = ["A cat sits on the mat.", "Rates rose again, for the third time this year."]
UNSEEN = ["Superb!", "Naïve, clumsy — and 3× too long 😴", "I would not call it bad. " * 150, "It is a film."]


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")


def small(kind, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    return kind(transformers.BertConfig(initializer_range=0.5, **sizes, **settings)).eval()


def logits(model, tokenizer, *texts):
    with torch.no_grad():
        return model(**tokenizer(*texts, padding=True, truncation=True, return_tensors="pt")).logits


def test_distilbert_and_minilm_give_the_originals_answers_for_sentences_from_java(capsys):
    names = run_sections(capsys, "Hugging Face")
    model, expected = names["model"], logits(names["model"], names["tokenizer"], UNSEEN)
    outputs = from_java("sentiment.zip", "sentences", UNSEEN)
    assert_close(outputs["logits"].astype(float), expected, 1e-4)
    assert_close(outputs["probabilities"].astype(float), expected.softmax(1))
    assert outputs["label"].ravel().tolist() == [
        model.config.id2label[int(best)] for best in expected.argmax(1)
    ]
    outputs = from_java("encoder.zip", "sentences", UNSEEN)
    assert_close(outputs["embedding"].astype(float), names["encoder"].encode(UNSEEN))


def test_a_text_pipeline_brings_its_tokenizer(export, tokenizer):
    model = small(transformers.BertForSequenceClassification, id2label=dict(enumerate("abc")))
    pipeline = transformers.pipeline("text-classification", model, tokenizer=tokenizer)
    outputs = opened(export(pipeline, EXAMPLE, allow_python=False)).run({"text": UNSEEN})
    expected = pipeline(UNSEEN, truncation=True)
    assert outputs["label"].tolist() == [row["label"] for row in expected]
    assert_close(outputs["probabilities"].max(axis=1), np.array([row["score"] for row in expected]))


def test_a_cross_encoder_takes_pairs(export, tokenizer):
    small(transformers.BertForSequenceClassification, num_labels=1).save_pretrained("ranker")
    tokenizer.save_pretrained("ranker")
    model = CrossEncoder("ranker")
    session = opened(export(model, {"text": EXAMPLE, "text_pair": EXAMPLE[::-1]}, allow_python=False))
    found = session.run({"text": UNSEEN, "text_pair": UNSEEN[::-1]})["logits"]
    assert_close(
        torch.tensor(found[:, 0]).sigmoid(), model.predict(list(zip(UNSEEN, UNSEEN[::-1], strict=True)))
    )


def test_a_sentence_transformer_keeps_its_dense_layer_prompt_and_length(export, tokenizer):
    small(transformers.BertModel).save_pretrained("encoder")
    tokenizer.save_pretrained("encoder")
    model = SentenceTransformer("encoder", prompts={"query": "query: "}, default_prompt_name="query")
    model.append(Dense(16, 4))
    model.max_seq_length = 20
    session = opened(export(model, EXAMPLE, allow_python=False))
    assert_close(session.run({"text": UNSEEN})["embedding"], model.encode(UNSEEN))


def test_a_tagger_takes_tokens_of_any_length_without_python(export, tokenizer):
    model = small(transformers.BertForTokenClassification)
    session = opened(export(model, tokenizer(EXAMPLE, padding=True, return_tensors="pt"), allow_python=False))
    tokens = tokenizer(UNSEEN, padding=True, truncation=True, return_tensors="np")
    assert_close(session.run(dict(tokens))["logits"], logits(model, tokenizer, UNSEEN), 1e-4)


def test_a_tagger_takes_sentences_in_python(export, tokenizer):
    model = small(transformers.BertForTokenClassification)
    result = export((model, tokenizer), EXAMPLE)
    assert result.form == "python" and "for each text" in result.rejected["onnx"]
    assert_close(opened(result).run({"text": UNSEEN})["logits"], logits(model, tokenizer, UNSEEN))


def test_sentences_without_a_tokenizer_are_refused(export):
    with pytest.raises(ferrule.ArgumentError, match="give its tokenizer"):
        export(small(transformers.BertModel), EXAMPLE)
