"""An output's declared shape is a hint: the graph or a probe may correct it."""

import json
import time

import ferrule
import numpy as np
import onnx
import onnxruntime
import pytest

from tests.graph.exports import X, lightgbm_classifier
from tests.models._build import parse
from tests.packages.support import package, spec

# The analysis does not follow `Det`, and ONNX's own inference loses the size at the `Reshape`.
DETERMINANTS = "d = Det(x) y = Reshape(d, flat)"
MATRICES = np.random.default_rng(0).random((5, 2, 2), np.float32)


@pytest.fixture(scope="module")
def classifier():
    """A real export, and LightGBM's own labels for X."""
    export, fitted = lightgbm_classifier()
    assert [dim.dim_value for dim in export.graph.output[0].type.tensor_type.shape.dim] == [1]
    return export, fitted.predict(X)


@pytest.fixture(params=["small", "skimmed", "too large to edit", "ort", "isolated"])
def stored(request, classifier, tmp_path):
    """The export's path, and options to open it with."""
    export, path = onnx.ModelProto(), tmp_path / "model.onnx"
    export.CopyFrom(classifier[0])
    export.doc_string = " " * {"skimmed": 2 << 20, "too large to edit": 9 << 20}.get(request.param, 0)
    onnx.save(export, path)
    if request.param == "ort":
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(tmp_path / "model.ort")
        onnxruntime.InferenceSession(path, options)
        path = tmp_path / "model.ort"
    return path, {"isolated": request.param == "isolated", "log_level": "error"}


def dims(source, **options):
    with ferrule.Session(source, **options) as session:
        return session.outputs[0].dims


def model(signature, body, **weights):
    return parse(f"{signature} {{ {body} }}", flat=np.array([-1]), **weights).SerializeToString()


def test_a_lightgbm_classifier_has_a_label_for_each_row(classifier, stored):
    with ferrule.Session(stored[0], **stored[1]) as session:
        assert session.outputs[0].dims == (None,)
        # Often enough for the fast path of small runs.
        for _ in range(10):
            np.testing.assert_array_equal(session.run({"X": X}, ["label"])["label"], classifier[1])
        labels = np.full(len(X), -1)
        session.bind({"X": X}, {"label": labels})()
    np.testing.assert_array_equal(labels, classifier[1])


def test_a_lightgbm_classifier_is_batched(classifier, stored):
    with ferrule.Session(stored[0], max_batch=16, concurrency=1, **stored[1]) as session:
        end = time.monotonic() + 60
        while session.stats().get("batch_size.max", 0) < 2:
            assert time.monotonic() < end
            futures = [session.submit({"X": row[None]}) for row in X]
            assert [future.result(60)["label"].item() for future in futures] == classifier[1].tolist()


def test_the_runtime_does_not_warn_at_each_run(classifier, caplog):
    with ferrule.Session(classifier[0].SerializeToString()) as session:
        session.run({"X": X})
    assert "Expected shape" not in caplog.text


def test_a_lightgbm_classifier_is_packed_and_reloaded(classifier, tmp_path):
    onnx.save(classifier[0], tmp_path / "model.onnx")
    ferrule.pack(tmp_path / "model.onnx", tmp_path / "packed", test_input={"rows": {"X": X}})
    assert json.loads((tmp_path / "packed/config.json").read_text())["output_spec"][0]["shape"] == [None]
    with ferrule.Session(tmp_path / "model.onnx", max_batch=8) as session:
        session.reload(tmp_path / "packed")
        np.testing.assert_array_equal(session.run({"X": X})["label"], classifier[1])


