"""Scores a Parquet table, which has a column for each feature, with boosted trees."""

import functools
import inspect
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet
import xgboost
from ferrule.spark import FerruleTransformer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import FloatType
from xgboost.spark import SparkXGBRegressor, SparkXGBRegressorModel

from benches.python import _tree_models, harness

from .common import CORES, PEER_BATCH, onnxruntime_udf, seconds

MODEL = _tree_models.ensure() / "xgboost_500x6.json"
COLUMNS = [f"f{n}" for n in range(_tree_models.FEATURES)]
ROWS = 1_000_000
ROUNDS = 3


def table(spark: SparkSession, folder: Path, count: int) -> DataFrame:
    """One file for each core. As when Spark writes them, columns of distinct values get no dictionary."""
    folder.mkdir()
    for part, ids in enumerate(np.array_split(np.arange(count), CORES)):
        features = dict(zip(COLUMNS, _tree_models.features(len(ids), seed=2 + part).T, strict=True))
        columns = pyarrow.table({"id": ids, **features})
        pyarrow.parquet.write_table(columns, folder / f"{part}.parquet", use_dictionary=False)
    return spark.read.parquet(str(folder))


def with_ferrule(source: DataFrame) -> DataFrame:
    scorer = FerruleTransformer(model=MODEL, inputCols=COLUMNS, outputs={"prediction": "score"})
    return scorer.transform(source).select("id", "score")


def with_onnxruntime(source: DataFrame) -> DataFrame:
    """At its fastest: it takes the columns as they are rather than an array a row, and gives one number."""

    def predictor(session: Any) -> Any:
        def predict(*columns: np.ndarray) -> np.ndarray:
            return session.run(["probabilities"], {"x": np.stack(columns, axis=1)})[0][:, 1]

        # Spark counts the function's parameters.
        parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in COLUMNS]
        predict.__signature__ = inspect.Signature(parameters)
        return predict

    udf = onnxruntime_udf(MODEL.with_suffix(".onnx"), predictor, return_type=FloatType())
    return source.select("id", udf(*COLUMNS).alias("score"))


def with_xgboost(source: DataFrame) -> DataFrame:
    """At its fastest: the regressor's class gives one number a row, and the columns need no assembling."""
    trees = xgboost.XGBRegressor(n_jobs=1)
    trees.load_model(MODEL)
    # As `fit` does, to give the model its defaults.
    estimator, model = SparkXGBRegressor(), SparkXGBRegressorModel(trees)
    estimator._copyValues(model._resetUid(estimator.uid))
    model.set(model.features_cols, COLUMNS)
    return model.transform(source).selectExpr("id", "prediction AS score")


def rows(spark: SparkSession, scratch: Path) -> Iterator[harness.Row]:
    sides = with_ferrule, with_onnxruntime, with_xgboost
    # This also starts the Python workers, and compiles the queries.
    sample = table(spark, scratch / "sample", CORES * PEER_BATCH)
    ours, *peers = (side(sample).toArrow().sort_by("id")["score"].to_numpy() for side in sides)
    for peer in peers:
        harness.check_equal(ours, peer)

    source = table(spark, scratch / "table", ROWS)
    # The JVM takes longer than the sample to compile its code.
    for _ in range(4):
        seconds(with_ferrule(source))
    times = harness.alternate([functools.partial(seconds, side(source)) for side in sides], ROUNDS)
    own, onnxruntime, library = (ROWS / statistics.median(samples) for samples in times)
    work = f"Spark, XGBoost 500×6 over Parquet, 1M rows of {len(COLUMNS)} columns"
    note = f"Spark {spark.version}, {CORES} tasks of one thread, peer batch {PEER_BATCH}"
    yield harness.Row(
        work, "predict_batch_udf with ONNX Runtime", own, onnxruntime, "rows/s", 10, "higher", note
    )
    yield harness.Row(work, "xgboost.spark", own, library, "rows/s", 2, "higher", note)
