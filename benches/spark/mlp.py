"""Scores cached rows with the small MLP."""

import os
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from ferrule.spark import FerruleTransformer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import ArrayType, FloatType

from benches.python import harness
from tests.spark import cluster

from .common import CORES, PEER_BATCH, onnxruntime_udf, seconds

MODEL = Path(os.environ["FERRULE_MODELS"]) / "mlp.onnx"
ROWS = 1_000_000
ROUNDS = max(1, round(5 * harness.SCALE))


def generate(spark: SparkSession, count: int) -> DataFrame:
    values = ", ".join(f"float(hash(id, {column}) / 1e9)" for column in range(16))
    return spark.range(0, count, 1, CORES).selectExpr("id", f"array({values}) AS x")


def with_peer(frame: DataFrame) -> DataFrame:
    udf = onnxruntime_udf(
        MODEL,
        lambda session: lambda x: session.run(None, {"x": x})[0],
        return_type=ArrayType(FloatType()),
        input_tensor_shapes=[[16]],
    )
    return frame.withColumn("expected", udf("x"))


def memory(spark: SparkSession, scorer: FerruleTransformer) -> harness.Row:
    (executor,) = cluster.on_executors(spark, "java.lang.Thread", "activeCount")
    process = Path(f"/proc/{executor}")

    def peak(count: int) -> float:
        # Resets the peak resident size to the current size.
        (process / "clear_refs").write_text("5")
        seconds(scorer.transform(generate(spark, count)))
        return int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]) / 1024

    # The JVM grows while it compiles.
    for _ in range(3):
        peak(ROWS)
    small, large = peak(ROWS), peak(10 * ROWS)
    note = "peak resident size, on a fixed 1 GiB heap that the rows would overflow; 5% allows for noise"
    return harness.Row("Spark executor memory, 10M rows", "1M rows", large, small, "MiB", 1.05, "lower", note)


def speed(spark: SparkSession, scorer: FerruleTransformer) -> harness.Row:
    source = generate(spark, ROWS).cache()
    ours, peer = (
        scorer.transform(source),
        with_peer(source),
    )
    gap = " + ".join(f"abs(y[{column}] - expected[{column}])" for column in range(16))
    gaps = scorer.transform(peer).selectExpr(f"{gap} AS gap")
    count, largest = gaps.selectExpr("count(gap)", "max(gap)").collect()[0]
    assert count == ROWS and largest < 1e-4, f"{count} rows have results, which differ by {largest}"
    times = harness.alternate([lambda: seconds(ours), lambda: seconds(peer)], 1 + ROUNDS)
    # The first round compiles the queries.
    own, other = (ROWS / statistics.median(samples[1:]) for samples in times)
    note = f"Spark {spark.version}, {CORES} tasks of one thread, cached rows, peer batch {PEER_BATCH}"
    work, against = "Spark, MLP 16-64-64-16, 1M rows", "predict_batch_udf with ONNX Runtime"
    return harness.Row(work, against, own, other, "rows/s", 2, "higher", note)


def rows(spark: SparkSession, scratch: Path) -> Iterator[harness.Row]:
    scorer = FerruleTransformer(model=MODEL)
    yield memory(spark, scorer)
    yield speed(spark, scorer)
    spark.catalog.clearCache()
