"""What cannot work fails on the driver, and a bad row fails the job or gets an error."""

import re

import pytest
from ferrule.spark import FerruleTransformer
from pyspark.ml.feature import VectorAssembler

SCHEMA = "n double, text string, x array<float>, deep array<array<float>>, blob binary"


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        ("mlp", {"inputCols": ["text"]}, 'column "text" (string) does not convert to float32'),
        ("gather", {"inputCols": ["n"]}, 'column "n" (double) does not convert to int64'),
        ("mlp", {"inputCols": ["n", "n"]}, "a row has 2 values, but must have 16"),
        ("mlp", {"inputCols": ["vector"]}, "a row has 3 values, but must have 16"),
        ("mlp", {"inputCols": ["absent"]}, "`absent` cannot be resolved"),
        ("mlp", {"inputs": {"z": "x"}}, 'the model has no input "z", only [x: float32[batch, 16]]'),
        ("mlp", {"outputs": {"hiden1": "h"}}, "hidden1"),
        ("mlp", {"outputs": {"y": "TEXT"}}, 'there is already a column "TEXT"'),
        ("mlp", {"vectorCols": ["z"]}, '"z" is in flatCols or vectorCols, but the output columns are [y]'),
        ("mlp", {"options": {"thread": 1}}, '"threads"'),
        ("mlp", {"inputCols": ["blob"]}, "a binary column holds images, which need an input of rank 4"),
        ("mlp", {"batchSize": 0}, "batchSize given invalid value 0"),
        ("add", {"inputs": {"a": "x"}}, "no column feeds the input b: float32[batch, 4]"),
        ("add", {"inputCols": ["x"]}, "cannot pair the columns [x] with the inputs [a, b]"),
        ("free_grid", {}, "flat values cannot tell the sizes of two free axes"),
        ("pixels", {"inputCols": ["deep"]}, "has 2 axes, but a row must have 3 or be flat"),
        ("pixels", {"inputCols": ["blob"]}, "the model has no image transform, so set imageOptions"),
        (
            "pixels_last",
            {"inputCols": ["blob"], "imageOptions": {"crop_width": 5, "crop_height": 5}},
            "the image transform gives each image the shape [5, 5, 1]",
        ),
        ("absent", {}, "absent.onnx does not exist"),
    ],
)
def test_a_mismatch_fails_before_any_job(spark, frame, scorer, model, params, message):
    source = VectorAssembler(inputCols=["n"] * 3, outputCol="vector").transform(frame(SCHEMA, []))
    jobs = spark.sparkContext.statusTracker().getJobIdsForGroup()
    with pytest.raises(Exception, match=re.escape(message)):
        scorer(model, **params).transform(source)
    assert set(spark.sparkContext.statusTracker().getJobIdsForGroup()) <= set(jobs)


def test_a_file_that_is_no_model_is_described(frame, tmp_path):
    (tmp_path / "m.onnx").write_text("<!DOCTYPE html><html></html>")
    with pytest.raises(Exception, match=r"cannot open the model .*m\.onnx.*HTML"):
        FerruleTransformer(model=tmp_path / "m.onnx").transform(frame(SCHEMA, []))


def test_an_unknown_keyword_is_named(scorer):
    with pytest.raises(TypeError, match="no param 'batch_size'"):
        scorer("mlp", batch_size=1)


@pytest.mark.parametrize(
    ("params", "shown"), [({}, "id = 7, name = row 7"), ({"idCol": "name"}, "name = row 7")]
)
def test_a_bad_row_fails_the_job_and_is_named(spark, scorer, params, shown):
    columns = "id", "'row ' || id AS name", "IF(id = 7, NULL, array(1, 2, 3, 4)) AS x"
    source = spark.range(0, 10, 1, 2).selectExpr(*columns)
    with pytest.raises(Exception, match=re.escape(f'row 2 of partition 1 ({shown}): column "x" is null')):
        scorer("scale_2", batchSize=2, **params).transform(source).collect()


