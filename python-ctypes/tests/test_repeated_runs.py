"""A session caches how values cross into the library and back, which must never change a result."""

import gc
import random

import ferrule
import numpy as np
import pytest
from ferrule import Session, SpecError

from tests.models.churn import customers

from .support import build, close, floats, model, peer, same

DOORS = {"run": Session.run, "submit": lambda session, inputs: session.submit(inputs).result(20)}
EVERY_ASCII = "".join(map(chr, range(128)))
WORDS = ["", "a", "b", "Kraków", "😀", "\x01", "a\0b", "\0", EVERY_ASCII, "\udcff", "long " * 10_000]


@pytest.fixture(params=DOORS)
def run(request):
    return DOORS[request.param]


def test_strings_of_any_content_and_shape_come_back_unchanged(run):
    session, rng = Session(model("identity_string")), random.Random(0)
    for _ in range(300):
        shape = rng.choice([(), (0,), (2, 0), (1,), (1,), (1, 1), (3, 2), (127,), (150, 2), (1,) * 9])
        words = rng.sample(WORDS[:-1] if np.prod(shape) > 6 else WORDS, rng.randint(1, 3))
        is_distinct = rng.random() < 0.3
        strings = [rng.choice(words) + f"{at}" * is_distinct for at in range(int(np.prod(shape)))]
        x = np.array(strings, object).reshape(shape)
        x = x.T if rng.random() < 0.3 else x
        y = run(session, {"x": x})["y"]
        assert (y.dtype, y.shape, y.tolist()) == (object, x.shape, x.tolist())
        y.fill("overwritten")


@pytest.mark.parametrize("count", [3, 300])
def test_other_kinds_of_strings_are_taken_and_other_objects_named(count):
    session, words = Session(model("identity_string")), [f"é{at}" for at in range(count)]
    read_only = np.array(words, object)
    read_only.flags.writeable = False
    mixed = np.array([*words[:-1], words[-1].encode()], object)
    for x in (np.array(words), np.char.encode(words), mixed, read_only, words) * 2:
        assert session.run({"x": x})["y"].tolist() == words
    for wrong, message in ((None, "is None"), (1.5, "is of type float"), ("\ud800", "is not valid Unicode")):
        mixed[-1] = wrong
        with pytest.raises(SpecError, match=f'input "x": element {count - 1} {message}'):
            session.run({"x": mixed})
    with pytest.raises(SpecError, match="float"):
        session.run({"x": np.zeros(count)})


def test_a_pipeline_with_a_string_column_matches_onnx_runtime(run):
    session, reference = Session(model("churn")), peer(model("churn"))
    for seed, rows in enumerate([1] * 20 + [2000, 2000, 5, 2000, 1]):
        inputs = customers(rows, seed)
        (labels, scores), outputs = reference.run(None, inputs), run(session, inputs)
        assert outputs["label"].tolist() == labels.tolist()
        close(outputs["probabilities"], scores)


@pytest.mark.parametrize(
    "labels", ["classlabels_int64s = [7, 2, 5]", 'classlabels_strings = ["a", "b", "c"]']
)
def test_a_classifiers_maps_match_onnx_runtimes(run, labels):
    key = "int64" if "int64" in labels else "string"
    source = build(f"""(float[?, 3] x) => (seq(map({key}, float)) maps) {{
        scores = Neg(x)
        maps = ai.onnx.ml.ZipMap<{labels}>(scores) }}""")
    session, reference = Session(source), peer(source)
    for seed, rows in enumerate([1, 1, 1, 2, 0, 40, 40, 1, 0, 90_000]):
        inputs = {"x": floats(rows, 3, seed=seed)}
        maps, (expected,) = run(session, inputs)["maps"], reference.run(None, inputs)
        assert maps == expected and [list(each) for each in maps[:2]] == [list(each) for each in expected[:2]]


def test_large_outputs_own_their_memory_until_they_are_collected(run):
    session = Session(model("relu"))
    session.run({"x": floats(1, 16)})
    gc.collect()
    before = ferrule.counters().live_bytes
    inputs = [floats(2048 + (turn == 30), 16, seed=turn) for turn in range(40)]
    results = [run(session, {"x": x})["y"] for x in inputs]
    session.close()
    for x, y in zip(inputs, results, strict=True):
        same(y, np.maximum(x, 0))
        assert y.flags.writeable and memoryview(y.base).nbytes == y.nbytes
    assert ferrule.counters().live_bytes - before == sum(x.nbytes for x in inputs)
    del results, y
    gc.collect()
    assert ferrule.counters().live_bytes == before


def test_large_inputs_of_any_layout_are_read_right():
    session, x = Session(model("relu")), floats(2048, 16)
    unaligned = np.frombuffer(bytearray(b"\0" + x.tobytes()), np.float32, offset=1).reshape(x.shape)
    read_only = np.frombuffer(x.tobytes(), np.float32).reshape(x.shape)
    for value in (x, np.asfortranarray(x), x[::-1], unaligned, read_only, x.astype(">f4")) * 2:
        same(session.run({"x": value})["y"], np.maximum(value, 0))
