"""Runs the benchmarks that the arguments name, or all, on one executor with one thread a task."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from benches.python import harness
from tests.spark import cluster

from .common import CORES

# As `--py-files` does.
sys.path.append(os.environ["FERRULE_SPARK_JAR"])

SETTINGS = {
    # With the whole heap resident from the start, the peak does not depend on when garbage is collected.
    "spark.executor.extraJavaOptions": "-Xms1g -XX:+AlwaysPreTouch",
    "spark.executorEnv.ORT_DISABLE_TELEMETRY": "1",
    "spark.executorEnv.PYTHONPATH": os.environ["PYTHONPATH"],
}

with (
    tempfile.TemporaryDirectory() as scratch,
    cluster.start(Path(scratch), executors=1, cores=CORES, settings=SETTINGS) as spark,
):
    spark.sparkContext.setLogLevel("ERROR")
    for name in sys.argv[1:] or ["mlp", "trees"]:
        benchmark = importlib.import_module(f"benches.spark.{name}")
        harness.record(f"spark_{name}", benchmark.rows(spark, Path(scratch)))
