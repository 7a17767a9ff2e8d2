"""Scores cached rows with the small MLP, on one executor with one thread a task for both sides."""

import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pyspark.ml.functions import predict_batch_udf
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import ArrayType, FloatType

from benches.python import harness
from tests.spark import cluster

sys.path.append(os.environ["FERRULE_SPARK_JAR"])
from ferrule.spark import FerruleTransformer

MODEL = Path(os.environ["FERRULE_MODELS"]) / "mlp.onnx"
ROWS = 1_000_000
CORES = 2
# Spark's default for a batch of Arrow rows, which is the most that the peer can get at once.
PEER_BATCH = 10_000
ROUNDS = max(1, round(5 * harness.SCALE))


def generate(spark: SparkSession, count: int) -> DataFrame:
    values = ", ".join(f"float(hash(id, {column}) / 1e9)" for column in range(16))
    return spark.range(0, count, 1, CORES).selectExpr("id", f"array({values}) AS x")


def with_peer(frame: DataFrame) -> DataFrame:
    model = MODEL.read_bytes()

    def load() -> Callable[[Any], Any]:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(model, options)
        return lambda x: session.run(None, {"x": x})[0]

    udf = predict_batch_udf(
        load, return_type=ArrayType(FloatType()), batch_size=PEER_BATCH, input_tensor_shapes=[[16]]
    )
    return frame.withColumn("expected", udf("x"))


def seconds(frame: DataFrame) -> float:
    """The time to make every column of every row."""
    start = time.perf_counter()
    frame.write.format("noop").mode("overwrite").save()
    return time.perf_counter() - start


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
    ours, peer = scorer.transform(source), with_peer(source)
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


def rows() -> Iterator[harness.Row]:
    settings = {
        # With the whole heap resident from the start, the peak does not depend on when garbage is collected.
        "spark.executor.extraJavaOptions": "-Xms1g -XX:+AlwaysPreTouch",
        "spark.executorEnv.ORT_DISABLE_TELEMETRY": "1",
        "spark.executorEnv.PYTHONPATH": os.environ["PYTHONPATH"],
    }
    with (
        tempfile.TemporaryDirectory() as scratch,
        cluster.start(Path(scratch), executors=1, cores=CORES, settings=settings) as spark,
    ):
        spark.sparkContext.setLogLevel("ERROR")
        scorer = FerruleTransformer(model=MODEL)
        yield memory(spark, scorer)
        yield speed(spark, scorer)


harness.record("spark", rows())
