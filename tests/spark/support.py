"""Test data, the oracle, and a query's metrics."""

import time

import numpy as np
import onnx
import onnxruntime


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


def metric(frame, name):
    """A metric of the scoring operator, after the frame was collected."""
    plan = frame._jdf.queryExecution().executedPlan()
    while plan.nodeName() != "FerruleScore":
        plan = plan.children().head()
    return plan.metrics().apply(name).value()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result
