"""Times one boosted model in Ferrule and in ONNX Runtime, on this machine. It downloads nothing."""

import os
import timeit
from collections.abc import Callable
from functools import partial

import ferrule
import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.datasets import make_classification

TREES, FEATURES = 300, 40
OUTPUT = "probabilities"
Inputs = dict[str, np.ndarray]


def seconds(call: Callable[[], object], rows: int) -> float:
    calls = max(3, 300 // rows)
    return min(timeit.repeat(call, number=calls, repeat=5)) / calls


# Each gives a call's seconds and its result. A session ends with its turn, so its threads slow no other.
def with_ferrule(model: bytes, inputs: Inputs, threads: int) -> tuple[float, np.ndarray]:
    with ferrule.Session(model, threads=threads) as session:
        run = partial(session.run, inputs, [OUTPUT])
        return seconds(run, len(inputs["x"])), run()[OUTPUT]


def with_onnx_runtime(model: bytes, inputs: Inputs, threads: int) -> tuple[float, np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    run = partial(onnxruntime.InferenceSession(model, options).run, [OUTPUT], inputs)
    return seconds(run, len(inputs["x"])), run()[0]


def main() -> None:
    features, labels = make_classification(4000, FEATURES, n_informative=20, random_state=0)
    trained = lightgbm.LGBMClassifier(n_estimators=TREES, n_jobs=1, verbose=-1).fit(features, labels)
    # Both get the same file. It has no ZipMap, which would slow ONNX Runtime down.
    signature = [("x", FloatTensorType([None, FEATURES]))]
    model = onnxmltools.convert_lightgbm(trained, initial_types=signature, zipmap=False).SerializeToString()

    print(f"\nA LightGBM model of {TREES} trees, from Python, each side with its best number of threads:")
    for rows in (1, 1000):
        inputs = {"x": features[:rows].astype(np.float32)}
        our_time, their_time = (
            min(measure(model, inputs, threads)[0] for threads in {1, os.cpu_count() or 1})
            for measure in (with_ferrule, with_onnx_runtime)
        )
        np.testing.assert_allclose(
            with_ferrule(model, inputs, 1)[1], with_onnx_runtime(model, inputs, 1)[1], atol=1e-5
        )
        print(
            f"{rows:>7,} at a time: Ferrule {our_time / rows * 1e6:.2f} µs a row, "
            f"ONNX Runtime {their_time / rows * 1e6:.2f} µs: {their_time / our_time:.1f} times as fast"
        )


if __name__ == "__main__":
    main()
