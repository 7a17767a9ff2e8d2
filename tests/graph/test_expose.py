"""Inner blobs of ONNX models."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import ferrule
import numpy as np
import onnx
import pytest

from tests.models._build import parse

X = np.float32([[1, -2, 3], [-4, 5, -6]])

# The Gather fails for an index past the rows.
GRAPH = """(float[n, 3] x, int64[k] index) => (float[k, 3] y) {
    sum = Add(x, w)
    positive = Greater(sum, zero)
    scaled = Mul(sum, factor)
    y = Gather(scaled, index) }"""
BAD = {"x": X, "index": np.int64([99])}


def model():
    return parse(GRAPH, w=np.ones(3, np.float32), zero=np.float32(0), factor=np.float32([2]))


def open_model(**options):
    return ferrule.Session(model().SerializeToString(), threads=1, **options)


def test_inner_names_are_listed_in_the_graphs_order():
    with open_model() as session:
        assert list(session.inner_names) == ["sum", "positive", "scaled"]


def test_exposed_blobs_follow_the_outputs_with_inferred_specs():
    with open_model(expose=["positive", "y", "sum", "positive"]) as session:
        specs = [(spec.name, np.dtype(spec.dtype), spec.dims) for spec in session.outputs]
        outputs = session.run({"x": X, "index": np.int64([1])})
    assert specs == [("y", np.float32, ("k", 3)), ("positive", bool, ("n", 3)), ("sum", np.float32, ("n", 3))]
    np.testing.assert_array_equal(outputs["positive"], X + 1 > 0)
    np.testing.assert_array_equal(outputs["y"], (X[1:] + 1) * 2)


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(ferrule.Error, match='"scald"; did you mean "scaled"'):
        open_model(expose=["scald"])


@pytest.mark.parametrize("options", [{}, {"isolated": True}, {"dim": {"k": 1}}])
def test_layers_after_an_exposed_blob_do_not_run(options):
    with open_model(expose=["sum", "scaled"], **options) as session:
        with pytest.raises(ferrule.Error, match="out of data bounds"):
            session.run(BAD)
        outputs = session.run(BAD, outputs=["scaled", "sum"])
    np.testing.assert_array_equal(outputs["sum"], X + 1)
    np.testing.assert_array_equal(outputs["scaled"], (X + 1) * 2)


def test_an_input_and_a_weight_can_be_exposed():
    with open_model(expose=["x", "w"]) as session:
        np.testing.assert_array_equal(session.run(BAD, outputs=["x"])["x"], X)
        np.testing.assert_array_equal(session.run(BAD, outputs=["w"])["w"], [1, 1, 1])


def test_a_cut_keeps_the_overrides_of_the_weights_that_it_needs():
    overrides = {"w": np.float32([7, 8, 9]), "factor": np.float32([3])}
    with open_model(expose=["sum"], initializer=overrides) as session:
        np.testing.assert_array_equal(session.run(BAD, outputs=["sum"])["sum"], X + overrides["w"])


def test_a_cut_does_not_overwrite_the_optimised_model(tmp_path):
    with open_model(expose=["sum"], save_optimized=tmp_path / "whole.onnx") as session:
        session.run(BAD, outputs=["sum"])
    assert "y" in [port.name for port in onnx.load(tmp_path / "whole.onnx").graph.output]


def test_a_cut_keeps_what_subgraphs_read():
    graph = """(float[n, 3] x, bool flag) => (float[n, 3] y) {
        negative = Neg(x)
        size = Abs(x)
        chosen = If(flag) <then_branch = a () => (float[n, 3] p) { p = Add(negative, w) },
            else_branch = b () => (float[n, 3] q) {
                q = If(flag) <then_branch = c () => (float[n, 3] r) { r = Identity(x) },
                              else_branch = d () => (float[n, 3] s) { s = Identity(size) }> }>
        y = Relu(chosen) }"""
    with ferrule.Session(parse(graph, w=np.float32(1)).SerializeToString(), expose=["chosen"]) as session:
        for flag, expected in ((True, 1 - X), (False, abs(X))):
            actual = session.run({"x": X, "flag": np.array(flag)}, outputs=["chosen"])["chosen"]
            np.testing.assert_array_equal(actual, expected)


def test_bound_calls_and_threads_may_use_more_cuts_than_are_kept():
    names = [f"h{step}" for step in range(1, 8)]
    steps = " ".join(f"h{step + 1} = Add(h{step}, one)" for step in range(7))
    graph = f"(float[n, 3] h0, int64[k] index) => (float[k, 3] y) {{ {steps} y = Gather(h7, index) }}"
    feeds = {"h0": X, "index": BAD["index"]}
    with ferrule.Session(
        parse(graph, one=np.float32(1)).SerializeToString(), expose=names, threads=1
    ) as session:
        results = {name: np.zeros_like(X) for name in names}
        calls = [session.bind(feeds, {name: result}) for name, result in results.items()]
        with ThreadPoolExecutor(4) as pool:
            pairs = [list(pair) for pair in itertools.combinations(names, 2)] * 2
            runs = list(pool.map(lambda pair: session.run(feeds, outputs=pair), pairs))
        for call in calls:
            call()
    for outputs in [*runs, results]:
        for name, actual in outputs.items():
            np.testing.assert_array_equal(actual, X + int(name[1]))


def test_an_edit_loses_no_field_known_or_unknown(tmp_path):
    original = model()
    original.doc_string, original.model_version = "about", 0
    original.metadata_props.add(key="author", value="")
    original.graph.quantization_annotation.add(tensor_name="sum")
    original.graph.node[3].attribute.append(onnx.helper.make_attribute("axis", 0, doc_string="rows"))
    original.graph.node[0].metadata_props.add(key="source", value="line 1")
    original.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    original.graph.initializer.append(onnx.helper.make_tensor("spare", onnx.TensorProto.DOUBLE, [2], [1, 2]))
    graph = original.graph
    for message in (original, graph, graph.node[1], graph.initializer[0], graph.output[0].type):
        # Field 1000, which no version of ONNX has.
        message.MergeFromString(b"\xc2\x3e\x06future")
    ferrule.Session(original.SerializeToString(), expose=["sum"], save_onnx=tmp_path / "edited.onnx").close()
    edited = onnx.load(tmp_path / "edited.onnx")
    assert edited.graph.output.pop().name == "sum"
    assert edited.SerializeToString() == original.SerializeToString()
