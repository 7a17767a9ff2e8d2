"""Groups, batching, deadlines, reload, isolation, forks and packages, for text models."""

import json
import random
import shutil
import subprocess
import sys
import time

import ferrule
import numpy as np
import pytest

from tests.models.text import LABELS, WORDS, encoder

from . import oracle
from .oracle import TEXTS, assert_close

MODEL, TOKENS = "onnx/model.onnx", "float[batch, tokens, 16] last_hidden_state"
# Dynamic quantisation takes its scale from all the rows.
QUANTISED = (
    TOKENS,
    "b, scale, z = DynamicQuantizeLinear(mixed)  last_hidden_state = DequantizeLinear(b, scale, z)",
)
SEES_PADDING = (TOKENS, "m = ReduceMean<axes = [1]>(states)  last_hidden_state = Add(states, m)")


def sentences(count):
    rng = random.Random(0)
    return [" ".join(rng.choices(WORDS, k=rng.randrange(23))) for _ in range(count)]


def engine_runs(session, trace):
    """The rows and tokens of each run of the engine, from the profile."""
    session.end_profiling()
    events = [event.get("args", {}) for event in json.loads(trace.read_text())]
    return [
        event["output_type_shape"][0]["float"][:2] for event in events if event.get("op_name") == "Softmax"
    ]


def test_rows_run_in_groups_that_waste_little_and_return_in_order(models, tmp_path):
    folder, texts = models / "text/wordpiece", sentences(200)
    session = ferrule.Session(folder, threads=1, profile=tmp_path / "trace.json")
    assert_close(session.run({"text": texts})["embedding"], oracle.embed(folder, texts))
    runs = engine_runs(session, tmp_path / "trace.json")
    real_tokens = sum(len(sentence.split()) + 2 for sentence in texts)
    assert len(runs) < 25
    assert real_tokens < sum(rows * length for rows, length in runs) < 1.15 * real_tokens


@pytest.mark.parametrize("output", [QUANTISED, SEES_PADDING], ids=["quantised", "sees padding"])
def test_a_row_does_not_depend_on_its_neighbours_even_if_the_graph_lets_it(variant, output):
    folder, texts = variant({MODEL: encoder(output)}), sentences(40)
    session = ferrule.Session(folder, max_batch=8)
    assert_close(session.run({"text": texts})["embedding"], oracle.embed(folder, texts))


def test_max_batch_joins_callers_with_texts_of_any_length_and_with_pairs(models):
    folder, texts = models / "text/classifier", sentences(60)
    session = ferrule.Session(folder, threads=1, concurrency=1, max_batch=64)
    for pairs in (None, texts[::-1]):
        columns = {"text": texts} | ({"text_pair": pairs} if pairs else {})
        before = session.stats()["batches"]
        # It keeps the engine busy while the others queue.
        session.submit({"text": texts * 100})
        futures = [session.submit({name: [rows[at]] for name, rows in columns.items()}) for at in range(60)]
        bad = session.submit(dict.fromkeys(columns, np.array([b"\xff"], object)))
        logits = np.concatenate([future.result()["logits"] for future in futures])
        assert_close(logits, oracle.run(folder, texts, pairs))
        assert isinstance(bad.exception(), ferrule.ArgumentError)
        assert session.stats()["batches"] - before < 30


def test_a_deadline_stops_a_run_of_many_groups(real_folder):
    session = ferrule.Session(real_folder, threads=1)
    started = time.thread_time()
    # Tokenizing these is quick, and their 500 groups would take half a minute.
    with pytest.raises(ferrule.DeadlineError):
        session.run({"text": ["cat " * 254] * 1000}, timeout=0.5)
    assert time.thread_time() - started < 5


def test_a_deadline_stops_the_tokenizing_of_many_rows(models, tmp_path):
    trace = tmp_path / "trace.json"
    session = ferrule.Session(models / "text/wordpiece", threads=1, profile=trace)
    with pytest.raises(ferrule.DeadlineError):
        session.run({"text": ["the cat " * 11] * 200_000}, timeout=0.02)
    assert session.run({"text": ["cat"]})["embedding"].shape == (1, 16)
    assert sum(rows for rows, _ in engine_runs(session, trace)) < 100_000


@pytest.mark.parametrize("isolated", [False, True])
def test_a_reload_changes_the_tokenizer_with_the_model_and_keeps_the_options(models, isolated):
    first, second = models / "text/wordpiece", models / "text/unigram"
    session = ferrule.Session(first, pooling="max", isolated=isolated)
    assert_close(session.run({"text": TEXTS})["embedding"], oracle.embed(first, TEXTS, ["max"]))
    session.reload(second)
    with pytest.raises(ferrule.Error):
        session.reload(models / "text/classifier")
    assert_close(session.run({"text": TEXTS})["embedding"], oracle.embed(second, TEXTS, ["max"]))


FORKS = """
import os, signal, sys, threading, ferrule
session = ferrule.Session(sys.argv[1], threads=1)
embed = lambda: session.run({"text": ["the  cat", "sat on the mat"] * 20})["embedding"].tolist()
threads, expected = len(os.listdir("/proc/self/task")), embed()
assert len(os.listdir("/proc/self/task")) == threads
def keep_busy():
    while embed(): pass
threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(10):
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(embed() != expected)
    assert os.waitpid(child, 0)[1] == 0
os._exit(0)
"""


def test_the_tokenizer_starts_no_thread_and_works_in_a_forked_child(models):
    subprocess.run([sys.executable, "-c", FORKS, models / "text/unigram"], check=True, timeout=120)


def test_a_package_carries_the_tokenizer_and_settings_and_checks_itself_from_a_sentence(variant, tmp_path):
    folder, package = variant({}, "bpe"), tmp_path / "embedder.zip"
    expected = oracle.embed(folder, [f"query: {sentence}" for sentence in TEXTS], max_length=20)
    options = {
        "session_options": {"max_length": 20, "prompt_name": "query"},
        "test_input": {"0": {"text": TEXTS}},
    }
    with pytest.raises(ferrule.Error, match="embedding"):
        ferrule.pack(folder, package, **options, test_output={"0": {"embedding": -expected.astype("f")}})
    ferrule.pack(folder, package, **options, test_output={"0": {"embedding": expected.astype("f")}})
    shutil.rmtree(folder)
    session = ferrule.Session(package.read_bytes(), max_batch=4)
    assert session.check() == 1
    assert_close(session.run({"text": TEXTS})["embedding"], expected)


def test_a_packed_classifier_keeps_its_labels_and_its_optional_pair(models, tmp_path):
    folder = models / "text/classifier"
    ferrule.pack(folder, tmp_path / "package")
    session = ferrule.Session(tmp_path / "package")
    assert list(session.outputs[0].labels) == LABELS
    assert [spec.optional for spec in session.inputs] == [False, True]
    assert_close(session.run({"text": TEXTS, "text_pair": TEXTS})["logits"], oracle.run(folder, TEXTS, TEXTS))