@pytest.mark.parametrize("rows", [None, "batch", 1])
def test_a_package_that_copied_the_wrong_size_is_corrected(rows, classifier, tmp_path):
    files = {"0/data/model.onnx": classifier[0].SerializeToString()}
    folder = package(tmp_path, "onnx", [spec("X", [rows, 4])], [spec("label", [1], "int64")], files)
    with ferrule.Session(folder) as session:
        assert session.outputs[0].dims == (rows,)
        count = 1 if rows == 1 else len(X)
        np.testing.assert_array_equal(session.run({"X": X[:count]})["label"], classifier[1][:count])


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("[1, 7, 4]", ("n", "t", 4)),
        ("[n, t, 5]", ("n", "t", 4)),
        ("[1, 4]", ("n", "t", 4)),
        ("", ("n", "t", 4)),
    ],
)
def test_the_graph_corrects_sizes_and_ranks(declared, expected):
    source, x = model(f"(float[n, t, 4] x) => (float{declared} y)", "y = Neg(x)"), X.reshape(6, 10, 4)
    with ferrule.Session(source, max_batch=8) as session:
        assert session.outputs[0].dims == expected
        y = np.zeros_like(x)
        session.bind({"x": x}, {"y": y})()
    np.testing.assert_array_equal(y, -x)


def test_a_wrong_inner_shape_does_not_reach_the_spec():
    source = model("(float[n, 4] x) => (float[n, 4] y) <float[1, 4] h>", "h = Neg(x) y = Abs(h)")
    with ferrule.Session(source, max_batch=8, log_level="error") as session:
        assert session.outputs[0].dims == ("n", 4)
        y = np.zeros_like(X)
        session.bind({"x": X}, {"y": y})()
    np.testing.assert_array_equal(y, np.abs(X))


def test_a_fixed_symbol_fixes_the_output_too():
    source = model("(float[n, 4] x) => (float[1, 4] y)", "y = Neg(x)")
    assert (dims(source, dim={"n": 1}), dims(source, dim={"n": 3})) == ((1, 4), (3, 4))


def test_a_stream_feeds_a_misdeclared_output_back():
    source = model("(float[n, 4] x, float[n, 4] state) => (float[1, 4] total)", "total = Add(x, state)")
    with ferrule.Session(source) as session:
        stream, total = session.stream({"total": "state"}, {"state": X}), np.zeros_like(X)
        step = stream.bind({"x": X}, {"total": total})
        step()
        step()
    np.testing.assert_allclose(total, 3 * X, rtol=1e-6)


@pytest.mark.parametrize("isolated", [False, True])
def test_a_probe_corrects_what_the_graph_cannot_and_leaves_no_trace(isolated, tmp_path):
    source, trace = model("(float[n, 2, 2] x) => (float[1] y)", DETERMINANTS), tmp_path / "trace.json"
    with ferrule.Session(source, max_batch=8, profile=trace, isolated=isolated, log_level="error") as session:
        assert (session.outputs[0].dims, session.stats()["runs"]) == (("n",), 0)
        session.end_profiling()
        assert "model_run" not in trace.read_text()
        y = np.zeros(5, np.float32)
        session.bind({"x": MATRICES}, {"y": y})()
    np.testing.assert_allclose(y, np.linalg.det(MATRICES), atol=1e-6)


def test_a_true_fixed_size_stays():
    assert dims(model("(float[n, 2, 2] x) => (float[1] y)", "d = Det(x) y = ReduceSum(d)")) == (1,)


def test_a_model_that_refuses_made_up_inputs_opens_quietly(caplog):
    body = "at = Cast<to = 7>(x) m = Gather(table, at) d = Det(m) y = Reshape(d, flat)"
    assert dims(model("(float[n, 2, 2] x) => (float[1] y)", body, table=np.ones(1, np.float32))) == (1,)
    assert caplog.text == ""


def test_a_model_with_a_loop_is_not_probed():
    body = """d = Det(x)
    y = Loop(most, "", d) <body = step (int64 i, bool go, float[1] h) => (bool on, float[1] next) {
        on = Identity(go)
        next = Identity(h)
    }>"""
    assert dims(model("(float[n, 2, 2] x) => (float[1] y)", body, most=np.array(1))) == (1,)


def test_a_seeded_random_model_keeps_the_runtimes_sequence():
    body = "r = RandomUniformLike<seed = 1.0>(x) d = Det(r) y = Reshape(d, flat)"
    source, x = model("(float[n, 2, 2] x) => (float[1] y)", body), MATRICES[:1]
    with ferrule.Session(source) as session:
        expected = onnxruntime.InferenceSession(source).run(None, {"x": x})[0]
        np.testing.assert_array_equal(session.run({"x": x})["y"], expected)
