"""Over a columnar source, such as Parquet, the operator takes and gives columns."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
import xgboost
from ferrule.spark import FerruleTransformer
from pyspark.ml.feature import VectorAssembler

from .support import assert_close, features, metric, operator, oracle

NAN = float("nan")


@pytest.fixture
def parquet(spark, tmp_path):
    """Returns a function that stores columns, and reads them in batches of 100 rows."""

    def store(**columns):
        pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "rows.parquet")
        return spark.read.parquet(str(tmp_path / "rows.parquet"))

    spark.conf.set("spark.sql.parquet.columnarReaderBatchSize", 100)
    yield store
    spark.conf.unset("spark.sql.parquet.columnarReaderBatchSize")


def by_column(scored):
    assert operator(scored).supportsColumnar()
    return scored.collect()


@pytest.mark.essential
def test_numbers_of_each_type_are_scored_and_all_other_columns_stay_with_their_rows(parquet, scorer, models):
    x = features(250) * 25
    kinds = [np.float32, np.float64, np.int32, np.int64, np.int16, np.int8] * 3
    numbers = {f"x{n}": x[:, n].round().astype(kinds[n]) for n in range(16)}
    others = {
        "text": [None if n % 7 == 0 else f"row {n}" for n in range(250)],
        "bytes": [bytes([n]) for n in range(250)],
        "flag": [n % 3 == 0 for n in range(250)],
        "price": [Decimal(n) / 4 for n in range(250)],
        "day": [datetime.date.fromordinal(737000 + n) for n in range(250)],
        "list": [list(range(n % 4)) for n in range(250)],
        "map": pyarrow.array([{"n": n} for n in range(250)], pyarrow.map_(pyarrow.string(), pyarrow.int32())),
        "struct": [None if n % 5 == 0 else {"n": n, "inner": {"half": n / 2}} for n in range(250)],
    }
    source = parquet(**others, **numbers)
    scored = scorer("mlp", inputCols=list(numbers), batchSize=32).transform(source)
    rows = by_column(scored)
    assert [row[:-1] for row in rows] == source.collect()
    assert_close(rows, "y", oracle(models / "mlp.onnx", "y", x=x.round()), 1e-4)
    assert (metric(scored, "ROWS"), metric(scored, "RUNS")) == (250, 4 + 4 + 2)


@pytest.mark.essential
def test_boosted_trees_take_categories_and_missing_values(parquet, models):
    ages, plans = [25.0, None, 61.0, NAN, 40.0] * 50, (["team", "pro", None, "free"] * 63)[:250]
    scorer = FerruleTransformer(model=models / "churn.ubj", options={"fill_null": 0})
    rows = by_column(scorer.transform(parquet(plan=plans, age=ages)))
    table = pd.DataFrame({"age": ages, "plan": pd.Categorical(plans)})
    assert_close(rows, "prediction", xgboost.Booster(model_file=models / "churn.ubj").inplace_predict(table))


def test_a_null_integer_is_missing_to_the_trees_and_not_zero(parquet, models):
    plans = ["free", "pro", "team"] * 2
    source = parquet(age=pyarrow.array([None] * 3 + [0] * 3, pyarrow.int32()), plan=plans)
    scorer = FerruleTransformer(model=models / "churn.ubj", options={"fill_null": 0})
    table = pd.DataFrame({"age": [NAN] * 3 + [0] * 3, "plan": pd.Categorical(plans)})
    expected = xgboost.Booster(model_file=models / "churn.ubj").inplace_predict(table)
    assert not np.allclose(expected[:3], expected[3:])
    assert_close(by_column(scorer.transform(source)), "prediction", expected)


def test_maps_come_out(parquet, scorer, models):
    x = np.array([[5.1, 3.5, 1.4, 0.2], [7.7, 3.0, 6.1, 2.3]] * 3, np.float32)
    *rows, bad = by_column(scorer("zipmap", errorCol="error", batchSize=4).transform(parquet(x=[*x, None])))
    expected = oracle(models / "zipmap.onnx", "output_probability", x=x)
    assert [row.output_probability for row in rows] == [pytest.approx(map, abs=1e-6) for map in expected]
    assert bad.output_probability is None


def test_bad_values_get_their_errors_or_fills_as_in_rows(parquet, scorer):
    a = [1.0, None, 1e300, float("inf"), NAN, None] * 20
    b = [2, 2, 2, 2, None, None] * 20
    source = parquet(id=range(120), a=a, b=b, c=[0] * 120, d=[0.0] * 120)

    def score(**params):
        return scorer("scale_2", inputCols=["a", "b", "c", "d"], batchSize=7, **params).transform(source)

    rows = by_column(score(errorCol="error"))
    null_a, null_b, large = 'column "a" is null', 'column "b" is null', 'column "a": 1.0E300 is too large'
    assert [row.error and row.error.removesuffix(" for float32") for row in rows] == [
        *(None, null_a, large, None, null_b, null_a)
    ] * 20
    assert [row.y and row.y[:2] for row in rows] == [[2, 4], None, None, [float("inf"), 4], None, None] * 20

    filled = by_column(score(errorCol="error", options={"fill_null.a": 5, "fill_null.b": 6}))
    assert [row.y and row.y[:2] for row in filled[-6:]] == [
        *([2, 4], [10, 4], None, [float("inf"), 4], [10, 12], [10, 12])
    ]
    with pytest.raises(Exception, match=r'row 1 of partition 0 \(id = 1\): column "a" is null'):
        by_column(score(idCol="id"))


def test_arrays_and_vectors_go_in_and_come_out(spark, parquet, scorer, models, tmp_path):
    x = features(130)
    source = parquet(x=[*map(list, x), None])
    params = {"outputs": {"y": "y", "hidden1": "h"}, "vectorCols": ["h"], "errorCol": "error"}
    *rows, bad = by_column(scorer("mlp", batchSize=64, **params).transform(source))
    assert_close(rows, "y", oracle(models / "mlp.onnx", "y", x=x))
    assert_close(rows, "h", oracle(models / "mlp.onnx", "hidden1", x=x))
    assert bad == (None, None, None, 'column "x" is null')

    numbers = spark.range(0, 9, 1, 1).selectExpr("id", "id * 0 AS zero")
    vectors = VectorAssembler(inputCols=["id", "zero", "zero", "zero"], outputCol="x").transform(numbers)
    vectors.write.parquet(str(tmp_path / "vectors"))
    rows = by_column(scorer("scale_2", batchSize=4).transform(spark.read.parquet(str(tmp_path / "vectors"))))
    assert [(row.x[0], row.y) for row in rows] == [(n, [2 * n, 0, 0, 0]) for n in range(9)]


def test_a_pipeline_with_strings_gives_its_labels_and_probabilities(parquet, scorer, models):
    table = pd.read_csv(models / "passengers.csv")
    rows = by_column(scorer("passengers", options={"fill_null": ""}).transform(parquet(**table)))
    assert_close(rows, "probabilities", np.stack([1 - table.expected, table.expected], axis=1))


def test_the_row_that_the_engine_fails_on_is_found_in_a_padded_batch(parquet, scorer):
    indices = [99 if n in (0, 104) else n % 10 for n in range(111)]
    rows = by_column(scorer("fixed_gather", errorCol="error").transform(parquet(index=indices)))
    assert [row.y for row in rows] == [None if n == 99 else [2 * n, 2 * n + 1] for n in indices]


@pytest.mark.essential
def test_partition_columns_caches_and_adaptive_plans_are_columnar_sources_too(spark, scorer, tmp_path):
    spark.range(0, 600, 1, 1).selectExpr("-id AS unused", "id", "id % 2 AS x").write.parquet(
        str(tmp_path / "rows"), partitionBy="x"
    )
    source = spark.read.parquet(str(tmp_path / "rows"))
    assert sorted(by_column(scorer("scalar").transform(source))) == [
        (-n, n, n % 2, n % 2 + 1) for n in reversed(range(600))
    ]
    spark.conf.set("spark.sql.adaptive.enabled", True)
    try:
        sums = scorer("scalar").transform(source.cache()).groupBy("y").sum("id")
        assert sorted(sums.collect()) == [(1, sum(range(0, 600, 2))), (2, sum(range(1, 600, 2)))]
    finally:
        source.unpersist()
        spark.conf.set("spark.sql.adaptive.enabled", False)


def test_a_field_of_a_struct_is_scored_by_the_row(parquet, scorer):
    scored = scorer("scalar", inputCols=["s.n"]).transform(parquet(s=[{"n": n} for n in range(3)]))
    assert not operator(scored).supportsColumnar()
    assert [row.y for row in scored.collect()] == [1, 2, 3]
