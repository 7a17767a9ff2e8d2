"""ZipMap outputs as tensors."""

import ferrule
import numpy as np
import onnxruntime
import pytest

from tests.models._build import parse

ZIP = 'ai.onnx.ml.ZipMap<classlabels_strings = ["z", "é", "a"]>'
MAPS = "seq(map(string, float))"


def open_dense(graph, opset=17, **options):
    return ferrule.Session(parse(graph, opset).SerializeToString(), dense_maps=True, **options)


@pytest.mark.parametrize(("name", "features"), [("zipmap", 4), ("logistic", 30)])
def test_a_classifier_gives_the_values_of_its_maps(models, name, features):
    x = np.random.default_rng(0).random((5, features), np.float32)
    _, maps = onnxruntime.InferenceSession(models / f"{name}.onnx").run(None, {"x": x})
    with ferrule.Session(models / f"{name}.onnx") as session:
        assert list(session.outputs[1].labels) == list(maps[0])
    with ferrule.Session(models / f"{name}.onnx", dense_maps=True) as session:
        spec, actual = session.outputs[1], session.run({"x": x})["output_probability"]
    assert spec.dims == (None, len(maps[0]))
    np.testing.assert_allclose(actual, [[row[label] for label in spec.labels] for row in maps], atol=1e-6)


@pytest.mark.parametrize("sizes", [(2, 3), (0, 3), (3,)])
def test_columns_follow_the_labels_through_identity(sizes):
    dims = ", ".join(map(str, sizes))
    graph = f"(float[{dims}] x) => ({MAPS} y) <{MAPS} maps> {{ maps = {ZIP}(x) y = Identity(maps) }}"
    x = np.random.default_rng(0).random(sizes, np.float32)
    with open_dense(graph) as session:
        assert list(session.outputs[0].labels) == ["z", "é", "a"]
        np.testing.assert_array_equal(session.run({"x": x})["y"], x.reshape(-1, 3), strict=True)


@pytest.mark.parametrize("opset", [None, 1, 7])
def test_old_and_missing_operator_sets_work(opset):
    model = parse(f"(float[n, 3] x) => ({MAPS} y) {{ y = {ZIP}(x) }}", opset or 1)
    if opset is None:
        del model.opset_import[0]
    with ferrule.Session(model.SerializeToString(), dense_maps=True) as session:
        assert session.run({"x": np.float32([[1, 2, 3]])})["y"].tolist() == [[1, 2, 3]]


def test_maps_that_another_node_needs_are_refused():
    graph = f"(float[n, 3] x) => ({MAPS} y, int64 rows) {{ y = {ZIP}(x) rows = SequenceLength(y) }}"
    with pytest.raises(ferrule.Error, match='SequenceLength node needs "y" as maps'):
        open_dense(graph)


def test_a_model_without_maps_is_unchanged():
    with open_dense("(float[1] x) => (float[1] y) { y = Neg(x) }") as session:
        assert session.outputs[0].labels is None
        assert session.run({"x": np.float32([2])})["y"] == -2
