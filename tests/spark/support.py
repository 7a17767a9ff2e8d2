"""Test data, the oracle, a query's metrics, and Java's tools."""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from .cluster import QUICK_START

JAR = Path(os.environ["FERRULE_SPARK_JAR"])
JOBS = Path(__file__).with_name("jobs")


def features(count):
    """The rows of `numbered`, made without Spark."""
    return (((np.arange(count)[:, None] * 31 + np.arange(16) * 17) % 101 - 50) / 25).astype(np.float32)


FEATURES = "transform(sequence(0, 15), i -> ((id * 31 + i * 17) % 101 - 50) / 25d) AS x"


def numbered(spark, count, partitions=3):
    """Rows of an id and x, 16 doubles."""
    return spark.range(0, count, 1, partitions).selectExpr("id", FEATURES)


def oracle(path, output, **inputs):
    """An output or inner value, from ONNX Runtime's own package in this process."""
    model = onnx.load(path)
    if output not in [port.name for port in model.graph.output]:
        model.graph.output.add(name=output)
    return onnxruntime.InferenceSession(model.SerializeToString()).run([output], inputs)[0]


def assert_close(rows, column, expected, tolerance=1e-5):
    actual = np.array([row[column] for row in rows])
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def operator(frame):
    """The scoring operator in the frame's physical plan."""
    plan = frame._jdf.queryExecution().executedPlan()
    while plan.nodeName() != "FerruleScore":
        plan = plan.children().head()
    return plan


def metric(frame, name):
    """A metric of the scoring operator, after the frame was collected."""
    return operator(frame).metrics().apply(name).value()


def classpath(jar=JAR):
    return os.pathsep.join([str(jar), f"{os.environ['SPARK_HOME']}/jars/*"])


def javac(source, folder):
    # The manifests of some of Spark's jars name missing files, of which -Xlint:path would warn.
    options = ["-proc:none", "-Xlint:all,-path", "-Werror", *(f"-J{flag}" for flag in QUICK_START.split())]
    subprocess.run(["javac", *options, "-cp", classpath(), "-d", folder, source], check=True)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result
