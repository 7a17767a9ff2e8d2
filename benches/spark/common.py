"""The sizes, the timer and the peer that the benchmarks share."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyspark.ml.functions import predict_batch_udf
from pyspark.sql import Column, DataFrame

CORES = 2
# Spark's default for a batch of Arrow rows, which is the most that the peer can get at once.
PEER_BATCH = 10_000


def onnxruntime_udf(path: Path, predictor: Callable[[Any], Any], **settings: Any) -> Callable[..., Column]:
    """`predictor` makes the function that predicts, given the session."""
    model = path.read_bytes()

    def load() -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return predictor(onnxruntime.InferenceSession(model, options))

    return predict_batch_udf(load, batch_size=PEER_BATCH, **settings)


def seconds(frame: DataFrame) -> float:
    """The time to make every column of every row."""
    start = time.perf_counter()
    frame.write.format("noop").mode("overwrite").save()
    return time.perf_counter() - start
