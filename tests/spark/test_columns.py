"""Columns of each type become inputs, and outputs become columns."""

from decimal import Decimal

import numpy as np
import pytest
from ferrule.spark import FerruleTransformer
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import SparseVector

from .support import assert_close, features, metric, numbered, oracle


def types(frame):
    return {field.name: field.dataType.simpleString() for field in frame.schema}


@pytest.mark.essential
def test_every_row_is_scored_in_order_with_its_other_columns(spark, scorer, models):
    source = numbered(spark, 1003).selectExpr("*", "map('k', named_struct('n', id)) AS other")
    scored = scorer("mlp", batchSize=100).transform(source)
    rows = scored.collect()
    assert types(scored) == types(source) | {"y": "array<float>"}
    assert [(row.id, row.other["k"].n) for row in rows] == [(n, n) for n in range(1003)]
    assert_close(rows, "x", features(1003))
    assert_close(rows, "y", oracle(models / "mlp.onnx", "y", x=features(1003)))
    assert (metric(scored, "ROWS"), metric(scored, "RUNS")) == (1003, 12)


def test_empty_partitions_and_an_empty_frame(spark, scorer):
    assert [row.id for row in scorer("mlp").transform(numbered(spark, 2, 5)).collect()] == [0, 1]
    assert scorer("mlp").transform(numbered(spark, 0)).collect() == []


@pytest.mark.essential
def test_inner_blobs_come_as_arrays_and_vectors(spark, scorer, models):
    outputs = {"hidden1": "first", "hidden2": "second", "y": "y"}
    scored = scorer("mlp", outputs=outputs, vectorCols=["second"]).transform(numbered(spark, 5))
    rows = scored.collect()
    for name, column in outputs.items():
        assert_close(rows, column, oracle(models / "mlp.onnx", name, x=features(5)))
    assert scored.schema["second"].metadata["ml_attr"]["num_attrs"] == 64


def test_several_columns_of_mixed_types_feed_one_input(frame, scorer):
    schema = "a tinyint, `b.c` decimal(5,2), d struct<e: array<float>>, f boolean"
    source = frame(schema, [(1, Decimal("2.25"), {"e": [3.0]}, True), (-4, Decimal(5), {"e": [6.5]}, False)])
    rows = scorer("scale_2", inputs={"x": ["A", "b.c", "d.e", "f"]}).transform(source).collect()
    assert [row.y for row in rows] == [[2, 4.5, 6, 2], [-8, 10, 13, 0]]


@pytest.mark.parametrize("name", ["churn.ubj", "churn.txt"])
def test_xgboost_and_lightgbm_files(frame, models, name):
    source = frame("age double, plan int", [(25.0, 0), (25.0, 1), (float("nan"), 2)])
    scorer = FerruleTransformer(model=models / name, inputs={"x": ["age", "plan"]})
    assert [row.label for row in scorer.transform(source).collect()] == [0, 1, 1]


@pytest.mark.essential
def test_dense_and_sparse_vectors(frame, scorer):
    source = frame("a double, b double, c double, d double", [(1.0, 2.0, 3.0, 4.0), (0.0, 0.0, 7.0, 0.0)])
    assembled = VectorAssembler(inputCols=source.columns, outputCol="v").transform(source)
    rows = scorer("scale_2", inputCols=["v"]).transform(assembled).collect()
    assert isinstance(rows[1].v, SparseVector)
    assert [row.y for row in rows] == [[2, 4, 6, 8], [0, 0, 14, 0]]


def test_flat_and_nested_arrays_take_the_shape_of_the_spec(frame, scorer):
    source = frame(
        "flat array<int>, nested array<array<int>>", [([1, 2, 3, 4, 5, 6], [[1, 2, 3], [4, 5, 6]])]
    )
    source = scorer("grid", inputCols=["flat"], outputCols=["a"]).transform(source)
    source = scorer("grid", inputCols=["nested"], outputCols=["b"], flatCols=["b"]).transform(source)
    (row,) = source.collect()
    assert (row.a, row.b) == ([[1, 4], [2, 5], [3, 6]], [1, 4, 2, 5, 3, 6])


def test_rows_of_different_lengths_run_in_groups_and_keep_their_order(frame, scorer):
    random = np.random.default_rng(0)
    ids = [random.integers(-(2**40), 2**40, n % 5).tolist() for n in range(60)]
    masks = [random.integers(0, 2, len(row)).tolist() for row in ids]
    source = frame("ids array<long>, mask array<int>", zip(ids, masks, strict=True))
    scored = scorer("ragged").transform(source)
    masked = [[a * b for a, b in zip(*pair, strict=True)] for pair in zip(ids, masks, strict=True)]
    assert [(row.masked, row.total) for row in scored.collect()] == [(row, sum(row)) for row in masked]
    assert metric(scored, "RUNS") == 10