def check(scored, column, expected):
    """Each row has its value and no error, or a null and an error that holds the expected text."""
    for row, outcome in zip(scored.collect(), expected, strict=True):
        if isinstance(outcome, str):
            assert row[column] is None
            assert outcome in row.error
        else:
            assert (row[column], row.error) == (outcome, None)


def test_bad_rows_get_errors_and_spare_their_neighbours(frame, scorer):
    cases = [
        ([1.0, 2.0, 3.0, 4.0], [2, 4, 6, 8]),
        (None, 'column "x" is null'),
        ([1.0, 2.0, None, 4.0], 'column "x": element 2 is null'),
        ([5.0, 6.0, 7.0, 8.0], [10, 12, 14, 16]),
        ([1.0], 'input "x" (float32[batch, 4]) from column "x": a row has 1 values, but must have 4'),
        ([1.0, 1e300, 1.0, 1.0], "1.0E300 is too large for float32"),
        ([float("inf"), 0.0, 0.0, 1.0], [float("inf"), 0, 0, 2]),
    ] * 3
    source = frame("x array<double>", [(x,) for x, _ in cases])
    check(scorer("scale_2", errorCol="error", batchSize=4).transform(source), "y", [y for _, y in cases])


def test_nested_rows_of_the_wrong_shape_are_bad(frame, scorer):
    cases = [
        ([[1, 2, 3], [4, 5]], "axis 1 is ragged, with the lengths 3 and 2"),
        ([[1, 2], [3, 4], [5, 6]], "a row has the shape [3, 2]"),
        ([[1, 2, 3], None], "element 1 of axis 0 is null"),
        ([], "a row has the shape [0"),
        ([[1, 2, 3], [4, 5, 6]], [[1, 4], [2, 5], [3, 6]]),
    ]
    source = frame("x array<array<int>>", [(x,) for x, _ in cases])
    check(scorer("grid", errorCol="error").transform(source), "y", [y for _, y in cases])


def test_an_integer_out_of_range_does_not_wrap(frame, scorer):
    schema = "small int, half array<float>, flag boolean, wide double"
    source = frame(schema, [(n, [0.0, 0.0], False, 0.0) for n in (1, 256, -1, 255)])
    bad = 'input "small" (uint8[batch]) from column "small"'
    check(scorer("narrow", errorCol="error").transform(source), "small_out", [1, bad, bad, 255])


@pytest.mark.parametrize(("model", "width"), [("gather", 4), ("fixed_gather", 2)])
def test_the_row_that_the_engine_fails_on_is_found(frame, scorer, model, width):
    indices = [99 if n in (0, 6, 7, 18) else n % 10 for n in range(19)]
    scored = scorer(model, errorCol="error").transform(frame("index long", [(n,) for n in indices]))
    check(scored, "y", ["99" if n == 99 else list(range(n * width, (n + 1) * width)) for n in indices])


def test_an_isolated_model_survives_a_row_that_crashes_the_engine(frame, scorer):
    source = frame("a int, b int", [(6, 3), (-(2**31), -1), (8, 2), (9, 3)])
    scored = scorer("div", options={"isolated": True}, errorCol="error").transform(source)
    check(scored, "y", [2, "worker", 4, 3])


@pytest.mark.essential
def test_a_row_that_crashes_the_engine_takes_no_row_of_another_task_with_it(spark, scorer):
    crashes = "id < 3000 AND id % 1000 = 500"
    source = spark.range(0, 12000, 1, 4).selectExpr(
        "id", f"int(if({crashes}, -2147483648, id)) AS a", f"int(if({crashes}, -1, 1)) AS b"
    )
    scored = scorer("div", options={"isolated": True}, errorCol="error", batchSize=1).transform(source)
    assert [row.id for row in scored.filter("y IS NULL OR y != id").collect()] == [500, 1500, 2500]
