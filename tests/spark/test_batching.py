"""Rows share a run only when they are known to be independent."""

import numpy as np
import onnx
import pytest
from ferrule.spark import FerruleTransformer

from tests.models._build import write

from .support import assert_close, metric, oracle

# Ferrule cannot follow the batch axis through an input of unknown rank, as it cannot through TensorFlow.
UNKNOWN_BUT_INDEPENDENT = "(float[] x) => (float[] y) { y = Add(x, x) }"
UNKNOWN_AND_MIXING = """(float[] x) => (float[] y) {
    part = Slice(x, zero, two, one)
    mean = ReduceMean(part, zero)
    y = Add(x, mean)
}"""
MIXING_AFTER_A_SLICE = """(float[batch,2] x) => (float[batch,2] y) {
    part = Slice(x, zero, two, one)
    mean = ReduceMean(part, zero)
    y = Add(x, mean)
}"""
FIXED_AND_MIXING = """(float[4,2] x) => (float[4,2] y) {
    part = Slice(x, zero, two, one)
    mean = ReduceMean(part, zero)
    y = Add(x, mean)
}"""


@pytest.fixture
def score(spark, tmp_path):
    """Scores the rows [value, 1] in one task. Each model here doubles a row that runs alone."""

    def run(graph, value="id", count=40, **params):
        write(tmp_path, "model", graph, 18, zero=np.array([0]), one=np.array([1]), two=np.array([2]))
        source = spark.range(0, count, 1, 1).selectExpr(f"array({value}, 1) AS x")
        scored = FerruleTransformer(model=tmp_path / "model.onnx", **params).transform(source)
        rows = scored.collect()
        assert_close(rows, "y", [2 * np.array(row.x) for row in rows])
        return metric(scored, "RUNS")

    return run


@pytest.fixture
def warnings(spark):
    """Returns a function that gives what the driver has logged so far."""
    log4j = spark._jvm.org.apache.logging.log4j
    text = spark._jvm.java.io.StringWriter()
    appender = log4j.core.appender.WriterAppender.createAppender(None, None, text, "test", False, True)
    appender.start()
    logger = log4j.LogManager.getContext(False).getLogger("dev.ferrule.spark.Planner")
    logger.addAppender(appender)
    logger.setLevel(log4j.Level.WARN)
    yield text.toString
    logger.setLevel(log4j.Level.OFF)
    logger.removeAppender(appender)


@pytest.mark.parametrize(
    "graph", [MIXING_AFTER_A_SLICE, FIXED_AND_MIXING, UNKNOWN_AND_MIXING], ids=["free", "fixed", "unknown"]
)
@pytest.mark.parametrize("params", [{}, {"batchSize": 8}])
def test_a_model_that_reduces_over_the_batch_gets_each_row_alone(score, graph, params):
    assert score(graph, **params) == 40


def test_unknown_rows_run_alone_and_the_advice_in_the_log_works(score, warnings):
    assert score(UNKNOWN_BUT_INDEPENDENT) == 40
    advice = warnings()
    assert "set batchSize" in advice
    assert "assume_independent_rows=true" in advice
    assert score(UNKNOWN_BUT_INDEPENDENT, batchSize=8) == 5
    assert score(UNKNOWN_BUT_INDEPENDENT, options={"assume_independent_rows": True}) == 1
    assert warnings() == advice


def test_a_fixed_batch_of_unknown_rows_is_probed_too(score):
    graph = "(float[4,2] x, float[] z) => (float[4,2] y) { %s }"
    params = {"inputs": {"x": "x", "z": "x"}, "count": 10}
    assert score(graph % "y = Add(x, z)", **params) == 10
    assert score(graph % "y = Add(x, z)", batchSize=8, **params) == 3
    assert score(graph % "mean = ReduceMean(z, zero) y = Add(x, mean)", batchSize=8, **params) == 10


def test_equal_rows_prove_nothing_so_the_next_batch_is_probed(score):
    equal_at_first = "IF(id < 8, 0, id)"
    assert score(UNKNOWN_AND_MIXING, equal_at_first, batchSize=8) == 40
    assert score(UNKNOWN_BUT_INDEPENDENT, equal_at_first, batchSize=8) == 8 + 4


def test_a_bad_row_in_the_probe_gets_its_error_and_later_batches_run_whole(spark, tmp_path):
    graph = "(int64[] index) => (float[] y) { y = Gather(table, index) }"
    write(tmp_path, "model", graph, table=np.arange(20, dtype=np.float32))
    source = spark.range(0, 12, 1, 1).selectExpr("IF(id = 1, 99, id) AS index")
    scored = FerruleTransformer(model=tmp_path / "model.onnx", batchSize=4, errorCol="error").transform(
        source
    )
    assert [row.y for row in scored.collect()] == [None if n == 1 else [n] for n in range(12)]
    assert metric(scored, "RUNS") == 4 + 2


def test_a_classifier_that_declares_one_label_gives_each_row_its_own(frame, tmp_path):
    """onnxmltools declares the label of a LightGBM classifier as int64[1], whatever the batch."""
    tree = {
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [0, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values": [0.5, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "class_treeids": [0, 0],
        "class_nodeids": [1, 2],
        "class_ids": [0, 2],
        "class_weights": [1.0, 1.0],
        "classlabels_int64s": [10, 20, 30],
    }
    helper, tensor = onnx.helper, onnx.TensorProto
    nodes = [
        helper.make_node("TreeEnsembleClassifier", ["x"], ["best", "scores"], domain="ai.onnx.ml", **tree),
        helper.make_node("Cast", ["best"], ["label"], to=tensor.INT64),
    ]
    inputs = [helper.make_tensor_value_info("x", tensor.FLOAT, [None, 2])]
    outputs = [
        helper.make_tensor_value_info("label", tensor.INT64, [1]),
        helper.make_tensor_value_info("scores", tensor.FLOAT, [None, 3]),
    ]
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("ai.onnx.ml", 1)]
    model = helper.make_model(
        helper.make_graph(nodes, "tree", inputs, outputs), opset_imports=opsets, ir_version=8
    )
    onnx.save(model, tmp_path / "tree.onnx")

    x = np.array([[n % 2, n] for n in range(10)], np.float32)
    source = frame("x array<float>", [(row,) for row in x.tolist()]).coalesce(1)
    scored = FerruleTransformer(model=tmp_path / "tree.onnx").transform(source)
    rows = scored.collect()
    assert [row.label for row in rows] == [10, 30] * 5
    assert_close(rows, "scores", oracle(tmp_path / "tree.onnx", "scores", x=x))
    assert metric(scored, "RUNS") == 1