def test_nested_rows_give_several_free_axes_their_sizes(frame, scorer):
    source = frame("x array<array<int>>", [([[1, 2]],), ([[1], [2], [3]],), ([[3, 4]],)])
    rows = scorer("free_grid").transform(source).collect()
    assert [row.y for row in rows] == [[[1], [2]], [[1, 2, 3]], [[3], [4]]]


def test_a_fixed_batch_size_is_padded(spark, scorer):
    source = spark.range(0, 22, 1, 2).selectExpr("array(id, -id, 1) AS x")
    scored = scorer("fixed_batch", batchSize=6).transform(source)
    assert [row.y for row in scored.collect()] == [[2 * n, -2 * n, 2] for n in range(22)]
    assert metric(scored, "RUNS") == 6


@pytest.mark.parametrize("model", ["dynamic_quantized", "fixed_mixer"])
def test_a_model_that_mixes_rows_gets_them_one_at_a_time(spark, scorer, models, model):
    source = numbered(spark, 4, 1).selectExpr("transform(x, value -> value * (id + 1)) AS x")
    rows = scorer(model).transform(source).collect()
    x, path = np.array([row.x for row in rows], np.float32), models / f"{model}.onnx"
    alone = [oracle(path, "y", x=np.tile(row, (4, 1)))[0] for row in x]
    assert not np.allclose(alone, oracle(path, "y", x=x), atol=1e-3)
    assert_close(rows, "y", alone)


def test_strings_cross_as_utf8(frame, scorer):
    words = ["a😀b", "", "a\0b", "Zoë"]
    rows = scorer("words").transform(frame("word string", [(word,) for word in words])).collect()
    assert [(row.same, row.is_smile) for row in rows] == [(word, word == "a😀b") for word in words]


def test_dtypes_that_spark_lacks_widen(frame, scorer):
    schema = "small int, half array<double>, flag boolean, wide long"
    scored = scorer("narrow").transform(frame(schema, [(255, [0.1, -2.0], True, 2**40 + 1)]))
    assert list(types(scored).values())[4:] == ["smallint", "array<float>", "boolean", "double"]
    assert scored.collect()[0][4:] == (255, [float(np.float16(0.1)), -2], True, 2**40 + 1)


@pytest.mark.parametrize("dense", [False, True])
def test_a_classifier_gives_labels_and_probabilities(frame, scorer, models, dense):
    x = np.array([[5.1, 3.5, 1.4, 0.2], [6.0, 2.7, 4.2, 1.3], [7.7, 3.0, 6.1, 2.3]], np.float32)
    source = frame("x array<float>", [(row,) for row in x.tolist()])
    scored = scorer("zipmap", options={"dense_maps": dense}).transform(source)
    rows = scored.collect()
    assert [row.output_label for row in rows] == ["setosa", "versicolor", "virginica"]
    labels = scored.schema["output_probability"].metadata.get("labels")
    for row, expected in zip(rows, oracle(models / "zipmap.onnx", "output_probability", x=x), strict=True):
        scores = dict(zip(labels, row.output_probability, strict=True)) if dense else row.output_probability
        assert scores == pytest.approx(expected, abs=1e-6)


def test_a_model_without_a_batch_axis_takes_each_row_whole(frame, scorer):
    source = frame("x array<float>, s float", [([0.0, 5.0, 6.0], 1.0), ([7.0], 2.0), ([0.0], 3.0)])
    source = scorer("nonzero").transform(source)
    source = scorer("pieces").transform(source)
    rows = scorer("scalar", inputs={"x": "s"}).transform(source).collect()
    assert [row[2:] for row in rows] == [([[1, 2]], [[0], [5], [6]], 2), ([[0]], [[7]], 3), ([[]], [[0]], 4)]


def test_an_axis_0_that_is_not_the_batch_is_never_split_among_rows(frame, scorer):
    source = frame("x array<int>", [([1, 2, 3, 0],), ([0, 0, 0, 0],)])
    with pytest.raises(Exception, match="its axis 0 is not the batch; set batchAxis to false"):
        scorer("positives").transform(source).collect()
    rows = scorer("positives", batchAxis=False).transform(source).collect()
    assert [row.found for row in rows] == [[1, 2, 3], []]


def test_an_unknown_rank_follows_the_rows_and_a_default_may_be_left_out(frame, scorer):
    source = frame("x array<int>", [([1, -2, 3, -4],)])
    source = scorer("relu_any", outputCols=["relu"]).transform(source)
    assert scorer("with_default").transform(source).collect()[0][1:] == ([1, 0, 3, 0], [2, 0, 6, 0])
